import VaultBasics

/// The CSV of Keeper, or of Enpass 6. Neither writes a header, so the shape of the first rows tells them apart.
struct HeaderlessCSV {
    private static let sampleSize = 100

    let format: ImportFormat
    private let dialect: CSVDialect

    /// Returns nil unless `head` starts one of the two. `asked` is the format that the user named.
    init?(in head: Bytes, header: CSVHeader?, asked: ImportFormat?) {
        guard header?.columns.exporter != .enpass, [nil, .csv, .keeper, .enpass].contains(asked) else { return nil }
        guard header == nil || asked != .csv else { return nil }
        let terminator = CSVDialect.terminator(in: head)
        let lines = head.split(separator: terminator, maxSplits: Self.sampleSize).prefix(Self.sampleSize)
        let dialects = CSVHeader.separators.map { separator in
            // A title above the table may have a comma and a space too, but not four.
            let first = lines.first { $0.count { $0 == separator } >= 4 } ?? []
            let isPadded = CSVDialect.isPadded(first, separator: separator)
            return CSVDialect(separator: separator, terminator: terminator, isPadded: isPadded)
        }
        let samples = dialects.map { dialect in (dialect: dialect, rows: Self.rows(in: head, dialect)) }
        // An entry can look like a header, and the rows below a real header can hold anything. So the header wins,
        // unless the manager's rows begin no later than it does.
        let top = { (rows: [CSVDialect.Row]) in rows.filter { $0.end <= header?.end ?? .max }.map(\.cells) }
        let isKeeper = { Keeper.recognizes(rows: top($0)) }
        let isEnpass = {
            top($0).contains(where: Enpass.isLogin)
                && Enpass.recognizes(rows: $0.map(\.cells), mayHaveHeader: header != nil)
        }
        if asked != .keeper, let sample = samples.first(where: { isEnpass($0.rows) }) {
            (format, dialect) = (.enpass, sample.dialect)
        } else if asked != .enpass, let sample = samples.first(where: { isKeeper($0.rows) }) {
            (format, dialect) = (.keeper, sample.dialect)
        } else if let asked, asked != .csv, header == nil,
            let widest = samples.max(by: { $0.rows.flatMap(\.cells).count < $1.rows.flatMap(\.cells).count })
        {
            (format, dialect) = (asked, widest.dialect)
        } else {
            return nil
        }
    }

    private static func rows(in head: Bytes, _ dialect: CSVDialect) -> [CSVDialect.Row] {
        var rows: [CSVDialect.Row] = []
        while rows.count < sampleSize, case let start = rows.last?.end ?? 0, start < head.count,
            case .row(let row) = dialect.row(in: head, at: start, isFinal: head.count < CSVHeader.searchLimit)
        {
            rows.append(row)
        }
        return rows
    }

    /// `isGuess` adds a warning that says how the columns were read.
    func source(_ input: TextInput, isGuess: Bool) -> some RecordSource {
        Source(table: self, input: input, isGuess: isGuess)
    }

    private struct Source: RecordSource {
        let table: HeaderlessCSV
        let input: TextInput
        let isGuess: Bool

        func forEach(noting notes: ImportNotices, _ each: (Record) throws -> Void) throws {
            let isKeeper = table.format == .keeper
            if isKeeper, isGuess {
                notes.warnings.add(
                    .whole, "it has no header, and was read as Keeper's: folder, title, user, password, URL, notes")
            }
            if table.dialect.isPadded { notes.warnings.add(.whole, "spaces around its cells were dropped") }
            var rows = try CSVRows(input) { bytes, start, isFinal, _ in
                table.dialect.row(in: bytes, at: start, isFinal: isFinal)
            }
            while let (cells, place) = try rows.next(noting: notes) {
                guard !cells.dropFirst().allSatisfy(\.isBlank), !isKeeper || cells.count >= Keeper.leastCells else {
                    notes.skipped.add(place, "it has too few cells to be an entry")
                    continue
                }
                guard !Columns.holdsOnlyTotals(cells) else {
                    notes.skipped.add(place, "it has only totals or dashes")
                    continue
                }
                var entry = ManagerEntry(place)
                if isKeeper { Keeper.read(row: cells, into: &entry) } else { Enpass.read(row: cells, into: &entry) }
                try each(entry.record())
            }
        }
    }
}
