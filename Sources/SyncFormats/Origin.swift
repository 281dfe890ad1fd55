import Membership
import VaultBasics

/// Where a version came from. Each device keeps one for every version that it has sent or received.
package struct Origin: Equatable {
    /// The segment that brought it, whose feed names its author.
    package var feed: ID<Feed>
    package var number: Int
    /// The tag of the first epoch that its value was sent under, or 0 if that is unknown.
    package var epoch: Int
    /// The tag of the checkpoint's entry that it came by, or 0.
    package var checkpoint = 0

    package static let unknown = Self(feed: ID(Bytes(zeros: 16))!, number: 0, epoch: 0)

    package var encoded: Bytes {
        BinaryWriter.encode { writer in
            writer.raw(feed.bytes)
            for field in [number, epoch, checkpoint] { writer.i64(field) }
        }
    }
}

extension Origin {
    package init?(_ bytes: Bytes) {
        let origin = try? BinaryReader.decode(bytes, of: "an origin") {
            try Origin(feed: $0.id(), number: $0.i64(), epoch: $0.i64(), checkpoint: $0.i64())
        }
        guard let origin else { return nil }
        self = origin
    }
}

extension Origin {
    /// Gives `records` the origin of the segment that holds them. A copy keeps the epoch of its original.
    package static func mark(_ records: inout [Record], sentIn header: Segment.Header, chain: Chain) {
        let epoch = chain[header.epoch]
        // No writer can claim that a value was first sent any later than it sent it.
        lazy var earlier = Set(chain.links.filter { epoch?.reaches($0) == true }.map(\.tag))
        for index in records.indices {
            let claimed = records[index].version.origin.map { Self($0)?.epoch ?? 0 }
            // Format 1 cannot tell a copy from a new value.
            let first = header.format == 1 ? 0 : claimed.map { earlier.contains($0) ? $0 : 0 } ?? epoch?.tag ?? 0
            records[index].version.origin =
                Self(feed: header.feed, number: header.previous.number + 1, epoch: first).encoded
        }
    }

    package static func mark(_ records: inout [Record], loadedFrom checkpoint: Link) {
        for index in records.indices {
            var origin = records[index].version.origin.flatMap(Self.init) ?? .unknown
            origin.checkpoint = checkpoint.tag
            records[index].version.origin = origin.encoded
        }
    }
}

extension Link {
    /// The first 8 bytes of its hash, which stand for it in an origin.
    package var tag: Int { head.digest.bytes.prefix(8).reduce(0) { $0 &<< 8 | Int($1) } }
}
