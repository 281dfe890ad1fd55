import VaultBasics

/// Dashlane's JSON, which has a list for each type of entry, and the rows of its CSV files.
enum Dashlane: ManagerJSON {
    private static let logins = "AUTHENTIFIANT"

    static func recognizes(_ document: JSONNode) throws -> Bool { try document[logins]?.list != nil }

    static func read(_ document: inout UnreadNodes, into output: EntryOutput) throws {
        defer { document.rest.removeAll(where: \.node.isList) }
        for list in document.rest where list.node.isList {
            let type = list.key == logins ? "login" : list.key.withoutControls(limit: Record.keyLimit).lowercased()
            try output.write(list.node) { item, entry in
                read(&item, type: type, into: &entry)
                return true
            }
        }
    }

    static func read(_ item: inout UnreadMembers, type: String?, into entry: inout ManagerEntry) {
        // In personal details, `title` is Mr or Ms.
        let title =
            type == "name" || type == "identity" ? nil : item.firstText("title", "itemname", "name", "accountname")
        entry.folders = [item.text("category") ?? ""]
        entry.addPassword(item.text("password"))
        entry.add(.username, item.firstText("username", "login"))
        entry.email = item.text("email")
        entry.add(.url, item.firstText("url", "domain"))
        entry.add(.notes, item.firstText("note", "content"))
        entry.add(.totp, item.firstText("otpurl", "otpsecret", "otpUrl", "otpSecret"))
        entry.note("type", type)
        // A login without a title is named after its URL. Anything else is named after its type.
        entry.title =
            title ?? item.firstText("addressName", "BankAccountName", "phoneName")
            ?? (type == "login" ? "" : type ?? "")
    }
}
