import Membership
import VaultBasics

/// The first part of a checkpoint: where each feed stood, and the hashes of the other parts.
package struct CheckpointIndex {
    package static let partLimit = 100_000

    package let cursors: [ID<Feed>: Cursor]
    package let parts: [Digest]

    package init(cursors: [ID<Feed>: Cursor], parts: [Digest]) { (self.cursors, self.parts) = (cursors, parts) }

    package var encoded: Bytes {
        BinaryWriter.encode { writer in
            writer.list(cursors) {
                $0.raw($1.key.bytes)
                $1.value.encode(to: &$0)
            }
            writer.list(parts) { $0.raw($1.bytes) }
        }
    }

    package init(_ bytes: Bytes) throws {
        self = try BinaryReader.decode(bytes, of: "the checkpoint") { reader in
            let cursors = try reader.list(limit: Chain.feedLimit) {
                try ($0.id() as ID<Feed>, Cursor(head: $0.head(), time: $0.time(), wasListed: false))
            }
            return try Self(
                cursors: Dictionary(cursors) { $1 }, parts: reader.list(limit: Self.partLimit) { try $0.digest() }
            )
        }
    }
}
