extension UInt8 {
    @inlinable package static var lineFeed: UInt8 { 10 }
    @inlinable package static var carriageReturn: UInt8 { 13 }
    @inlinable package static var space: UInt8 { UInt8(ascii: " ") }
    @inlinable package static var slash: UInt8 { UInt8(ascii: "/") }
}

// Neither of these copies the bytes, so both may be used on a secret.
extension Collection<UInt8> {
    /// The bytes after UTF-8's byte-order mark, which some editors put first.
    @inlinable package var withoutByteOrderMark: SubSequence { dropFirst(starts(with: [0xef, 0xbb, 0xbf]) ? 3 : 0) }
}

extension BidirectionalCollection<UInt8> {
    /// The bytes without what an editor puts around them: a byte-order mark, and one final LF or CRLF.
    @inlinable package var asTyped: SubSequence { withoutByteOrderMark.withoutFinalLineEnding }

    @inlinable package var withoutFinalLineEnding: SubSequence {
        dropLast(last != .lineFeed ? 0 : dropLast().last == .carriageReturn ? 2 : 1)
    }
}
