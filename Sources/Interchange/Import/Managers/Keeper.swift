import VaultBasics

/// Keeper's JSON, and the rows of its CSV.
enum Keeper: ManagerJSON {
    /// The custom field in which an untyped record, and the CSV, keep a one-time seed.
    private static let seedLabel = "TFC:Keeper"

    /// A row that ends before the password's cell is not an entry.
    static let leastCells = 4

    static func recognizes(_ document: JSONNode) throws -> Bool {
        guard let records = try document["records"]?.list else { return false }
        return try document["shared_folders"] != nil
            || records.contains { try $1["title"] != nil && ($1["$type"] != nil || $1["login_url"] != nil) }
    }

    static func read(_ document: inout UnreadNodes, into output: EntryOutput) throws {
        // This lists who may use each shared folder. The records name their folders themselves.
        document.drop("shared_folders")
        try output.write(document.list("records")) { item, entry in
            entry.title = item.text("title") ?? ""
            entry.addPassword(item.text("password"))
            entry.add(.username, item.text("login"))
            entry.add(.url, item.text("login_url"))
            entry.add(.notes, item.text("notes"))
            let paths = item.list("folders").map { folders($0["shared_folder"]?.text) + folders($0["folder"]?.text) }
            entry.folders = paths.first ?? []
            for path in paths.dropFirst() { entry.note("folder", ManagerEntry.path(path)) }
            for field in item.object("custom_fields").rest { add(field.key, field.value, to: &entry) }
            entry.attachments = item.list("attachments").map { ($0["name"]?.text ?? "", nil) }
            entry.note("type", item.text("$type"))
            entry.note("modified", time: item.text("last_modified"))
            item.drop("uid", "schema", "references")
            return true
        }
    }

    /// A row has a folder, a title, a user name, a password, a URL, notes and a shared folder, then pairs of label
    /// and value.
    static func read(row cells: [String], into entry: inout ManagerEntry) {
        let cell = { $0 < cells.count ? cells[$0] : "" }
        // A shared folder is followed by its permissions.
        var shared = cell(6)[...]
        while let mark = ["#edit", "#reshare"].first(where: shared.hasSuffix) { shared.removeLast(mark.count) }
        (entry.folders, entry.title) = (folders(String(shared)) + folders(cell(0)), cell(1))
        entry.addPassword(cell(3))
        for (role, index) in [(ColumnRole.username, 2), (.url, 4), (.notes, 5)] { entry.add(role, cell(index)) }
        for index in stride(from: 7, to: cells.count, by: 2) { add(cells[index], JSON(cell(index + 1)), to: &entry) }
    }

    /// Whether these rows have Keeper's columns. They have no header to say so.
    static func recognizes(rows: [[String]]) -> Bool {
        let rows = rows.filter { $0.count >= leastCells && !$0.dropFirst().allSatisfy(\.isBlank) }
        // No folder is a URL. KeePassXC's columns start alike, but go on with a seed and an icon's number.
        let fits = { (row: [String]) in
            row.count >= 7 && (row.count % 2 == 1 || row.last?.isEmpty == true) && !(row[0] + row[6]).utf8.holds("://")
                && (row.count == 7 || Int(row[7]) == nil)
        }
        let hasSeed = { (row: [String]) in row.dropFirst(7).contains { $0.bytes == seedLabel.bytes } }
        // A heading may give an example after its first word.
        let url = { (row: [String]) in row[4].bytes.trimmed.prefix { $0 != .space && $0 != UInt8(ascii: "(") } }
        // A word in the place of the first URL is more likely a heading that is not known.
        let mayStart = { (row: [String]) in url(row).isEmpty || url(row).contains(where: ".:".utf8.contains) }
        return rows.allSatisfy(fits)
            && (rows.contains(where: hasSeed)
                || rows.prefix(1).allSatisfy(mayStart) && rows.contains { url($0).holds("://") })
    }

    /// A typed field's key is `$TYPE`, `$TYPE:LABEL` or `$TYPE:LABEL:NUMBER`.
    private static func add(_ key: String, _ value: JSON, to entry: inout ManagerEntry) {
        var (type, label) = (key == seedLabel ? "oneTimeCode" : "", key)
        if key.utf8.first == .dollar {
            var parts = key.bytes.dropFirst().split(separator: .colon, omittingEmptySubsequences: false)
            if parts.count > 2, parts[parts.count - 1].allSatisfy(\.isDigit) { parts.removeLast() }
            (type, label) = (parts[0].string, Bytes(parts.dropFirst().joined(separator: [.colon])).string)
        }
        let role: ColumnRole? = type == "oneTimeCode" ? .totp : label.isEmpty ? ColumnRole(heading: type) : nil
        if let role, ColumnRole.fields.contains(role) {
            for one in value.elements ?? [value] { entry.add(role, one.text) }
        } else if type == "keyPair", value.members != nil {
            var pair = UnreadMembers(value)
            entry.addPassword(pair.text("privateKey"), or: "privateKey")
            entry.addRest(of: pair)
        } else {
            entry.add(label.isEmpty ? type : label, flattening: value)
        }
    }

    /// Folders nest with a backslash, and one in a name is doubled.
    private static func folders(_ path: String?) -> [String] {
        (path ?? "").parts(between: #"\\"#)
            .map { $0.map { $0 == .backslash ? .slash : $0 }.string }.joined(separator: "\\")
            .utf8.split(separator: .slash).map(\.string)
    }
}
