internal import CVaultSodium
internal import Glibc

@usableFromInline package typealias Bytes = [UInt8]

extension Array where Element == UInt8 {
    package init(zeros count: Int) { self.init(repeating: 0, count: count) }

    /// The same as `==`, which compares one byte at a time, for when there are thousands.
    package func isIdentical(to other: Bytes?) -> Bool {
        other.map { count == $0.count && memcmp(self, $0, count) == 0 } ?? false
    }

    /// Whether `piece` occurs in these bytes.
    package func holds(_ piece: Bytes) -> Bool {
        count >= piece.count
            && withUnsafeBytes { text in
                (0...count - piece.count).contains {
                    piece.isEmpty || text[$0] == piece[0] && memcmp(text.baseAddress! + $0, piece, piece.count) == 0
                }
            }
    }

    /// Reads lower-case hexadecimal, the only spelling that `hex` writes.
    package init?(hex: String) {
        self.init(zeros: hex.utf8.count / 2)
        let size = count
        guard sodium_hex2bin(&self, size, hex, hex.utf8.count, nil, nil, nil) == 0,
            hex.allBytes({ $0 & 0x20 != 0 })  // Of the digits that libsodium accepts, only A to F lack this bit.
        else { return nil }
    }

    /// The bytes in lower-case hexadecimal, in a time that does not depend on their values.
    @usableFromInline package var hex: String {
        String(unsafeUninitializedCapacity: 2 * count + 1) { text in
            text.withMemoryRebound(to: CChar.self) { _ = sodium_bin2hex($0.baseAddress!, $0.count, self, count) }
            return 2 * count
        }
    }

    /// Overwrites the bytes from `offset` on with `source`, at the speed of `memcpy`.
    package mutating func overwrite(at offset: Int, with source: ArraySlice<UInt8>) {
        precondition(offset >= 0 && offset + source.count <= count)
        withUnsafeMutableBytes { target in
            source.withUnsafeBytes { UnsafeMutableRawBufferPointer(rebasing: target[offset...]).copyMemory(from: $0) }
        }
    }
}

extension Collection<UInt8> {
    @inlinable package var hex: String { Bytes(self).hex }
}
