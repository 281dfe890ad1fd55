import VaultBasics
import VaultSystem

/// The text of a JSON document that may be too large for memory. This finds where values start and end, and leaves all
/// else to the parser of `JSON`.
final class JSONText {
    /// A list or an object of more bytes than this is large: it is checked a part at a time, and its end is remembered.
    static let largeSize = 256 << 10
    /// The limit on what is parsed at once: an entry, a folder, a key or a string.
    private static let valueLimit = 128 << 20

    let spool: Spool
    /// The end of each large value by its start, so that passing over it again costs nothing.
    private var ends: [Int: Int] = [:]

    init(_ spool: Spool) { self.spool = spool }

    /// A position in the text, with the block that it is in.
    struct Cursor {
        private let text: JSONText
        private var block: Bytes
        private var number: Int
        private var index: Int

        init(_ text: JSONText, at offset: Int) throws {
            (number, index) = offset.quotientAndRemainder(dividingBy: Spool.blockSize)
            (self.text, block) = (text, try text.spool.block(number))
        }

        var offset: Int { number * Spool.blockSize + index }

        /// Passes white space, and returns the byte after it, or nil at the end.
        mutating func peek() throws -> UInt8? { try skip { $0.isWhitespace } }

        mutating func take(_ punctuation: Unicode.Scalar) throws -> Bool {
            guard try peek() == UInt8(ascii: punctuation) else { return false }
            index += 1
            return true
        }

        /// Passes the next value. If that is malformed, its range holds the first mistake, for the parser to find.
        mutating func takeValue() throws -> JSONNode {
            let first = try peek()
            let start = offset
            switch first {
            case UInt8.doubleQuote: try skipString()
            case UInt8(ascii: "["), UInt8(ascii: "{"): try skipContainer()
            default: _ = try skip { $0.isAlphanumeric || $0 == .hyphen || $0 == UInt8(ascii: "+") || $0 == .dot }
            }
            return JSONNode(text: text, range: start..<offset, first: first ?? 0)
        }

        private mutating func skipString() throws {
            index += 1
            var isEscaped = false
            let end = try skip { byte in
                defer { isEscaped = !isEscaped && byte == .backslash }
                return isEscaped || byte != .doubleQuote
            }
            if end != nil { index += 1 }
        }

        private mutating func skipContainer() throws {
            if let end = text.ends[offset] { return self = try Self(text, at: end) }
            var starts: [Int] = []
            starts.reserveCapacity(8)
            // Square brackets differ from braces in one bit.
            let (opening, closing) = (UInt8(ascii: "{"), UInt8(ascii: "}"))
            while starts.count <= JSON.depthLimit,
                let byte = try skip(while: { $0 != .doubleQuote && $0 | 0x20 != opening && $0 | 0x20 != closing })
            {
                if byte == .doubleQuote {
                    try skipString()
                    continue
                }
                index += 1
                if byte | 0x20 == opening {
                    starts.append(offset - 1)
                    continue
                }
                if case let start = starts.removeLast(), offset - start > largeSize {
                    try Memory.require(forElementOf: 16, count: text.ends.count, capacity: text.ends.capacity)
                    text.ends[start] = offset
                }
                if starts.isEmpty { return }
            }
        }

        /// Returns the first byte that does not pass, or nil at the end.
        @inline(__always) private mutating func skip(while passes: (UInt8) -> Bool) throws -> UInt8? {
            while true {
                var next = index
                while next < block.count, passes(block[next]) { next += 1 }
                index = next
                if index < block.count { return block[index] }
                guard block.count == Spool.blockSize else { return nil }
                self = try Self(text, at: offset)
            }
        }
    }

    /// The bytes of a value that is about to be parsed, and the one after them, by which the parser tells a mistake
    /// from the end of the document.
    func bytes(toParse range: Range<Int>) throws -> ArraySlice<UInt8> {
        guard range.count <= Self.valueLimit else {
            throw VaultError.malformed(
                .line(try line(at: range.lowerBound)), "an entry or a string of JSON can be at most 128 MiB",
                remedy: "take it out, and store it with `vaultctl put`")
        }
        let bytes = try spool.read(range.lowerBound..<min(range.upperBound + 1, spool.count))
        // The punctuation in a string starts no part of its own.
        try bytes.first == .doubleQuote ? Memory.require(8 * bytes.count) : Memory.require(toParse: bytes)
        return bytes
    }

    /// The error for a mistake that is `linesBelow` the byte at `offset`.
    func error(_ problem: String, at offset: Int, linesBelow: Int = 0) throws -> VaultError {
        VaultError.malformed(
            .line(try line(at: offset) + linesBelow), offset == spool.count ? "the document ends too soon" : problem,
            remedy: "correct the JSON; it can have no comment, trailing comma, NaN, Infinity or ``` fence")
    }

    private func line(at offset: Int) throws -> Int {
        try stride(from: 0, to: offset, by: Spool.blockSize).reduce(1) { line, start in
            try line + spool.read(start..<min(start + Spool.blockSize, offset)).count { $0 == .lineFeed }
        }
    }
}
