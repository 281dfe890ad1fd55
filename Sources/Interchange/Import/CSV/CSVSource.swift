import VaultBasics

/// The rows of a CSV file that has a header.
struct CSVSource: RecordSource {
    private let input: TextInput
    private let header: CSVHeader
    private var columns: Columns

    /// `asked` is the format that the user named.
    init(_ input: TextInput, header: CSVHeader?, asked: ImportFormat?) throws {
        guard let header else {
            throw VaultError.malformed(
                .line(1), "no header names a password column, and a name, URL or user name column",
                remedy: "make the first line the names of the columns, as in name,username,password; "
                    + "Keeper's and Enpass's have none, and may need --format keeper or enpass")
        }
        guard !header.columns.listsFields else {
            throw VaultError.malformed(
                .line(header.nextLine - 1), "the header pairs fields with values, so no column is surely the password",
                remedy: "give each field a column of its own, as in name,username,password")
        }
        (self.input, self.header, columns) = (input, header, header.columns)
        if columns.exporter == .keePassXC { columns.dropsRootFolder = try hasOneRootFolder() }
        columns.choose(asked)
    }

    func forEach(noting notes: ImportNotices, _ each: (Record) throws -> Void) throws {
        for line in header.titleLines { notes.skipped.add(.line(line), "it is above the header") }
        if header.dialect.isPadded {
            notes.warnings.add(.whole, "the header has spaces between its cells, so those around any cell were dropped")
        }
        if let warning = columns.warning { notes.warnings.add(.line(header.nextLine - 1), warning) }
        try forEachRow(noting: notes) { cells, place in
            try each(columns.record(cells, at: place, noting: notes))
            return true
        }
    }

    /// Whether all folders start alike. Another table with KeePassXC's headings has no root group to drop.
    private func hasOneRootFolder() throws -> Bool {
        var roots: Set<String> = []
        try forEachRow(noting: ImportNotices()) { cells, _ in
            roots.insert((columns.cell(.folder, in: cells) ?? "").trimmed.utf8.prefix { $0 != .slash }.string)
            return roots.count == 1
        }
        return roots.count <= 1
    }

    /// Visits each row that holds an entry, for as long as `visit` returns true.
    private func forEachRow(noting notes: ImportNotices, _ visit: ([String], InputLocation) throws -> Bool) throws {
        var rows = try CSVRows(input, offset: header.end, line: header.nextLine) {
            parse($0, at: $1, isFinal: $2, place: $3, noting: notes)
        }
        while let (cells, place) = try rows.next(noting: notes) {
            if columns.repeats(in: cells) {
                notes.skipped.add(place, "it repeats the header")
                continue
            }
            if columns.isDecoration(cells) {
                notes.skipped.add(place, "it has only totals or dashes")
                continue
            }
            guard !columns.areReplaced(by: cells) else {
                throw VaultError.malformed(
                    place, "a second header has the columns in another order",
                    remedy: "split the file there, and import each part")
            }
            guard columns.exporter.hasRaggedRows || cells.dropFirst(columns.count).allSatisfy(\.isBlank) else {
                throw VaultError.malformed(
                    place, "the row has \(cells.count) cells, and the header \(columns.count)",
                    remedy: "put quotes around a cell that holds the separator")
            }
            guard try visit(cells, place) else { return }
        }
    }

    /// Files with KeePass 1.x's header do not all escape as it does, so a row there is read both ways.
    private func parse(
        _ buffer: Bytes, at position: Int, isFinal: Bool, place: InputLocation, noting notes: ImportNotices
    ) -> CSVDialect.Outcome {
        var dialect = header.dialect
        let plain = dialect.row(in: buffer, at: position, isFinal: isFinal)
        guard header.columns.exporter == .keePass1 else { return plain }
        dialect.usesBackslashes = true
        let escaped = dialect.row(in: buffer, at: position, isFinal: isFinal)
        switch (escaped, plain) {
        case (.incomplete, _), (_, .incomplete): return .incomplete
        case (.malformed, _): return plain
        case (_, .malformed): return escaped
        case (.row(let one), .row(let other)):
            let count = header.columns.count
            if (one.cells.count == count) != (other.cells.count == count) {
                return one.cells.count == count ? escaped : plain
            }
            // A writer that escapes would have doubled that backslash too.
            if one.hasLoneBackslash { return plain }
            if header.columns.cell(.password, in: one.cells) != header.columns.cell(.password, in: other.cells) {
                notes.warnings.add(
                    place, "each pair of backslashes in the password was read as one, as KeePass means it")
            }
            return escaped
        }
    }
}
