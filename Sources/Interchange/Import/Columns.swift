import VaultBasics

/// Turns the cells under a row of headings into an entry.
struct Columns {
    /// The column of each role. It is asked several times for each row, which is too often for a dictionary.
    private struct Indices {
        private(set) var values = [Int?](repeating: nil, count: ColumnRole.allCases.count)

        subscript(role: ColumnRole) -> Int? {
            get { values[role.position] }
            set { values[role.position] = newValue }
        }
    }

    let exporter: Exporter
    let count: Int
    private let indices: Indices
    private let headings: [String]
    private let simplified: [String]
    /// The columns that become fields, those with a role first so that they get the plain key.
    private let fields: [(index: Int, key: String)]
    /// Whether every folder starts with the name of the database's root group.
    var dropsRootFolder = false
    /// Whether the manager's own reader takes each row, and makes folders of its vaults or categories.
    private var usesManager: Bool
    /// What that reader calls each column.
    private let managersKeys: [String]
    /// Further columns with the password's own heading.
    private let passwordRepeats: [Int]
    /// What to tell the user, if an unused column may be the real name or password.
    private(set) var warning: String?

    /// Returns nil unless there is a password, and something to name it by. A label is enough if `labelSuffices`.
    init?(headings: [String], labelSuffices: Bool = true) {
        let simplified = headings.map(ColumnRole.simplified)
        var indices = Indices()
        for role in ColumnRole.allCases { indices[role] = role.spellings.lazy.compactMap(simplified.firstIndex).first }
        // Beside `value` a key is a name, but beside `secret` it is part of a credential, and must not be one.
        if let title = indices[.title], simplified[title] == "key",
            indices[.password].map({ simplified[$0] }) != "value",
            indices[.url] ?? indices[.username] != nil
        {
            indices[.title] = nil
        }
        if indices[.title] ?? indices[.url] == nil, labelSuffices || indices[.username] != nil {
            indices[.title] = ColumnRole.labels.lazy.compactMap(simplified.firstIndex).first
        }
        exporter = Exporter(simplified: simplified)
        // A list of JSON objects without passwords is read by path.
        usesManager = exporter == .dashlaneWithoutPasswords && labelSuffices
        let password = indices[.password]
        guard usesManager || password != nil && indices[.title] ?? indices[.url] ?? indices[.username] != nil else {
            return nil
        }
        passwordRepeats =
            password.map { first in
                simplified.indices.filter { $0 != first && simplified[$0] == simplified[first] }
            } ?? []
        // The readers know these headings by their simplified spelling. Any other stays as it is.
        let known = ["type", "category", "vault", "email", "createtime", "modifytime"]
        managersKeys = zip(headings, simplified).map {
            known.contains($1) || ColumnRole(heading: $1) != nil ? $1 : $0.trimmed
        }
        count = headings.count
        fields =
            ColumnRole.fields.compactMap { role in indices[role].map { ($0, role.rawValue) } }
            + headings.indices.filter { !indices.values.contains($0) }.map { index in
                (index, headings[index].trimmed.isEmpty ? "column-\(index + 1)" : headings[index].trimmed)
            }
        (self.indices, self.headings, self.simplified) = (indices, headings, simplified)
        warning = password.flatMap(warningAboutUnusedColumns)
    }

    /// Takes up the manager's own folders if the user has named its format, and otherwise says how to get them.
    mutating func choose(_ asked: ImportFormat?) {
        guard let (heading, format) = exporter.optionalFolders else { return }
        usesManager = asked == format
        guard asked == nil else { return }
        warning = "the column \(heading.quoted) is a field; add `--format \(format)` to make it the folder"
    }

    /// Whether another column names the field that `value` holds, so that `value` need not be the password.
    var listsFields: Bool {
        exporter != .enpass && indices[.password].map { simplified[$0] } == "value"
            && simplified.contains(where: ["field", "fieldname", "attribute", "property"].contains)
    }

