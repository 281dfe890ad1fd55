import VaultBasics
import VaultSystem

/// Bitwarden's unencrypted JSON export, of a person or of an organization.
struct BitwardenSource: RecordSource {
    /// Each type's name, and the member that holds the data of that type.
    private static let types = [
        1: ("login", "login"), 2: ("note", "secureNote"), 3: ("card", "card"), 4: ("identity", "identity"),
        5: ("ssh-key", "sshKey"),
    ]
    /// Members that do not become fields: those that name the item, or that mean something only to Bitwarden's server.
    private static let omittedMembers: Set = ["name", "type", "id", "organizationId", "folderId", "collectionIds"]

    private let items: JSONNode
    /// Whether vaultctl wrote the file. Its names are then exact, and "login" only stands for an item with no type.
    private let isOurs: Bool
    /// The names of folders and collections, by id.
    private var folders: [String: String] = [:]

    /// Other managers write `items` and `folders` too, so an item must also have one of Bitwarden's numbered types.
    static func recognizes(_ document: JSONNode) throws -> Bool {
        let isEncrypted = try document["encrypted"]?.bool
        if try isEncrypted == true && document["encKeyValidation_DO_NOT_EDIT"] != nil { return true }
        if try document["passwordProtected"]?.bool == true && document["data"] != nil { return true }
        let hasFlag = isEncrypted != nil
        guard let items = try document["items"]?.list,
            try hasFlag || (document["folders"]?.list ?? document["collections"]?.list) != nil
        else { return false }
        return try hasFlag && items.isEmpty
            || items.contains { _, item in
                let number = try item["type"]?.scalar()
                if let type = type(numbered: number) { return try hasFlag || item[type.member] != nil }
                return try hasFlag && number?.int != nil && item["name"] != nil
            }
    }

    /// A script that rewrote the file may have spelled the number as `"1"` or `1.0`.
    private static func type(numbered number: JSON?) -> (name: String, member: String)? {
        number?.text.flatMap(Double.init).flatMap(Int.init(exactly:)).flatMap { types[$0] }
    }

    init(_ document: JSONNode) throws {
        let isProtected = try document["passwordProtected"]?.bool == true
        guard !isProtected, try document["encrypted"]?.bool != true else {
            throw VaultError(
                .usage, "this is Bitwarden's \(isProtected ? "password-protected" : "encrypted") export",
                remedy: "use its plain one, as in `bw export --format json --raw | vaultctl import -`")
        }
        guard let items = try document["items"]?.list else {
            throw VaultError(
                .usage, "this has no list of items, as Bitwarden's export does", remedy: "try --format json")
        }
        self.items = items
        isOurs = try document[OwnExport.bitwardenMark.key]?.scalar() == OwnExport.bitwardenMark.value
        var retained = RetainedText()
        for key in ["folders", "collections"] {
            try document[key]?.list?.forEach { _, node in
                guard case let folder = try node.parsed(), let id = folder["id"]?.text else { return }
                try ImportPlan.checkRoom(after: folders.count, "folders")
                try Memory.require(forElementOf: 32, count: folders.count, capacity: folders.capacity)
                folders[id] = folder["name"]?.text?.withoutControls(limit: 1024)
                try retained.add(id, folders[id])
            }
        }
    }

    func forEach(noting notes: ImportNotices, _ each: (Record) throws -> Void) throws {
        var count = 0
        try items.forEach { _, node in
            count += 1
            let item = try node.parsed()
            let title = item["name"]?.text ?? ""
            var record = Record(.entry(count), title: isOurs ? title : title.trimmed)
            guard item != .null else { return notes.skipped.add(record.place, "it is null") }
            let ids = [item["folderId"] ?? .null] + (item["collectionIds"]?.elements ?? [])
            let folderNames = ids.compactMap { $0.text.flatMap { folders[$0] } }
            record.folder = folderNames.first ?? ""
            for folder in folderNames.dropFirst() { try record.add("collection", folder) }
            if let (type, key) = Self.type(numbered: item["type"]) {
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
            if type == "login", member.key == "uris", let uris = member.value.elements {
                for uri in uris {
                    if let url = (uri["uri"] ?? uri).text { try record.add("url", url) }
                }
                continue
            }
            guard let text = member.value.text else { continue }
            switch (type, member.key) {
            case ("login", "password"), ("ssh-key", "privateKey"): record.content = .bytes(text.bytes)
            case ("note", "type"): break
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
