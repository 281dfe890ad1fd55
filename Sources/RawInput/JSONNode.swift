import VaultBasics
import VaultSystem

/// A value in a JSON document that has not been parsed, so that a reader can go through a list one entry at a time.
package struct JSONNode {
    let text: JSONText
    let range: Range<Int>
    let first: UInt8
    /// For the whole document, which keys it may have. Readers ask for many that it lacks, and it may have millions.
    private(set) var keys: KeyFilter?

    /// The whole document in `spool`, once its syntax and its combining marks have been checked.
    package static func document(in spool: Spool) throws -> Self {
        let text = JSONText(spool)
        var cursor = try JSONText.Cursor(text, at: 0)
        var document = try cursor.takeValue()
        var keys = KeyFilter(size: spool.count)
        let end = try document.check(depth: 0) { keys.insert($0) }
        cursor = try JSONText.Cursor(text, at: end)
        guard try cursor.peek() == nil else {
            throw try text.error("text follows the end of the document", at: cursor.offset)
        }
        document.keys = keys
        return document
    }

    package var isObject: Bool { first == UInt8(ascii: "{") }
    package var isList: Bool { first == UInt8(ascii: "[") }
    package var isContainer: Bool { isObject || isList }
    package var isLarge: Bool { range.count > JSONText.largeSize }
    package var bool: Bool? { first == UInt8(ascii: "t") ? true : first == UInt8(ascii: "f") ? false : nil }
    /// This, if it is a list.
    package var list: Self? { isList ? self : nil }

    /// Whether this is null, or a string, a list or an object with nothing in it.
    package var isEmpty: Bool {
        get throws {
            if isContainer { return try !contains { _, _ in true } }
            return first == UInt8(ascii: "n") || first == .doubleQuote && range.count == 2
        }
    }

    /// All of the value, in memory.
    package func parsed() throws -> JSON { try parse(depth: 0, keeping: true).value }

    /// The value, unless it is a list or an object.
    package func scalar() throws -> JSON? { isContainer ? nil : try parsed() }

    /// The first member called `key`, if this is an object that has one.
    package subscript(key: String) -> Self? {
        get throws {
            guard isObject, keys?.mayContain(key) ?? true else { return nil }
            return try first { name, _ in name == key && name.utf8.count == key.utf8.count }
        }
    }

    /// Visits each member of an object, or each element of a list with an empty key.
    package func forEach(_ each: (String, Self) throws -> Void) throws {
        _ = try first {
            try each($0, $1)
            return false
        }
    }

    package func contains(where matches: (String, Self) throws -> Bool) throws -> Bool {
        try first(where: matches) != nil
    }

    private func first(where matches: (String, Self) throws -> Bool) throws -> Self? {
        guard isContainer else { return nil }
        var cursor = try JSONText.Cursor(text, at: range.lowerBound + 1)
        if try cursor.take(isObject ? "}" : "]") { return nil }
        repeat {
            let key = isObject ? try takeKey(from: &cursor) : ""
            let child = try cursor.takeValue()
            if try matches(key, child) { return child }
        } while try cursor.take(",")
        guard try cursor.take(isObject ? "}" : "]") else { throw try missingComma(at: cursor.offset) }
        return nil
    }

    private func takeKey(from cursor: inout JSONText.Cursor) throws -> String {
        guard try cursor.peek() == .doubleQuote else {
            throw try text.error("expected a key in double quotes", at: cursor.offset)
        }
        let key = try cursor.takeValue().parsed().string ?? ""
        guard try cursor.take(":") else { throw try text.error("expected a colon after the key", at: cursor.offset) }
        return key
    }

    private func missingComma(at offset: Int) throws -> VaultError {
        try text.error("expected a comma or a closing \(isObject ? "brace" : "bracket")", at: offset)
    }

    /// Throws at the first mistake in the value, and returns where it ends. That is early for a word such as `nullx`.
    private func check(depth: Int, noting key: (String) -> Void = { _ in }) throws -> Int {
        guard isContainer, isLarge || depth == 0 else {
            let (value, end) = try parse(depth: depth, keeping: range.count > String.combiningMarksSize)
            try value.checkCombiningMarks()
            return end
        }
        guard depth < JSON.depthLimit else {
            throw try text.error("values nest more than \(JSON.depthLimit) deep", at: range.lowerBound)
        }
        try forEach { name, child in
            try name.checkCombiningMarks(at: .whole)
            key(name)
            let end = try child.check(depth: depth + 1)
            guard end == child.range.upperBound else { throw try missingComma(at: end) }
        }
        return range.upperBound
    }

    private func parse(depth: Int, keeping: Bool) throws -> (value: JSON, end: Int) {
        let bytes = try text.bytes(toParse: range)
        do {
            let (value, size) = try JSON.parseStart(of: bytes, depth: depth, keeping: keeping)
            return (value, range.lowerBound + size)
        } catch {
            throw try text.error(error.problem, at: range.lowerBound, linesBelow: error.line - 1)
        }
    }
}

/// A set of keys in at most 2 MiB. It may claim a key that it lacks, but never denies one that it has.
struct KeyFilter {
    private var bits: Bytes

    /// `size` is that of the text that the keys are in.
    init(size: Int) { bits = Bytes(zeros: min(size + 1, 2 << 20)) }

    mutating func insert(_ key: String) {
        let (index, bit) = place(of: key)
        bits[index] |= bit
    }

    func mayContain(_ key: String) -> Bool {
        let (index, bit) = place(of: key)
        return bits[index] & bit != 0
    }

    private func place(of key: String) -> (index: Int, bit: UInt8) {
        let hash = key.hashValue & .max
        return ((hash >> 3) % bits.count, 1 << (hash & 7))
    }
}