    private func warningAboutUnusedColumns(password: Int) -> String? {
        let unused = headings.indices.filter { !indices.values.contains($0) && !simplified[$0].isEmpty }
        if ["secret", "value"].contains(simplified[password]),
            let rival = unused.first(where: { simplified[$0].hasPrefix("pass") || simplified[$0].hasSuffix("password") }
            )
        {
            return
                "values come from the column \(headings[password].quoted), and \(headings[rival].quoted) is a field; "
                + "if that holds the passwords, call it `password`"
        }
        let likelyName =
            unused.first { ColumnRole.labels.contains(simplified[$0]) }
            ?? unused.first { $0 == 0 || indices[.url] == nil }
        guard indices[.title] == nil, let likelyName else { return nil }
        return "items are named after the \(indices[.url] == nil ? "user" : "URL"), and the column "
            + "\(headings[likelyName].quoted) is a field; if it holds their names, call it `name`"
    }

    var titleIndex: Int? { indices[.title] }

    func cell(_ role: ColumnRole, in cells: [String]) -> String? {
        indices[role].flatMap { $0 < cells.count ? cells[$0] : nil }
    }

    /// Whether `cells` repeat the header.
    func repeats(in cells: [String]) -> Bool {
        let index = indices[.password] ?? 0
        guard index < cells.count, cells[index].utf8.count < 20 else { return false }
        return cells[index].utf8.first.map { $0 | 0x20 } == simplified[index].utf8.first
            && cells.lazy.map(ColumnRole.simplified).elementsEqual(simplified)
    }

    /// Whether `cells` are the headings of another table, which has its passwords in another column.
    func areReplaced(by cells: [String]) -> Bool {
        let isPassword = { (cell: String) in
            cell.utf8.count == 8 && cell.utf8.first.map { $0 | 0x20 } == UInt8(ascii: "p")
                && cell.lowercased() == "password"
        }
        guard exporter != .enpass, exporter != .vaultctl, let index = cells.firstIndex(where: isPassword),
            index != indices[.password]
        else {
            return false
        }
        return cells.count { ColumnRole(heading: $0) != nil } >= min(3, cells.count) && Columns(headings: cells) != nil
    }

    /// Whether `cells` are a spreadsheet's row of totals or of dashes, with nothing that an entry has.
    func isDecoration(_ cells: [String]) -> Bool {
        guard exporter != .enpass, cell(.password, in: cells)?.isEmpty ?? true,
            ColumnRole.fields.allSatisfy({ cell($0, in: cells)?.isEmpty ?? true })
        else { return false }
        return Self.holdsOnlyTotals(cells)
    }

    static func holdsOnlyTotals(_ cells: [String]) -> Bool {
        let isTotal = ["total", "totals", "subtotal", "sum"].contains(ColumnRole.simplified(cells[0]))
        return cells.dropFirst(isTotal ? 1 : 0).allSatisfy { cell in
            cell.utf8.allSatisfy { " -".utf8.contains($0) || isTotal && ($0.isDigit || ".,".utf8.contains($0)) }
        }
    }

