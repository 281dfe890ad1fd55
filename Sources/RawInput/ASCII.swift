import VaultBasics

// These are inlinable because the readers in other modules call them for every byte.
extension UInt8 {
    @inlinable package static var tab: UInt8 { 9 }
    @inlinable package static var doubleQuote: UInt8 { UInt8(ascii: "\"") }
    @inlinable package static var singleQuote: UInt8 { UInt8(ascii: "'") }
    @inlinable package static var backquote: UInt8 { UInt8(ascii: "`") }
    @inlinable package static var backslash: UInt8 { UInt8(ascii: "\\") }
    @inlinable package static var hash: UInt8 { UInt8(ascii: "#") }
    @inlinable package static var dollar: UInt8 { UInt8(ascii: "$") }
    @inlinable package static var colon: UInt8 { UInt8(ascii: ":") }
    @inlinable package static var equals: UInt8 { UInt8(ascii: "=") }
    @inlinable package static var dot: UInt8 { UInt8(ascii: ".") }
    @inlinable package static var hyphen: UInt8 { UInt8(ascii: "-") }
    @inlinable package static var underscore: UInt8 { UInt8(ascii: "_") }

    @inlinable package var isDigit: Bool { self >= 0x30 && self <= 0x39 }
    @inlinable package var isLetter: Bool { self | 0x20 >= 0x61 && self | 0x20 <= 0x7a }
    @inlinable package var isAlphanumeric: Bool { isLetter || isDigit }
    @inlinable package var isWhitespace: Bool {
        self == .space || self == .tab || self == .lineFeed || self == .carriageReturn
    }
}

extension Collection where Element == UInt8 {
    /// The bytes decoded as UTF-8, with U+FFFD for any that are invalid.
    @inlinable package var string: String { String(decoding: self, as: UTF8.self) }
}

extension BidirectionalCollection where Element == UInt8 {
    @inlinable package var trimmed: SubSequence {
        let rest = drop(while: \.isWhitespace)
        return rest[..<(rest.lastIndex { !$0.isWhitespace }.map(rest.index(after:)) ?? rest.startIndex)]
    }

    /// The lines, each without its LF or CRLF.
    @inlinable package var lines: [SubSequence] {
        split(separator: .lineFeed, omittingEmptySubsequences: false).map {
            $0.last == .carriageReturn ? $0.dropLast() : $0
        }
    }

    /// Whether `text`, which is short, occurs in these bytes.
    @inlinable package func holds(_ text: String) -> Bool {
        let first = text.utf8.first
        return indices.contains { self[$0] == first && self[$0...].starts(with: text.utf8) }
    }
}

extension String {
    /// The bytes between each `separator` and the next, empty parts included. The standard library's way to split at
    /// several characters would link in regular expressions, which slows the start of every command.
    package func parts(between separator: String) -> [Bytes] {
        var parts: [Bytes] = [[]]
        for byte in utf8 {
            parts[parts.count - 1].append(byte)
            guard parts[parts.count - 1].reversed().starts(with: separator.utf8.reversed()) else { continue }
            parts[parts.count - 1].removeLast(separator.utf8.count)
            parts.append([])
        }
        return parts
    }

    /// The same as `utf8.contains(where:)`, but several times as fast.
    @inlinable package func hasByte(where matches: (UInt8) -> Bool) -> Bool {
        var text = self
        return text.withUTF8 { unsafe $0.contains(where: matches) }
    }
}
