import Membership
import VaultBasics

/// The folder of one grant's snapshots.
package struct SnapshotShelf {
    package let series: String
    private let folder: RemoteFolder

    package init(of grant: ID<Device>, in folder: RemoteFolder) { (series, self.folder) = ("grants/\(grant)", folder) }

    /// Each writer may have left one.
    package func list() throws -> [Head] { try folder.all(of: series, limit: Chain.memberLimit) }
    package func delete(_ head: Head) throws { try folder.delete("\(series)/\(head)") }
    package func put(_ bytes: Bytes, number: Int) throws -> Head { try folder.put(bytes, number: number, in: series) }

    /// Nil if the object is gone or has not arrived whole. It fails with `damaged` if it is no signed snapshot.
    package func fetch(_ head: Head) throws -> Result<GrantSnapshot, VaultError>? {
        try folder.get(head, in: series).map { bytes in
            do { return .success(try GrantSnapshot(bytes)) } catch let error as VaultError where error.kind == .damaged
            {
                return .failure(error)
            }
        }
    }

    package var incomplete: VaultError {
        VaultError(
            .busy, "the store has no whole snapshot in \(folder.path(series))",
            remedy: "try again; if that fails, run `vaultctl sync` on a device that may write")
    }
}

/// Where a valid snapshot stands among the others. The greatest has seen the most.
package struct SnapshotRank: Comparable {
    /// How many cuts and checkpoints its author knew of. A cut lowers what counts as seen, so this comes first.
    package let settled: Int
    package let seen: Int
    private let time: Timestamp

    /// Nil unless it is for that grant, and a device that may write has signed it with its current key.
    ///
    /// It throws if such a device names an entry that `chain` lacks, since that may be a revocation.
    package init?(_ header: GrantSnapshot.Header, for grant: Link, in chain: Chain) throws {
        guard header.grant == grant.head, let author = chain.member(header.author), author.isIn, author.role >= .writer,
            author.device.signingKey == header.signingKey
        else { return nil }
        guard let epoch = chain[header.epoch] else {
            throw VaultError(
                .busy, "the store lacks the entry \(header.epoch), which a grant's snapshot names",
                remedy: "try again when the store has caught up")
        }
        settled = chain.links.count { $0.change.settlesFeeds && epoch.reaches($0) && !chain.isVoid($0) }
        seen = header.seen.reduce(0) { sum, seen in
            sum + (chain.feed(seen.key).map { min(seen.value, $0.end ?? seen.value).number } ?? 0)
        }
        time = header.time
    }

    package static func < (first: Self, second: Self) -> Bool {
        (first.settled, first.seen, first.time) < (second.settled, second.seen, second.time)
    }
}