    func record(_ cells: [String], at place: InputLocation, noting notes: ImportNotices) throws -> Record {
        if exporter == .enpass { return try Enpass.record(pairs: cells, at: place) }
        let cells = exporter == .roboForm ? cells.map(RoboForm.unescaped) : cells
        let password = cell(.password, in: cells)
        let others = passwordRepeats.lazy.prefix { $0 < cells.count }.map { cells[$0] }
        guard others.allSatisfy({ $0.isEmpty || $0.bytes == password?.bytes }) else {
            throw VaultError.malformed(
                place, "two columns have the password's heading, and they differ",
                remedy: "call the one with the passwords `password`, and rename the other")
        }
        if indices[.password] != nil, let warning = exporter.warning(aboutPassword: password) {
            notes.warnings.add(place, warning)
        }
        if usesManager { return try managersRecord(cells, at: place) }
        var record = Record(place, value: password?.bytes ?? [])
        // The prefix keeps the work in proportion to the row's width, however wide the header is.
        for (index, key) in fields.prefix(cells.count + indices.values.count)
        where index < cells.count && !cells[index].isEmpty && !isFormCell(index) {
            if exporter == .vaultctl, simplified[index] == OwnExport.simplifiedFieldsHeading {
                try OwnExport.addFields(cells[index], to: &record)
            } else if exporter == .bitwarden, simplified[index] == "fields" {
                try addCustomFields(cells[index], to: &record)
            } else if exporter == .lastPass, key == "url", cells[index] == "http://sn" {
                try record.add("type", "note")
            } else {
                try record.add(key, cells[index])
            }
        }
        if exporter.hasRaggedRows {
            let form = cells.indices.filter(isFormCell).map { cells[$0] }
            try RoboForm.addFields(form, isOlderForm: exporter == .olderRoboForm, to: &record)
        }
        if exporter == .vaultctl {
            record.title = cell(.title, in: cells) ?? ""
            record.folder = OwnExport.folder(ofGroup: cell(.folder, in: cells) ?? "")
            return record
        }
        if indices[.title] != nil {
            record.title = cell(.title, in: cells)?.trimmed ?? ""
        } else {
            record.title =
                (record.fields["url"].map { NameAllocator.host(of: $0.trimmed) } ?? record.fields["username"] ?? "")
        }
        try setFolder(cell(.folder, in: cells)?.trimmed ?? "", of: &record)
        return record
    }

    /// RoboForm has one heading for all the fields of a web form, so the cells after the first have none.
    private func isFormCell(_ index: Int) -> Bool {
        exporter.hasRaggedRows
            && (index >= count || simplified[index].isEmpty || simplified[index].hasPrefix("rffields"))
    }

    private func managersRecord(_ cells: [String], at place: InputLocation) throws -> Record {
        var row = UnreadMembers(.object(zip(managersKeys, cells).map { JSON.Member($0, JSON($1)) }))
        var entry = ManagerEntry(place)
        if exporter == .protonPass {
            ProtonPass.read(row: &row, into: &entry)
        } else {
            Dashlane.read(&row, type: row.text("type") ?? (exporter == .dashlane ? "login" : "note"), into: &entry)
        }
        entry.addRest(of: row)
        return try entry.record()
    }

    private func setFolder(_ text: String, of record: inout Record) throws {
        if text.isEmpty { return }
        var path = text.bytes[...]
        if exporter == .lastPass, text == "(none)" { path = [] }
        if exporter == .lastPass || exporter == .roboForm { path = path.map { $0 == .backslash ? .slash : $0 }[...] }
        if dropsRootFolder { path = path.drop { $0 != .slash } }
        if let index = indices[.folder], simplified[index] == "collections", path.contains(UInt8(ascii: ",")) {
            path = path.prefix { $0 != UInt8(ascii: ",") }
            try record.add("collections", text)
        }
        record.folder = path.split(separator: .slash).map(\.trimmed.string).joined(separator: "/")
    }

    /// Bitwarden writes `name: value` lines, and does not mark those that only continue a value.
    private func addCustomFields(_ text: String, to record: inout Record) throws {
        var custom: [(key: String, value: Bytes)] = []
        for line in text.bytes.lines {
            if let (key, value) = line.keyAndValue {
                custom.append((key.string, Bytes(value)))
            } else if custom.isEmpty {
                custom.append(("fields", Bytes(line)))
            } else {
                custom[custom.count - 1].value += [.lineFeed] + line
            }
        }
        for (key, value) in custom { try record.add(key, value.string) }
    }
}

extension ArraySlice<UInt8> {
    /// The two sides of a `key: value` line. The colon in a URL has no space after it, and does not count.
    var keyAndValue: (key: Self, value: Self)? {
        let colon = indices.first { self[$0] == .colon && ($0 + 1 == endIndex || self[$0 + 1].isWhitespace) }
        return colon.map { (self[..<$0], self[$0...].dropFirst(2)) }
    }
}
