package typealias Bytes = [UInt8]

extension Array where Element == UInt8 {
    package init(zeros count: Int) { self.init(repeating: 0, count: count) }

    /// Reads lower-case hexadecimal, the only spelling that `hex` writes.
    package init?(hex: String) {
        let digits = hex.utf8.compactMap { hexDigits.firstIndex(of: $0) }
        guard digits.count == hex.utf8.count, digits.count.isMultiple(of: 2) else { return nil }
        self = stride(from: 0, to: digits.count, by: 2).map { UInt8(digits[$0] << 4 | digits[$0 + 1]) }
    }
}

extension Collection where Element == UInt8 {
    package var hex: String {
        var text = Bytes()
        text.reserveCapacity(count * 2)
        for byte in self {
            text.append(hexDigits[Int(byte >> 4)])
            text.append(hexDigits[Int(byte & 15)])
        }
        return String(decoding: text, as: UTF8.self)
    }
}

extension Array where Element == UInt8 {
    /// Overwrites the bytes from `offset` on with `source`, at the speed of `memcpy`.
    package mutating func overwrite(at offset: Int, with source: ArraySlice<UInt8>) {
        precondition(offset >= 0 && offset + source.count <= count)
        withUnsafeMutableBytes { target in
            source.withUnsafeBytes { UnsafeMutableRawBufferPointer(rebasing: target[offset...]).copyMemory(from: $0) }
        }
    }
}

private let hexDigits = Bytes("0123456789abcdef".utf8)
