extension JSON {
    /// Why a document is not JSON. It names the line and never quotes it, as the line may hold a secret.
    package struct SyntaxError: Error, Equatable {
        package let line: Int
        package let problem: String
    }

    /// How deeply arrays and objects may nest.
    package static let depthLimit = 64

    /// Parses one RFC 8259 document in UTF-8.
    package init(parsing bytes: ArraySlice<UInt8>) throws(SyntaxError) {
        self = try JSONParser.run(on: bytes, keeping: true) { parser throws(SyntaxError) in
            let value = try parser.value(depth: 0)
            parser.skipSpace()
            guard parser.isAtEnd else { throw parser.error("text follows the end of the document") }
            return value
        }
    }

    /// Parses the value that `bytes` start with, which is inside `depth` others, and says how many bytes it has.
    ///
    /// Unless `keeping`, this only checks the syntax, which is faster, and the value that it returns means nothing.
    package static func parseStart(of bytes: ArraySlice<UInt8>, depth: Int, keeping: Bool) throws(SyntaxError)
        -> (value: JSON, size: Int)
    {
        try JSONParser.run(on: bytes, keeping: keeping) { parser throws(SyntaxError) in
            (try parser.value(depth: depth), parser.position)
        }
    }
}

private struct JSONParser {
    /// An unsafe buffer, because taking a part of an array costs more than parsing a short string. Only `next` indexes it.
    let bytes: UnsafeBufferPointer<UInt8>
    let isKeeping: Bool
    var position = 0

    static func run<Value>(
        on bytes: ArraySlice<UInt8>, keeping: Bool, _ body: (inout Self) throws(JSON.SyntaxError) -> Value
    ) throws(JSON.SyntaxError) -> Value {
        try bytes.withUnsafeBufferPointer { bytes throws(JSON.SyntaxError) in
            var parser = Self(bytes: bytes, isKeeping: keeping)
            return try body(&parser)
        }
    }

    var isAtEnd: Bool { position >= bytes.count }
    /// A zero at the end, which no rule of JSON accepts.
    var next: Unicode.Scalar { Unicode.Scalar(isAtEnd ? 0 : bytes[position]) }

    func error(_ problem: String) -> JSON.SyntaxError {
        let line = 1 + bytes.prefix(position).count { $0 == 10 }
        return JSON.SyntaxError(line: line, problem: isAtEnd ? "the document ends too soon" : problem)
    }

    mutating func skipSpace() {
        while next == " " || next == "\n" || next == "\r" || next == "\t" { position += 1 }
    }

    mutating func value(depth: Int) throws(JSON.SyntaxError) -> JSON {
        skipSpace()
        if next == "\"" { return .string(try string()) }
        if next == "[" || next == "{" {
            guard depth < JSON.depthLimit else { throw error("values nest more than \(JSON.depthLimit) deep") }
            return next == "[" ? try array(depth: depth + 1) : try object(depth: depth + 1)
        }
        if next == "n", take(word: "null") { return .null }
        if next == "t", take(word: "true") { return .bool(true) }
        if next == "f", take(word: "false") { return .bool(false) }
        return try number()
    }

    private mutating func take(_ character: Unicode.Scalar) -> Bool {
        guard next == character else { return false }
        position += 1
        return true
    }

    private mutating func take(punctuation: Unicode.Scalar) -> Bool {
        skipSpace()
        return take(punctuation)
    }

    private mutating func take(word: String) -> Bool {
        guard bytes[position...].starts(with: word.utf8) else { return false }
        position += word.utf8.count
        return true
    }

    private mutating func takeDigits() -> Bool {
        let start = position
        while next >= "0", next <= "9" { position += 1 }
        return position > start
    }

    private func taken(since start: Int) -> UnsafeBufferPointer<UInt8> { .init(rebasing: bytes[start..<position]) }

    private mutating func array(depth: Int) throws(JSON.SyntaxError) -> JSON {
        position += 1
        var elements: [JSON] = []
        if take(punctuation: "]") { return .array(elements) }
        repeat {
            let element = try value(depth: depth)
            if isKeeping { elements.append(element) }
        } while take(punctuation: ",")
        guard take("]") else { throw error("expected a comma or a closing bracket") }
        return .array(elements)
    }

    private mutating func object(depth: Int) throws(JSON.SyntaxError) -> JSON {
        position += 1
        var members: [JSON.Member] = []
        if take(punctuation: "}") { return .object(members) }
        if isKeeping { members.reserveCapacity(4) }
        repeat {
            skipSpace()
            let key = try string()
            guard take(punctuation: ":") else { throw error("expected a colon after the key") }
            let value = try value(depth: depth)
            if isKeeping { members.append(JSON.Member(key, value)) }
        } while take(punctuation: ",")
        guard take("}") else { throw error("expected a comma or a closing brace") }
        return .object(members)
    }

    private mutating func number() throws(JSON.SyntaxError) -> JSON {
        let start = position
        _ = take("-")
        guard take("0") || takeDigits() else { throw error("expected a value") }
        if take("."), !takeDigits() { throw error("a number has no digits after its point") }
        if take("e") || take("E") {
            _ = take("+") || take("-")
            guard takeDigits() else { throw error("a number has no digits in its exponent") }
        }
        return .number(String(decoding: taken(since: start), as: UTF8.self))
    }

    private mutating func string() throws(JSON.SyntaxError) -> String {
        guard take("\"") else { throw error("expected a key in double quotes") }
        let (plain, isASCII) = takePlain()
        if isASCII, take("\"") { return isKeeping ? String(decoding: plain, as: UTF8.self) : "" }
        var text = Bytes(plain)
        while next != "\"" {
            guard take("\\") else { throw error("a string holds a line break or control character") }
            text += try escape().utf8
            text += takePlain().bytes
        }
        guard let string = String(utf8: text) else { throw error("a string is not UTF-8") }
        position += 1
        return string
    }

    /// The next bytes of a string that need no unescaping.
    private mutating func takePlain() -> (bytes: UnsafeBufferPointer<UInt8>, isASCII: Bool) {
        let start = position
        var bits: UInt32 = 0
        while case let next = next, next >= " ", next != "\"", next != "\\" {
            bits |= next.value
            position += 1
        }
        return (taken(since: start), bits < 0x80)
    }

    private mutating func escape() throws(JSON.SyntaxError) -> Unicode.Scalar {
        for (letter, meaning) in zip("\"\\/bfnrt".unicodeScalars, "\"\\/\u{8}\u{c}\n\r\t".unicodeScalars) {
            if take(letter) { return meaning }
        }
        guard take("u") else { throw error("a string holds an unknown escape") }
        var code = try codeUnit()
        if (0xd800..<0xdc00).contains(code), take(word: "\\u") {
            let low = try codeUnit()
            if (0xdc00..<0xe000).contains(low) { code = 0x10000 + (code - 0xd800) << 10 + (low - 0xdc00) }
        }
        guard let scalar = Unicode.Scalar(code) else { throw error("a string holds half of a surrogate pair") }
        return scalar
    }

    private mutating func codeUnit() throws(JSON.SyntaxError) -> Int {
        var code = 0
        for _ in 0..<4 {
            guard let digit = Character(next).hexDigitValue else { throw error("a \\u escape is malformed") }
            code = code << 4 | digit
            position += 1
        }
        return code
    }
}
