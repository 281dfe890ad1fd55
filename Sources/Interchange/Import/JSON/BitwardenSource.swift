import VaultBasics

/// Bitwarden's unencrypted JSON export, of a person or of an organization.
struct BitwardenSource: RecordSource {
    /// Each type's name, and the member that holds the data of that type.
    private static let types = [
        1: ("login", "login"), 2: ("note", "secureNote"), 3: ("card", "card"), 4: ("identity", "identity"),
        5: ("ssh-key", "sshKey"),
    ]
    /// Members that do not become fields: those that name the item, or that mean something only to Bitwarden's server.
    private static let omittedMembers: Set = ["name", "type", "id", "organizationId", "folderId", "collectionIds"]

    private let items: [JSON]
    /// Whether vaultctl wrote the file. Its names are then exact, and "login" only stands for an item with no type.
    private let isOurs: Bool
    /// The names of folders and collections, by id.
    private var folders: [String: String] = [:]

    /// Other managers write `items` and `folders` too, so an item must also have one of Bitwarden's numbered types.
    static func recognizes(_ document: JSON) -> Bool {
        let hasFlag = document["encrypted"]?.bool != nil
        let hasFolders = document["folders"]?.elements != nil || document["collections"]?.elements != nil
        let hasItems = document["items"]?.elements.map { items in
            items.isEmpty && hasFlag
                || items.contains { item in type(of: item).map { hasFlag || item[$0.member] != nil } ?? false }
                || hasFlag && items.contains { $0["type"]?.int != nil && $0["name"] != nil }
        }
        return hasItems == true && (hasFlag || hasFolders)
            || document["encrypted"]?.bool == true && document["encKeyValidation_DO_NOT_EDIT"] != nil
            || document["passwordProtected"]?.bool == true && document["data"] != nil
    }

    /// A script that rewrote the file may have spelled the number as `"1"` or `1.0`.
    private static func type(of item: JSON) -> (name: String, member: String)? {
        item["type"]?.text.flatMap(Double.init).flatMap(Int.init(exactly:)).flatMap { types[$0] }
    }

    init(_ document: JSON) throws {
        let isProtected = document["passwordProtected"]?.bool == true
        guard !isProtected, document["encrypted"]?.bool != true else {
            throw VaultError(
                .usage, "this is Bitwarden's \(isProtected ? "password-protected" : "encrypted") export",
                remedy: "use its plain one, as in `bw export --format json --raw | vaultctl import -`")
        }
        guard let items = document["items"]?.elements else {
            throw VaultError(
                .usage, "this has no list of items, as Bitwarden's export does", remedy: "try --format json")
        }
        (self.items, isOurs) = (items, document[OwnExport.bitwardenMark.key] == OwnExport.bitwardenMark.value)
        for folder in ["folders", "collections"].flatMap({ document[$0]?.elements ?? [] }) {
            if let id = folder["id"]?.text { folders[id] = folder["name"]?.text?.withoutControls(limit: 1024) }
        }
    }

    func forEach(noting notes: ImportNotices, _ each: (Record) throws -> Void) throws {
        for (index, item) in items.enumerated() {
            let title = item["name"]?.text ?? ""
            var record = Record(.entry(index + 1), title: isOurs ? title : title.trimmed)
            guard item != .null else {
                notes.skipped.add(record.place, "it is null")
                continue
            }
            let ids = [item["folderId"] ?? .null] + (item["collectionIds"]?.elements ?? [])
            let folderNames = ids.compactMap { $0.text.flatMap { folders[$0] } }
            record.folder = folderNames.first ?? ""
            for folder in folderNames.dropFirst() { try record.add("collection", folder) }
            if let (type, key) = Self.type(of: item) {
                try addTypeData(item[key]?.members ?? [], of: type, to: &record)
                try addRest(of: item, except: item[key]?.members == nil ? nil : key, to: &record)
            } else {
                record.content = .bytes(item.encoded)
                notes.warnings.add(record.place, "its type is not known, so its value is all of its JSON")
            }
            try each(record)
        }
    }

    private func addTypeData(_ members: [JSON.Member], of type: String, to record: inout Record) throws {
        if !isOurs || type != "login" { try record.add("type", type) }
        for member in members {
            guard let text = member.value.text else { continue }
            switch (type, member.key, member.value) {
            case ("login", "password", _), ("ssh-key", "privateKey", _): record.content = .bytes(text.bytes)
            case ("note", "type", _): break
            case ("login", "uris", .array(let uris)):
                for uri in uris {
                    if let url = (uri["uri"] ?? uri).text { try record.add("url", url) }
                }
            default: if !text.isEmpty { try record.add(member.key, text) }
            }
        }
    }

    private func addRest(of item: JSON, except used: String?, to record: inout Record) throws {
        let custom = item["fields"]?.elements
        for member in item.members ?? [] where member.key != used && !Self.omittedMembers.contains(member.key) {
            let isUnset = member.value == .bool(false) || member.value == .number("0") || member.value == .string("")
            guard !isUnset, member.key != "fields" || custom == nil, let text = member.value.text else { continue }
            try record.add(member.key, text)
        }
        // These come last, so that one called "notes" or "username" does not take the standard key.
        for field in custom ?? [] where field != .null {
            try record.add(field["name"]?.text ?? "", (field.members == nil ? field : field["value"])?.text ?? "")
        }
    }
}
