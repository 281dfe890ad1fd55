import VaultBasics

/// The row of headings, which also shows how the rest of the file is written.
struct CSVHeader {
    static let separators = ",;\t|".bytes
    /// How far into the text the header may end, and how many lines of text may be above it.
    static let searchLimit = 256 << 10
    private static let titleLimit = 20

    let dialect: CSVDialect
    let columns: Columns
    /// Where the first row starts, in bytes and in lines.
    let end: Int
    let nextLine: Int
    /// The numbers of the lines above it that are not blank.
    let titleLines: [Int]

    /// Finds the first line of `head` that has headings, with any of the separators.
    init?(in head: Bytes) {
        let terminator = CSVDialect.terminator(in: head)
        var titles: [Int] = []
        var above: [ArraySlice<UInt8>] = []
        for (offset, text) in head.split(separator: terminator, omittingEmptySubsequences: false).enumerated() {
            let isBlank = text.allSatisfy { $0.isWhitespace || $0 == .doubleQuote || Self.separators.contains($0) }
            if isBlank || Self.namesSeparator(text.trimmed) { continue }
            for separator in Self.separators where text.contains(separator) {
                var dialect = CSVDialect(separator: separator, terminator: terminator)
                dialect.isPadded = CSVDialect.isPadded(text, separator: separator)
                let outcome = dialect.row(in: head, at: text.startIndex, isFinal: head.count < Self.searchLimit)
                guard case .row(let row) = outcome, let columns = Columns(headings: row.cells) else { continue }
                // No heading is a URL or an e-mail address, though one may give an example after its first word.
                let firstWords = row.cells.map { $0.bytes.trimmed.prefix { $0 != .space && $0 != UInt8(ascii: "(") } }
                if firstWords.contains(where: { $0.holds("://") || $0.holds("@") && $0.holds(".") }) { continue }
                // If lines above have as many cells, this is an entry whose password is spelled as a heading.
                // One such line is taken for a title only if three headings, or all, are known ones.
                let filled = { (line: ArraySlice<UInt8>) in
                    line.split(separator: separator).count { !$0.allSatisfy { $0.isWhitespace || $0 == .doubleQuote } }
                }
                let known = row.cells.count {
                    ColumnRole(heading: $0) != nil || ColumnRole.labels.contains(ColumnRole.simplified($0))
                }
                let allowed = known >= min(3, filled(text)) ? 1 : 0
                guard above.count(where: { filled($0) == filled(text) }) <= allowed else { return nil }
                (self.dialect, self.columns, titleLines) = (dialect, columns, titles)
                (end, nextLine) = (row.end, offset + 1 + row.lineEndings)
                return
            }
            titles.append(offset + 1)
            above.append(text)
            if titles.count > Self.titleLimit { break }
        }
        return nil
    }

    /// Whether this is the `sep=;` that some programs write for Excel.
    static func namesSeparator(_ line: ArraySlice<UInt8>) -> Bool {
        line.starts(with: "sep=".utf8) && line.dropFirst(4).allSatisfy(separators.contains)
    }
}
