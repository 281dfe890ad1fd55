import VaultBasics

/// The file `export.data` in a `.1pux` export of 1Password. Each vault is a folder.
enum OnePassword: ManagerJSON {
    static let attachmentRemedy = "`unzip -l FILE.1pux` lists them, and `vaultctl put` stores one"

    private static let categories = [
        "001": "login", "002": "card", "003": "note", "004": "identity", "005": "password", "006": "document",
        "100": "software-license", "101": "bank-account", "102": "database", "103": "driver-license",
        "104": "outdoor-license", "105": "membership", "106": "passport", "107": "rewards", "108": "social-security",
        "109": "router", "110": "server", "111": "email-account", "112": "api-credential", "113": "medical-record",
        "114": "ssh-key",
    ]
    /// The id of the field that holds the main secret, where it is not `password`.
    private static let secretIDs = ["109": "wireless_password", "111": "pop_password", "112": "credential"]

    static func recognizes(_ document: JSONNode) throws -> Bool {
        try document["accounts"]?.list?.contains { try $1["attrs"] != nil && $1["vaults"]?.list != nil } ?? false
    }

    static func read(_ document: inout UnreadNodes, into output: EntryOutput) throws {
        guard let accounts = document.list("accounts") else { return }
        var count = 0
        try accounts.forEach { _, _ in count += 1 }
        try accounts.forEach { _, node in
            var account = try UnreadNodes(node)
            let accountName = try account.take("attrs")?["accountName"]?.parsed().text ?? ""
            try account.list("vaults")?.forEach { _, node in
                var vault = try UnreadNodes(node)
                let folders = [count > 1 ? accountName : "", try vault.take("attrs")?["name"]?.parsed().text ?? ""]
                // Early exports wrap each item in another object.
                try output.write(vault.list("items"), wrapper: "item") { item, entry in
                    entry.folders = folders
                    return read(&item, into: &entry)
                }
                try output.skipRest(of: vault)
            }
            try output.skipRest(of: account)
        }
    }

    private static func read(_ item: inout UnreadMembers, into entry: inout ManagerEntry) -> Bool {
        let state = item.text("state")
        guard !item.isSet("trashed"), state != "trashed", state != "deleted" else { return false }
        var (overview, details) = (item.object("overview"), item.object("details"))
        entry.title = overview.text("title") ?? ""
        entry.add(.url, overview.text("url"))
        for url in overview.list("urls") { entry.add(.url, (url["url"] ?? url).text) }
        entry.add(.notes, details.text("notesPlain"))
        entry.addPassword(details.text("password"))
        var otherPasswords: [(key: String, text: String?)] = []
        for var field in details.objects("loginFields") {
            let (text, key) = (field.text("value"), field.firstText("name", "id") ?? "")
            switch field.text("designation").flatMap(ColumnRole.init(heading:)) {
            case .password: entry.addPassword(text)
            case .username: entry.add(.username, text)
            case _ where field.text("fieldType") == "P": otherPasswords.append((key, text))
            default: entry.add(key, text)
            }
        }
        for (key, text) in otherPasswords { entry.addPassword(text, or: key) }
        let category = item.text("categoryUuid") ?? ""
        for var section in details.objects("sections") {
            entry.section = section.text("title")
            for field in section.objects("fields") {
                read(field: field, secretID: secretIDs[category] ?? "password", into: &entry)
            }
        }
        if let file = details.take("documentAttributes", if: { $0.members != nil }) { attach(file, to: &entry) }
        entry.note("type", categories[category] ?? category)
        entry.note("tags", overview.list("tags").compactMap(\.text).joined(separator: ","))
        entry.note("passwordHistory", details.take("passwordHistory")?.text)
        entry.note("favorite", ["0", nil].contains(item.text("favIndex")) ? nil : "true")
        entry.note("archived", state == "archived" ? "true" : nil)
        entry.note("created", time: item.text("createdAt"))
        entry.note("modified", time: item.text("updatedAt"))
        item.drop("uuid")
        details.drop("htmlForm")
        overview.drop("subtitle", "icons", "ps", "pbe", "pgrng", "watchtowerExclusions")
        entry.addRest(of: overview, details)
        return true
    }

    /// A field's value is an object whose one key says what kind of value it is.
    private static func read(field: UnreadMembers, secretID: String, into entry: inout ManagerEntry) {
        var field = field
        let id = field.text("id") ?? ""
        let key = field.firstText("title") ?? id
        for member in UnreadMembers(field.take("value") ?? .null).rest {
            let value = member.value
            switch member.key {
            case "totp": entry.add(.totp, value.text)
            case "file": attach(value, to: &entry)
            case "email": entry.add(key, (value["email_address"] ?? value).text)
            case "date": entry.add(key, value.int.flatMap(day) ?? value.text)
            case "sshKey":
                entry.addPassword((value["privateKey"] ?? value).text, or: key)
                entry.addRest(of: UnreadMembers(value["metadata"] ?? .null))
            case "concealed" where id == secretID: entry.addPassword(value.text, or: key)
            case "string" where ["username", "pop_username"].contains(id): entry.add(.username, value.text)
            case "string" where id == "url": entry.add(.url, value.text)
            default: entry.add(key, flattening: value)
            }
        }
    }

    /// A `Timestamp` starts in 1970, so an earlier date stays a number.
    private static func day(_ seconds: Int) -> String? {
        seconds < 0 ? nil : String(Timestamp(seconds: seconds).description.prefix(10))
    }

    private static func attach(_ file: JSON, to entry: inout ManagerEntry) {
        entry.attachments.append((file["fileName"]?.text ?? "", nil))
    }
}
