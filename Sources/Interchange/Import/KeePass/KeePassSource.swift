import VaultBasics
import VaultCrypto
import XMLTree

/// The XML that KeePass 2 and KeePassXC export. Each group below the root is a folder.
struct KeePassSource: RecordSource {
    private static let sizeLimit = 128 << 20
    /// An entry has about 50 elements, and as many again for each version in its history.
    private static let elementLimit = 5_000_000
    private static let standardKeys: [String: ColumnRole] = [
        "Title": .title, "Password": .password, "UserName": .username, "URL": .url, "Notes": .notes,
    ]

    private let groups: [XML]
    private let recycleBin: String?
    private let attachments: KeePassAttachments

    init(_ input: TextInput) throws {
        try XML.loadParser(toRead: "KeePass's XML")
        let file = try Self.parse(input.whole(limit: Self.sizeLimit, format: "an XML file"))
        guard file.name == "KeePassFile" else {
            throw VaultError(
                .usage, "this is XML, but not the export of KeePass 2 or KeePassXC",
                remedy: "export it as CSV; for a KeePass 1 or KeePassX database, open it in KeePassXC first")
        }
        try Self.check(file)
        groups = file.all("Root").flatMap { $0.all("Group") }
        // A database that has never had a recycle bin names the group whose id is all zeros.
        let bin = file.first("Meta")?["RecycleBinUUID"]?.trimmed
        recycleBin = bin == "" || bin == "AAAAAAAAAAAAAAAAAAAAAA==" ? nil : bin
        attachments = KeePassAttachments(file.first("Meta")?.first("Binaries"))
    }

    private static func parse(_ text: Bytes) throws -> XML {
        do { return try XML(parsing: text, depthLimit: JSON.depthLimit, elementLimit: elementLimit) } catch {
            throw VaultError.malformed(
                .line(error.line), error.problem, remedy: "export it again, as in `keepassxc-cli export FILE`")
        }
    }

    /// Refuses too many combining marks, and values that are still encrypted as they are inside a database.
    private static func check(_ element: XML) throws {
        let place = InputLocation.line(element.line)
        for text in [element.name, element.text] + element.attributes.flatMap({ [$0.name, $0.value] }) {
            try text.checkCombiningMarks(at: place)
        }
        guard !isTrue(element.attribute("Protected")) || element.text.isEmpty else {
            throw VaultError.malformed(
                place, "a value is still encrypted, so this is the inside of a database and not an export",
                remedy: "export it, as in `keepassxc-cli export FILE | vaultctl import -`")
        }
        try element.children.forEach(check)
    }

    static func isTrue(_ text: String?) -> Bool { text?.trimmed.lowercased() == "true" }

    func forEach(noting notes: ImportNotices, _ each: (Record) throws -> Void) throws {
        try withoutActuallyEscaping(each) { each in
            let output = EntryOutput(noting: notes, each)
            var versions = 0
            attachments.startReading()
            func walk(_ group: XML, folders: [String], isTrashed: Bool) throws {
                let isTrashed = isTrashed || recycleBin != nil && group["UUID"]?.trimmed == recycleBin
                if !isTrashed, group["Notes"]?.isEmpty == false {
                    notes.skipped.add(.line(group.line), "the notes of the group \((group["Name"] ?? "").quoted)")
                }
                for element in group.all("Entry") {
                    if isTrashed {
                        output.countTrashed()
                        continue
                    }
                    versions += element.first("History")?.all("Entry").count ?? 0
                    try output.write(entry(element, in: folders, noting: notes))
                }
                for child in group.all("Group") {
                    try walk(child, folders: folders + [child["Name"] ?? ""], isTrashed: isTrashed)
                }
            }
            for group in groups { try walk(group, folders: [], isTrashed: false) }
            output.finish(attachments: "`keepassxc-cli attachment-export` writes one, and `vaultctl put` stores it")
            guard versions > 0 else { return }
            notes.skipped.add(
                .whole, "\(versions.counting("earlier version")); the field `passwordHistory` keeps earlier passwords")
        }
    }

    private func entry(_ element: XML, in folders: [String], noting notes: ImportNotices) throws -> ManagerEntry {
        var entry = ManagerEntry(.line(element.line))
        entry.folders = folders
        let strings = Self.strings(of: element)
        var uri: String?
        switch KeePassSeed.read(Dictionary(strings) { first, _ in first }) {
        case .uri(let found): uri = found
        case .unreadable: notes.warnings.add(entry.place, "its one-time seed could not be read, so it has no `totp`")
        case nil: break
        }
        entry.add(.totp, uri)
        // A field `otp` that is the URI itself needs no second copy.
        for (key, text) in strings where key != "otp" || text != uri {
            switch Self.standardKeys[key] {
            case .title where entry.title.isEmpty: entry.title = text
            case .password: entry.addPassword(text)
            case let role? where role != .title: entry.add(role, text)
            default: entry.add(key, text, keepingEmpty: true)
            }
        }
        entry.attachments = try element.all("Binary").map { ($0["Key"] ?? "", try attachments.bytes(of: $0)) }
        Self.addBookkeeping(of: element, to: &entry)
        return entry
    }

    private static func addBookkeeping(of element: XML, to entry: inout ManagerEntry) {
        let password = { (version: XML) in strings(of: version).first { $0.key == "Password" }?.text ?? "" }
        var seen: Set = ["".bytes, password(element).bytes]
        let earlier = (element.first("History")?.all("Entry") ?? []).map(password).filter {
            seen.insert($0.bytes).inserted
        }
        entry.note("passwordHistory", JSON(earlier).text)
        entry.note("tags", element["Tags"])
        entry.note("overrideUrl", element["OverrideURL"])
        let autoType = element.first("AutoType")
        entry.note("autoType", autoType?["DefaultSequence"])
        for rule in autoType?.all("Association") ?? [] {
            entry.note(
                "autoTypeWindow",
                [rule["Window"], rule["KeystrokeSequence"]].compactMap(\.self).joined(separator: "\n").trimmed)
        }
        for item in element.first("CustomData")?.all("Item") ?? [] { entry.note(item["Key"] ?? "", item["Value"]) }
        let times = element.first("Times")
        if isTrue(times?["Expires"]) { entry.note("expires", time(times?["ExpiryTime"])) }
        entry.note("created", time(times?["CreationTime"]))
        entry.note("modified", time(times?["LastModificationTime"]))
    }

    private static func strings(of entry: XML) -> [(key: String, text: String)] {
        entry.all("String").map { ($0["Key"] ?? "", $0["Value"] ?? "") }
    }

    /// KDBX 4 writes a time as Base64: the seconds since the year 1, in eight bytes with the lowest first.
    private static func time(_ text: String?) -> String? {
        guard let bytes = text.flatMap(Base64.decode(lines:)), bytes.count == 8, bytes[7] == 0 else { return text }
        return Timestamp(seconds: bytes.reversed().reduce(0) { $0 << 8 | Int($1) } - 62_135_596_800).description
    }
}
