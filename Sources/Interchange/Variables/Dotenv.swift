import VaultBasics
import VaultSystem

/// Reads `.env` files by the rules in docs/import.md. Nothing is ever expanded or run.
package enum Dotenv {
    package struct Assignment: Equatable, Sendable {
        package let key: String
        package let value: String
        /// The line on which it starts.
        package let line: Int

        func warning(replacing earlier: Self) -> String {
            "\(key.quoted) is set again, and replaces the value on line \(earlier.line)"
        }
    }

    /// The limit on a file that is held in memory, and on one assignment of a file that is imported.
    package static let sizeLimit = 64 << 20

    /// One assignment for each key, in the order of the file. Where a key repeats, the last one counts.
    ///
    /// An error names its line but not the file. `warn` is called for values that other tools read differently.
    package static func parse(_ bytes: Bytes, warn: (Notice) -> Void = { _ in }) throws -> [Assignment] {
        let input = try TextInput(bytes)
        input.notice.map(warn)
        var assignments: [Assignment] = []
        var indices: [String: Int] = [:]
        try forEach(in: input) { assignment, warning in
            if let warning { warn(Notice(.line(assignment.line), warning)) }
            if let index = indices[assignment.key] {
                warn(Notice(.line(assignment.line), assignment.warning(replacing: assignments[index])))
                assignments[index] = assignment
            } else {
                indices[assignment.key] = assignments.count
                assignments.append(assignment)
            }
        }
        return assignments
    }

    /// Visits every assignment with its warning, if it has one. The text is read some whole lines at a time.
    static func forEach(in input: TextInput, _ each: (Assignment, String?) throws -> Void) throws {
        let (ending, source) = (try LineEnding(of: input.read()), try input.read())
        var parser = DotenvParser()
        var partialLine = Bytes()
        repeat {
            let held = parser.unread + partialLine.count
            guard held <= sizeLimit else {
                throw VaultError.malformed(
                    .line(parser.line), "an assignment is longer than 64 MiB",
                    remedy: "look there for a quote that is never closed")
            }
            // Reading as much again as is held keeps it linear to parse a long value afresh.
            let wanted = max(64 << 10, min(held, sizeLimit + 1 - held))
            try Memory.require(8 * (held + wanted))
            let text = try partialLine + source.read(upTo: wanted)
            let isFinal = text.count < partialLine.count + wanted
            let end = isFinal ? text.count : text.lastIndex(of: ending.lastByte).map { $0 + 1 } ?? 0
            parser.add(ending.withLineFeeds(text[..<end]), isFinal: isFinal)
            partialLine = Bytes(text[end...])
            while let assignment = try parser.assignment() {
                try each(assignment, parser.warning.take().map { "\(assignment.key.quoted) \($0)" })
            }
        } while !parser.isFinal
    }

    /// Whether `line` starts as an assignment does.
    static func startsAssignment(_ line: ArraySlice<UInt8>) -> Bool {
        var parser = DotenvParser()
        parser.add(Bytes(line), isFinal: true)
        return parser.key() != nil
    }
}

/// Where every line ends in CRLF, or every one in CR, that is how the file was saved and no part of a value.
private enum LineEnding {
    case lineFeed, carriageReturn, both

    init(of source: any ByteSource) throws {
        var previous: UInt8 = 0
        self = .carriageReturn
        while self != .lineFeed, case let block = try source.read(upTo: 64 << 10), !block.isEmpty {
            for byte in block {
                if byte == .lineFeed, self != .lineFeed { self = previous == .carriageReturn ? .both : .lineFeed }
                previous = byte
            }
        }
    }

    var lastByte: UInt8 { self == .carriageReturn ? .carriageReturn : .lineFeed }

    func withLineFeeds(_ lines: ArraySlice<UInt8>) -> Bytes {
        switch self {
        case .lineFeed: Bytes(lines)
        case .carriageReturn: lines.map { $0 == .carriageReturn ? .lineFeed : $0 }
        case .both:
            lines.indices.lazy.filter { index in
                lines[index] != .carriageReturn || index + 1 < lines.endIndex && lines[index + 1] != .lineFeed
            }.map { lines[$0] }
        }
    }
}

