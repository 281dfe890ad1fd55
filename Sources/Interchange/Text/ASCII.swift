import VaultBasics

extension UInt8 {
    static let tab: UInt8 = 9
    package static let doubleQuote = UInt8(ascii: "\"")
    package static let singleQuote = UInt8(ascii: "'")
    package static let backquote = UInt8(ascii: "`")
    package static let backslash = UInt8(ascii: "\\")
    static let hash = UInt8(ascii: "#")
    package static let dollar = UInt8(ascii: "$")
    static let colon = UInt8(ascii: ":")
    package static let equals = UInt8(ascii: "=")
    static let hyphen = UInt8(ascii: "-")
    static let underscore = UInt8(ascii: "_")

    var isDigit: Bool { self >= 0x30 && self <= 0x39 }
    var isLetter: Bool { self | 0x20 >= 0x61 && self | 0x20 <= 0x7a }
    package var isAlphanumeric: Bool { isLetter || isDigit }
    package var isWhitespace: Bool { self == .space || self == .tab || self == .lineFeed || self == .carriageReturn }
}

extension Collection where Element == UInt8 {
    /// The bytes decoded as UTF-8, with U+FFFD for any that are invalid.
    package var string: String { String(decoding: self, as: UTF8.self) }
}

extension BidirectionalCollection where Element == UInt8 {
    var trimmed: SubSequence {
        let rest = drop(while: \.isWhitespace)
        return rest[..<(rest.lastIndex { !$0.isWhitespace }.map(rest.index(after:)) ?? rest.startIndex)]
    }

    /// The lines, each without its LF or CRLF.
    var lines: [SubSequence] {
        split(separator: .lineFeed, omittingEmptySubsequences: false).map {
            $0.last == .carriageReturn ? $0.dropLast() : $0
        }
    }

    /// Whether `text`, which is short, occurs in these bytes.
    func holds(_ text: String) -> Bool {
        let first = text.utf8.first
        return indices.contains { self[$0] == first && self[$0...].starts(with: text.utf8) }
    }
}
