import VaultBasics
import VaultCrypto

/// The BLAKE2b-256 hash of an object.
package struct Digest: Hashable, Sendable, CustomStringConvertible {
    package static let size = 32
    package static let zero = Self(bytes: Bytes(zeros: size))

    package let bytes: Bytes
    package var description: String { bytes.hex }

    fileprivate init(bytes: Bytes) { self.bytes = bytes }
    package init(finishing hash: StreamHash) { bytes = hash.finish() }

    package init(of content: ArraySlice<UInt8>) {
        let hash = StreamHash()
        hash.write(content)
        self.init(finishing: hash)
    }
}

/// The number and hash of an entry, segment or piece. Its description is the last part of the object's name.
package struct Head: Hashable, Comparable, Sendable, CustomStringConvertible {
    /// Stands for the predecessor of object 1.
    package static let none = Self(number: 0, digest: .zero)
    private static let digits = 12
    fileprivate static let numbers = 0..<1_000_000_000_000

    package let number: Int
    package let digest: Digest

    package init(number: Int, digest: Digest) { (self.number, self.digest) = (number, digest) }
    package init(number: Int, of content: Bytes) { self.init(number: number, digest: Digest(of: content[...])) }

    /// Returns nil for a name that `description` would not write.
    package init?(name: String) {
        guard let number = Int(name.prefix(Self.digits)), number > 0,
            let bytes = Bytes(hex: String(name.dropFirst(Self.digits + 1))), bytes.count == Digest.size
        else { return nil }
        self.init(number: number, digest: Digest(bytes: bytes))
        guard description == name else { return nil }
    }

    /// The order of their names.
    package static func < (first: Self, second: Self) -> Bool {
        first.number != second.number
            ? first.number < second.number : first.digest.bytes.lexicographicallyPrecedes(second.digest.bytes)
    }

    /// The padded number, which sorts just before every name that has it.
    package var stem: String { number.padded(to: Self.digits) }
    package var description: String { "\(stem)-\(digest)" }
}

extension BinaryWriter {
    package mutating func head(_ head: Head) {
        i64(head.number)
        raw(head.digest.bytes)
    }

    /// Writes a segment for each feed, in order of feed.
    package mutating func heads(_ heads: [ID<Feed>: Head]) {
        list(heads.sorted { $0.key.bytes.lexicographicallyPrecedes($1.key.bytes) }) {
            $0.raw($1.key.bytes)
            $0.head($1.value)
        }
    }

    mutating func cut(_ cut: Cut) {
        raw(cut.device.bytes)
        heads(cut.ends)
    }
}

extension BinaryReader {
    package mutating func digest() throws -> Digest { Digest(bytes: try raw(Digest.size)) }

    package mutating func head() throws -> Head {
        let head = try Head(number: i64(), digest: digest())
        guard Head.numbers.contains(head.number), (head.number == 0) == (head.digest == .zero) else { throw malformed }
        return head
    }
}