private struct DotenvParser {
    /// The two ways in which shell scripts put a quote between single quotes, from after the closing one.
    private static let splices = [#"\''"#.bytes, #""'"'"#.bytes]

    private var bytes = Bytes()
    private var position = 0
    private(set) var line = 1
    /// Whether the end of the text has been added.
    private(set) var isFinal = false
    /// A warning about the last value, if other tools could read it differently.
    var warning: String?

    var unread: Int { bytes.count - position }

    mutating func add(_ lines: Bytes, isFinal: Bool) {
        (bytes, position, self.isFinal) = (Bytes(bytes[position...]) + lines, 0, isFinal)
    }

    /// Returns nil once no whole assignment is left in the lines that have been added.
    mutating func assignment() throws -> Dotenv.Assignment? {
        while isAtLineEnd(position) {
            guard skipLine() else { return nil }
        }
        let (start, startPosition) = (line, position)
        guard let key = key() else {
            throw VaultError.malformed(
                .line(start), "expected NAME=value",
                remedy: "start a comment with #, and put quotes around a value that has several lines")
        }
        let first = afterBlanks(position)
        guard first < bytes.count, [.singleQuote, .doubleQuote, .backquote].contains(bytes[first]) else {
            let value = bare()
            guard !value.contains(.carriageReturn) else {
                throw VaultError.malformed(
                    .line(start), "a carriage return is in the middle of the line",
                    remedy: "save the file with LF or CRLF line endings")
            }
            // This is how the last line of wrapped Base64 looks, and its "name" would be part of a secret.
            guard value != [.equals] else {
                throw VaultError.malformed(
                    .line(start), "the line ends in == and may belong to the value above",
                    remedy: "put quotes around the value")
            }
            return Dotenv.Assignment(key: key, value: value.string, line: start)
        }
        position = first + 1
        guard let value = bytes[first] == .doubleQuote ? escaped() : literal(until: bytes[first]) else {
            (line, position, warning) = (start, startPosition, nil)
            guard isFinal else { return nil }
            throw VaultError.malformed(.line(start), "a quote is never closed", remedy: "add the closing quote")
        }
        guard isAtLineEnd(position) else {
            throw VaultError.malformed(
                .line(start), "text follows the closing quote" + (line == start ? "" : ", which is on line \(line)"),
                remedy: #"close each quote; between double quotes, write a quote as \" and a backslash as \\"#)
        }
        if position < bytes.count, bytes[position] == .hash {
            warning = "ends at the quote before its #; dialects differ, and some read on"
        }
        if value.holds("\r\n"), bytes[first..<position].contains(.carriageReturn) {
            warning = "keeps its CRLF line endings, since other lines end in LF"
        }
        return Dotenv.Assignment(key: key, value: value.string, line: start)
    }

    /// Reads up to and including the equals sign.
    mutating func key() -> String? {
        var word = self.word()
        if word == "export", position < bytes.count, bytes[position] != .equals { word = self.word() }
        guard !word.isEmpty, position < bytes.count, bytes[position] == .equals else { return nil }
        position += 1
        return word
    }

    private mutating func word() -> String {
        let word = bytes[afterBlanks(position)...].prefix {
            $0.isAlphanumeric || $0 == .underscore || $0 == .dot || $0 == .hyphen
        }
        position = afterBlanks(word.endIndex)
        return word.string
    }

    private mutating func bare() -> ArraySlice<UInt8> {
        let start = position
        while position < bytes.count, bytes[position] != .lineFeed {
            if bytes[position] == .hash, bytes[position - 1].isWhitespace { break }
            position += 1
        }
        let value = bytes[start..<position].trimmed
        noteExpansion(in: value)
        if value.contains(.hash) { warning = "keeps its # and what follows; dialects differ, and some see a comment" }
        return value
    }

    private mutating func literal(until quote: UInt8) -> Bytes? {
        var value = Bytes()
        var escapesQuotes = false
        while let byte = take() {
            guard byte == quote else {
                value.append(byte)
                continue
            }
            let splice = quote == .singleQuote ? Self.splices.first { bytes[position...].starts(with: $0) } : nil
            // 'C:\tmp\' ends at its last quote, but 'a \'b\' c' does not end at its first.
            if value.last == .backslash, escapesQuotes || splice == nil && !isAtLineEnd(position) {
                escapesQuotes = true
                warning = "keeps the backslash before a quote; dialects differ, and some drop it"
            } else if let splice {
                position += splice.count
            } else {
                return value
            }
            value.append(quote)
        }
        return nil
    }

    private mutating func escaped() -> Bytes? {
        let start = position
        var value = Bytes()
        while let byte = take() {
            if byte == .doubleQuote {
                noteExpansion(in: bytes[start..<position])
                return value
            }
            guard byte == .backslash, let next = take() else {
                value.append(byte)
                continue
            }
            switch next {
            case UInt8(ascii: "n"): value.append(.lineFeed)
            case UInt8(ascii: "r"): value.append(.carriageReturn)
            case UInt8(ascii: "t"): value.append(.tab)
            case .doubleQuote, .backslash, .dollar, .backquote: value.append(next)
            default: value += [byte, next]
            }
        }
        return nil
    }

    private mutating func noteExpansion(in text: ArraySlice<UInt8>) {
        let refers = text.indices.dropLast().contains { index in
            guard text[index] == .dollar, bytes[index - 1] != .backslash else { return false }
            return "{(".utf8.contains(text[index + 1]) || index == text.startIndex && text[index + 1].isLetter
        }
        if refers { warning = "keeps its $ as text; dialects differ, and some expand a variable there" }
    }

    private mutating func take() -> UInt8? {
        guard position < bytes.count else { return nil }
        if bytes[position] == .lineFeed { line += 1 }
        position += 1
        return bytes[position - 1]
    }

    /// Moves to the next line, or returns false if there is none.
    private mutating func skipLine() -> Bool {
        while let byte = take() {
            if byte == .lineFeed { return true }
        }
        return false
    }

    private func afterBlanks(_ start: Int) -> Int {
        var index = start
        while index < bytes.count, bytes[index] != .lineFeed, bytes[index].isWhitespace { index += 1 }
        return index
    }

    /// Whether only blanks and a comment are left on the line.
    private func isAtLineEnd(_ start: Int) -> Bool {
        let index = afterBlanks(start)
        return index == bytes.count || bytes[index] == .lineFeed || bytes[index] == .hash
    }
}
