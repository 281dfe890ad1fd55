import VaultBasics

/// One way of writing rows: RFC 4180, with the departures that real files make.
struct CSVDialect {
    struct Row {
        var cells: [String] = []
        /// Where the next row starts.
        var end = 0
        var lineEndings = 0
        /// Whether a backslash in quotes stood before something that needs no escape.
        var hasLoneBackslash = false
    }

    enum Outcome {
        case row(Row)
        /// The bytes ran out, and more are to come.
        case incomplete
        case malformed(String)
    }

    /// Excel's limit on columns.
    static let columnLimit = 16_384
    private static let usualColumnCount = 12

    let separator: UInt8
    /// LF, with any CRs before it, or else CR alone.
    let terminator: UInt8
    /// Whether spaces around cells are only layout.
    var isPadded = false
    /// Whether quotes hold `\"` and `\\`, as KeePass 1.x writes them, in place of `""`.
    var usesBackslashes = false

    /// The byte that ends the first line of `head`.
    static func terminator(in head: Bytes) -> UInt8 {
        let firstEnding = head.firstIndex { $0 == .lineFeed || $0 == .carriageReturn } ?? 0
        let endsInCR = head[firstEnding...].first { $0 != .carriageReturn }.map { $0 != .lineFeed } ?? false
        return endsInCR && head[firstEnding] == .carriageReturn ? .carriageReturn : .lineFeed
    }

    /// Whether a space follows each separator in `line`.
    static func isPadded(_ line: ArraySlice<UInt8>, separator: UInt8) -> Bool {
        let parts = line.split(separator: separator).dropFirst()
        return !parts.isEmpty && parts.allSatisfy { $0.first == .space }
    }

    /// Reads the row that starts at `start`. `isFinal` says that nothing follows `bytes`.
    func row(in bytes: Bytes, at start: Int, isFinal: Bool) -> Outcome {
        var row = Row()
        row.cells.reserveCapacity(Self.usualColumnCount)
        var index = start
        let count = bytes.count
        while true {
            guard row.cells.count < Self.columnLimit else { return .malformed("a row has over 16,384 cells") }
            while isPadded, index < count, bytes[index] == .space { index += 1 }
            if index < count, bytes[index] == .doubleQuote {
                guard let end = quoted(in: bytes, at: index + 1, into: &row) else {
                    return isFinal ? .malformed("a quote is never closed") : .incomplete
                }
                index = end
                while index < count, bytes[index] != separator, bytes[index] != terminator {
                    guard bytes[index].isWhitespace else { return .malformed("text follows a closing quote") }
                    index += 1
                }
            } else {
                let first = index
                while index < count, bytes[index] != separator, bytes[index] != terminator { index += 1 }
                var end = index
                if index == count || bytes[index] == terminator {
                    while end > first, bytes[end - 1] == .carriageReturn { end -= 1 }
                }
                row.cells.append((isPadded ? bytes[first..<end].trimmed : bytes[first..<end]).string)
            }
            guard index < count || isFinal else { return .incomplete }
            if index == count || bytes[index] == terminator {
                row.end = min(index + 1, count)
                row.lineEndings += 1
                return .row(row)
            }
            index += 1
        }
    }

    /// Adds the cell that starts after an opening quote, and returns the index after the closing one.
    private func quoted(in bytes: Bytes, at start: Int, into row: inout Row) -> Int? {
        var unescaped = Bytes()
        var (run, index) = (start, start)
        let count = bytes.count
        while index < count {
            let byte = bytes[index]
            if byte == terminator { row.lineEndings += 1 }
            if byte == .doubleQuote || byte == .backslash && usesBackslashes {
                let next = index + 1 < count ? bytes[index + 1] : 0
                if usesBackslashes ? byte == .backslash && (next == byte || next == .doubleQuote) : next == byte {
                    unescaped += bytes[run..<index]
                    run = index + 1
                    index += 1
                } else if byte == .doubleQuote {
                    row.cells.append(run == start ? bytes[run..<index].string : (unescaped + bytes[run..<index]).string)
                    return index + 1
                } else {
                    row.hasLoneBackslash = true
                }
            }
            index += 1
        }
        return nil
    }
}
