import VaultBasics
import VaultCrypto
import XMLTree

/// The XML that KeePass 2 and KeePassXC export. Each group below the root is a folder.
struct KeePassSource: RecordSource {
    private static let standardKeys: [String: ColumnRole] = [
        "Title": .title, "Password": .password, "UserName": .username, "URL": .url, "Notes": .notes,
    ]

    private let file: KeePassFile
    private let recycleBin: String?
    private let attachments: KeePassAttachments

    init(_ file: KeePassFile) {
        self.file = file
        // A database that has never had a recycle bin names the group whose id is all zeros.
        let bin = file.meta?["RecycleBinUUID"]?.trimmed
        recycleBin = bin == "" || bin == "AAAAAAAAAAAAAAAAAAAAAA==" ? nil : bin
        attachments = KeePassAttachments(file.meta?.first("Binaries"))
    }

    static func isTrue(_ text: String?) -> Bool { text?.trimmed.lowercased() == "true" }

    func forEach(noting notes: ImportNotices, _ each: (Record) throws -> Void) throws {
        try lending(each) { each in
            let output = EntryOutput(noting: notes, each)
            var versions = 0
            attachments.startReading()
            func walk(_ group: KeePassFile.Group, folders: [String], isTrashed: Bool) throws {
                let isTrashed = isTrashed || recycleBin != nil && group.id == recycleBin
                if !isTrashed, group.hasNotes {
                    notes.skipped.add(.line(group.line), "the notes of the group \(group.name.quoted)")
                }
                try file.forEachEntry(of: group) { element in
                    if isTrashed { return output.countTrashed() }
                    versions += element.first("History")?.all("Entry").count ?? 0
                    try output.write(entry(element, in: folders, noting: notes))
                }
                for child in group.groups { try walk(child, folders: folders + [child.name], isTrashed: isTrashed) }
            }
            for group in file.groups { try walk(group, folders: [], isTrashed: false) }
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
