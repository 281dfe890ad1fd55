import Basics
import System

/// A store of `pass`. Each entry is decrypted once, into memory, since `gpg` may have to ask for something.
struct PassStore: RecordSource {
    private static let sizeLimit = 256 << 20
    private static let ownFiles: Set = [".gpg-id", ".gpg-id.sig", ".gitattributes"]

    private var records: [Record] = []
    private let found = Notes()

    /// Whether `path` is a store, or a folder in one.
    static func holds(_ path: String) -> Bool {
        let parent = Path.split(path).parent
        return FileStatus(path: Path.join(path, ".gpg-id")) != nil || parent != path && holds(parent)
    }

    init(_ tree: Tree, environment: [Bytes]) throws {
        let options = Process.variable("PASSWORD_STORE_GPG_OPTS")?.bytes.split(whereSeparator: \.isWhitespace) ?? []
        let gpg = ["gpg".bytes] + options.map(Bytes.init) + ["--quiet", "--batch", "--decrypt", "--"].map(\.bytes)
        var room = Self.sizeLimit
        try tree.forEachLeaf(noting: found) { leaf in
            let place = Place.file(leaf.name)
            guard leaf.name.utf8.suffix(4).elementsEqual(".gpg".utf8) else {
                if !Self.ownFiles.contains(Path.split(leaf.name).name) {
                    found.skipped.add(place, "it is no .gpg file")
                }
                return
            }
            let text = try Self.decrypt(gpg + [Path.join(tree.path, leaf.target).bytes], environment, at: place, room)
            room -= text.count
            guard room >= 0 else {
                throw VaultError(.usage, "a store can hold at most 256 MiB", remedy: "import it a folder at a time")
            }
            let whole = Record(place, title: leaf.name.utf8.dropLast(4).string, value: text)
            let record = Self.split(text, into: whole)
            if record == nil { found.warnings.add(place, "it is a file rather than a password, and was kept whole") }
            records.append(record ?? whole)
        }
    }

    func forEach(noting notes: Notes, _ each: (Record) throws -> Void) throws {
        (notes.skipped, notes.warnings) = (found.skipped, found.warnings)
        try records.forEach(each)
    }

    private static func decrypt(_ command: [Bytes], _ environment: [Bytes], at place: Place, _ limit: Int) throws
        -> Bytes
    {
        do {
            // Standard input is how gpg finds the terminal to ask on.
            return try CommandOutput(command, name: "gpg", environment: environment, sharingInput: true)
                .read(upTo: limit + 1)
        } catch let error as VaultError {
            throw error.about(place.description)
                .advising(error.isAbsence ? "install gnupg" : "check that `pass show` can read it; nothing was changed")
        }
    }

    /// Takes line 1 as the password and the rest as fields, unless that would spoil what the entry holds.
    private static func split(_ text: Bytes, into whole: Record) -> Record? {
        guard String(utf8: text) != nil, !text.contains(0), !text.starts(with: "-----BEGIN ".utf8) else { return nil }
        var record = whole
        let lines = text.lines
        // JSON and YAML are documents, whose first line is no password.
        let hasIndent = lines.contains { $0.first?.isWhitespace == true && !$0.trimmed.isEmpty }
        let opensDocument =
            ["{", "[", "---"].contains(lines[0].trimmed.string) || hasIndent && lines[0].keyAndValue != nil
        guard lines.count == 1 || !opensDocument else { return nil }
        record.content = .bytes(Bytes(lines[0]))
        var prose: [ArraySlice<UInt8>] = []
        var fields: [(String, String)] = []
        for line in lines.dropFirst() {
            if line.starts(with: "otpauth://".utf8) {
                fields.append((Role.totp.rawValue, line.string))
            } else if let (key, value) = line.keyAndValue, (1...64).contains(key.count),
                key.first?.isWhitespace == false, !value.trimmed.isEmpty
            {
                // Amid the notes, such a line may be what tells one part of them from the next.
                if !prose.isEmpty { prose.append(line) }
                let simple = Role.simplified(key.string)
                let role = [Role.username, .url, .notes, .totp].first { $0.spellings.contains(simple) }
                fields.append((role?.rawValue ?? key.trimmed.string, value.drop(while: \.isWhitespace).string))
            } else if !line.isEmpty || !prose.isEmpty {
                prose.append(line)
            }
        }
        while prose.last?.isEmpty == true { prose.removeLast() }
        if !prose.isEmpty { fields.append((Role.notes.rawValue, Bytes(prose.joined(separator: [.lineFeed])).string)) }
        do {
            for (key, value) in fields { try record.add(key, value) }
            return record
        } catch {
            return nil
        }
    }
}
