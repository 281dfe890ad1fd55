import VaultBasics
import VaultSystem

/// The rows of CSV text, read a buffer at a time.
struct CSVRows {
    /// Reads the row that starts at an index of the bytes. The flag says that nothing follows them.
    typealias Parser = (Bytes, Int, _ isFinal: Bool, InputLocation) -> CSVDialect.Outcome

    static let rowLimit = 16 << 20

    private let source: any ByteSource
    private let parse: Parser
    private var buffer = Bytes()
    private var position = 0
    private var isFinal = false
    private var line: Int

    /// Starts `offset` bytes into the text, which is on `line`.
    init(_ input: TextInput, offset: Int = 0, line: Int = 1, parse: @escaping Parser) throws {
        source = try input.read()
        _ = try source.read(upTo: offset)
        (self.line, self.parse) = (line, parse)
    }

    /// The next row that has several cells, not all of them blank.
    mutating func next(noting notes: ImportNotices) throws -> (cells: [String], place: InputLocation)? {
        while position < buffer.count || !isFinal {
            let place = InputLocation.line(line)
            switch parse(buffer, position, isFinal, place) {
            case .incomplete:
                try refill()
            case .malformed(let problem):
                throw VaultError.malformed(
                    place, problem, remedy: #"put quotes around the whole cell, and write each quote inside it as """#)
            case .row(let row):
                (position, line) = (row.end, line + row.lineEndings)
                for cell in row.cells { try cell.checkCombiningMarks(at: place) }
                if row.cells.allSatisfy(\.isBlank) { continue }
                if row.cells.count > 1 { return (row.cells, place) }
                // This is a footer, or a row with another separator, whose password must not end up in a name.
                notes.skipped.add(place, "it has no separator, so it is not a row of the table")
            }
        }
        return nil
    }

    /// Reads at least as much again as is held, so that parsing a long row afresh stays linear.
    private mutating func refill() throws {
        buffer.removeFirst(position)
        position = 0
        guard buffer.count < Self.rowLimit else {
            throw VaultError.malformed(
                .line(line), "a row is longer than 16 MiB", remedy: "look there for a quote that is never closed")
        }
        let wanted = min(max(buffer.count, 64 << 10), Self.rowLimit - buffer.count)
        try Memory.require(4 * (buffer.count + wanted))
        let more = try source.read(upTo: wanted)
        buffer += more
        // The buffer grows this large only for a long row.
        if buffer.count > 80 << 10 { try Memory.require(toParse: buffer[...]) }
        isFinal = more.count < wanted
    }
}

extension String {
    /// DOS programs end a file with Ctrl-Z.
    var isBlank: Bool { utf8.allSatisfy { $0.isWhitespace || $0 == 0x1a } }
}
