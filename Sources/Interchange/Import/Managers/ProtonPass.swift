import VaultBasics

/// The file `data.json` in an export of Proton Pass. Each vault is a folder.
enum ProtonPass: ManagerJSON {
    static let attachmentRemedy = "`unzip -l FILE.zip` lists them, and `vaultctl put` stores one"

    private static let trashedState = 2

    static func recognizes(_ document: JSONNode) throws -> Bool {
        guard let vaults = try document["vaults"], vaults.isObject else { return false }
        let hasUser = try document["userId"] != nil
        return try vaults.contains { _, vault in
            guard let items = try vault["items"]?.list else { return false }
            return try hasUser || items.contains { try $1["data"]?["metadata"] != nil }
        }
    }

    static func read(_ document: inout UnreadNodes, into output: EntryOutput) throws {
        // `encrypted` says how the file was packed, and stays true once gpg has decrypted it.
        document.drop("version", "userId", "encrypted")
        try document.take("vaults", if: \.isObject)?.forEach { _, node in
            var vault = try UnreadNodes(node)
            let name = try vault.text("name") ?? ""
            try output.write(vault.list("items")) { item, entry in
                entry.folders = [name]
                return read(&item, into: &entry)
            }
            vault.drop("description", "display")
            try output.skipRest(of: vault)
        }
    }

    private static func read(_ item: inout UnreadMembers, into entry: inout ManagerEntry) -> Bool {
        guard item.text("state").flatMap(Double.init) != Double(trashedState) else { return false }
        var data = item.object("data")
        var (metadata, content) = (data.object("metadata"), data.object("content"))
        entry.title = metadata.text("name") ?? ""
        entry.addPassword(content.firstText("password", "privateKey"))
        entry.add(.username, content.firstText("itemUsername", "username"))
        entry.email = content.firstText("itemEmail") ?? item.text("aliasEmail")
        for url in content.list("urls") + content.list("autofillUrls") { entry.add(.url, (url["url"] ?? url).text) }
        entry.add(.notes, metadata.text("note"))
        entry.add(.totp, content.text("totpUri"))
        for field in data.objects("extraFields") { read(field: field, into: &entry) }
        // An identity has four more lists of custom fields, and sections as other types do.
        for part in ["Personal", "Address", "Contact", "Work"] {
            for field in content.objects("extra\(part)Details") { read(field: field, into: &entry) }
        }
        for var section in content.objects("sections") + content.objects("extraSections") {
            entry.section = section.text("sectionName")
            for field in section.objects("sectionFields") { read(field: field, into: &entry) }
        }
        entry.attachments = item.list("files").map { ($0.string ?? "", nil) }
        entry.note("type", data.text("type"))
        entry.note("passkeys", content.take("passkeys")?.text)
        entry.note("created", time: item.text("createTime"))
        entry.note("modified", time: item.text("modifyTime"))
        item.drop("itemId", "shareId", "contentFormatVersion", "shareCount")
        metadata.drop("itemUuid")
        entry.addRest(of: content, metadata, data)
        return true
    }

    /// Reads a row of its CSV, whose headings are simplified.
    static func read(row: inout UnreadMembers, into entry: inout ManagerEntry) {
        (entry.title, entry.folders, entry.email) = (
            row.text("name") ?? "", [row.text("vault") ?? ""], row.text("email")
        )
        entry.addPassword(row.text("password"))
        entry.add(.username, row.text("username"))
        for url in (row.text("url") ?? "").parts(between: ", ") where !url.isEmpty { entry.add(.url, url.string) }
        entry.add(.notes, row.text("note"))
        entry.add(.totp, row.text("totp"))
        entry.note("type", row.text("type"))
        entry.note("created", time: row.text("createtime"))
        entry.note("modified", time: row.text("modifytime"))
    }

    private static func read(field: UnreadMembers, into entry: inout ManagerEntry) {
        var field = field
        let key = field.text("fieldName") ?? ""
        for member in field.object("data").rest {
            if member.key == "totpUri" {
                entry.add(.totp, member.value.text)
            } else {
                entry.add(key, flattening: member.value)
            }
        }
        field.drop("type")
        for member in field.rest { entry.add(key, flattening: member.value) }
    }
}
