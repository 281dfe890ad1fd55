import VaultBasics
import VaultSystem

/// A store of `pass`. Each entry is decrypted once, into memory, since `gpg` may prompt for a passphrase.
struct PassStore: RecordSource {
    private static let sizeLimit = 256 << 20
    private static let ownFiles: Set = [".gpg-id", ".gpg-id.sig", ".gitattributes"]

    private var records: [Record] = []
    private let found = ImportNotices()

    /// Whether `path` is a store, or a folder in one.
    static func holds(_ path: String) -> Bool {
        let parent = Path.split(path).parent
        return FileStatus(path: Path.join(path, ".gpg-id")) != nil || parent != path && holds(parent)
    }

    init(_ tree: FileTree, environment: [Bytes]) throws {
        let options = Process.variable("PASSWORD_STORE_GPG_OPTS")?.bytes.split(whereSeparator: \.isWhitespace) ?? []
        let gpg = ["gpg".bytes] + options.map(Bytes.init) + ["--quiet", "--batch", "--decrypt", "--"].map(\.bytes)
        var room = Self.sizeLimit
        try tree.forEachFile(noting: found) { file in
            let place = InputLocation.file(file.name)
            guard file.name.utf8.suffix(4).elementsEqual(".gpg".utf8) else {
                if !Self.ownFiles.contains(Path.split(file.name).name) {
                    found.skipped.add(place, "it is no .gpg file")
                }
                return
            }
            let text = try Self.decrypt(gpg + [Path.join(tree.path, file.target).bytes], environment, at: place, room)
            room -= text.count
            guard room >= 0 else {
                throw VaultError(.usage, "a store can hold at most 256 MiB", remedy: "import it a folder at a time")
            }
            let whole = Record(place, title: file.name.utf8.dropLast(4).string, value: text)
            // gopass once stored a file as NAME.b64, in lines of Base64.
            let entry = whole.title.hasSuffix(".b64") ? nil : PassEntry(text)
            let record = entry?.record(replacing: whole)
            let warning = record == nil ? "it is a file rather than a password, and was kept whole" : entry?.warning
            if let warning { found.warnings.add(place, warning) }
            try Memory.require(
                forElementOf: MemoryLayout<Record>.stride, count: records.count, capacity: records.capacity)
            records.append(record ?? whole)
        }
    }

    func forEach(noting notes: ImportNotices, _ each: (Record) throws -> Void) throws {
        (notes.skipped, notes.warnings) = (found.skipped, found.warnings)
        try records.forEach(each)
    }

    private static func decrypt(_ command: [Bytes], _ environment: [Bytes], at place: InputLocation, _ limit: Int)
        throws
        -> Bytes
    {
        do {
            // Standard input is how gpg finds the terminal to ask on.
            let output = try CommandOutput(command, name: "gpg", environment: environment, sharingInput: true)
            var size = 0
            let text = try ObservedSource(output) {
                size += $0
                try Memory.require(4 * size)
            }.read(upTo: limit + 1)
            try Memory.require(toParse: text[...])
            return text
        } catch let error as VaultError where !error.isLackOfMemory {
            throw error.about(place.description)
                .advising(error.isAbsence ? "install gnupg" : "check that `pass show` can read it; nothing was changed")
        }
    }
}
