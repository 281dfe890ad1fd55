import Membership
import VaultBasics
import VaultCrypto

/// A signed, encrypted batch of one device's changes. Its header can be checked without the key of its epoch.
package struct Segment {
    package struct Header {
        package let format: Int
        package let feed: ID<Feed>
        package let previous: Head
        package let epoch: Head

        package init(format: Int, feed: ID<Feed>, previous: Head, epoch: Head) {
            (self.format, self.feed, self.previous, self.epoch) = (format, feed, previous, epoch)
        }

        fileprivate var encoded: Bytes {
            BinaryWriter.encode {
                $0.raw(Signed.Kind.segment.header(format: format) + feed.bytes)
                $0.i64(previous.number + 1)
                $0.raw(previous.digest.bytes)
                $0.head(epoch)
            }
        }
    }

    package struct Body {
        package let time: Timestamp
        /// The last segment that its writer had accepted from each other feed.
        package let seen: [(feed: ID<Feed>, head: Head)]
        package var records: [Record]

        package init(time: Timestamp, seen: [(feed: ID<Feed>, head: Head)], records: [Record]) {
            (self.time, self.seen, self.records) = (time, seen, records)
        }

        package func isSame(as other: Self) -> Bool {
            time == other.time && seen.elementsEqual(other.seen, by: ==) && records == other.records
        }

        package func encoded(under epoch: EpochKey, format: Int) throws -> Bytes {
            var writer = BinaryWriter()
            writer.time(time)
            writer.list(seen) {
                $0.raw($1.feed.bytes)
                $0.head($1.head)
            }
            try Record.encode(records, under: epoch, format: format, to: &writer)
            return format == 1 ? writer.bytes : Segment.padded(writer.bytes)
        }
    }

    package let header: Header
    package let signed: Signed
    private let sealedBody: Bytes

    package static func seal(_ body: Body, header: Header, under epoch: EpochKey, by signer: Signer) throws -> Bytes {
        let (start, plaintext) = (header.encoded, try body.encoded(under: epoch, format: header.format))
        return try Signed(.segment, start + key(of: epoch).seal(plaintext, context: start), by: signer).bytes
    }

    /// Adds zeros up to a size with three significant bits, so that the store learns little of what changed.
    package static func padded(_ bytes: Bytes) -> Bytes {
        let size = max(bytes.count, 1024)
        let step = 1 << (Int.bitWidth - size.leadingZeroBitCount - 3)
        return bytes + Bytes(zeros: (size + step - 1) / step * step - bytes.count)
    }

    /// Reads the header. The signature is the caller's to check.
    package init(_ bytes: Bytes) throws {
        signed = try Signed(.segment, reading: bytes)
        var reader = signed.reader
        let (feed, number): (ID<Feed>, Int) = try (reader.id(), reader.i64())
        guard number > 0 else { throw reader.malformed }
        header = try Header(
            format: signed.format, feed: feed, previous: Head(number: number - 1, digest: reader.digest()),
            epoch: reader.head())
        sealedBody = try reader.remainder()
    }

    package func open(with epoch: EpochKey) throws -> Body {
        guard let bytes = try Self.key(of: epoch).open(sealedBody, context: header.encoded) else {
            throw VaultError.damaged("a segment does not open")
        }
        return try Body(bytes, under: epoch, format: header.format)
    }

    private static func key(of epoch: EpochKey) throws -> Key<Sealing> {
        try epoch.value.derive(.syncSegments)
    }
}

extension Segment.Body {
    package init(_ bytes: Bytes, under epoch: EpochKey, format: Int) throws {
        self = try BinaryReader.decode(bytes, of: "a segment") { reader in
            let body = try Self(
                time: reader.time(), seen: reader.list(limit: Chain.feedLimit) { try ($0.id(), $0.head()) },
                records: Record.list(from: &reader, under: epoch, format: format))
            guard try format == 1 || reader.remainder().allSatisfy({ $0 == 0 }) else { throw reader.malformed }
            return body
        }
    }
}

/// How far one feed's segments have been accepted.
package struct Cursor: Equatable {
    package var head: Head
    /// When that segment was made, by its writer's clock.
    package var time: Timestamp
    /// False if the store may not have shown that segment yet, so that its absence is a wait and not a rollback.
    package var wasListed: Bool

    package init(head: Head = .none, time: Timestamp = Timestamp(seconds: 0), wasListed: Bool = true) {
        (self.head, self.time, self.wasListed) = (head, time, wasListed)
    }

    package func encode(to writer: inout BinaryWriter) {
        writer.head(head)
        writer.time(time)
    }
}
