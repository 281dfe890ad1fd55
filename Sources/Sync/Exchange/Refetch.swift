import Membership
import SyncFormats
import VaultBasics
import VaultCore
import VaultItems
import VaultModel

/// Fetches again the versions that `repair` found lost, from the checkpoints and the segments that this device had accepted or sent.
struct Refetch {
    let local: LocalDevice

    /// Returns the numbers of each item's versions that are back. What the store no longer has is not asked for again.
    @discardableResult func run() throws -> [ItemName: [Int]] {
        let wanted = try local.replica.itemsToRecover()
        guard !wanted.isEmpty else { return [:] }
        try local.replica.check(.sync)
        var found: [ItemName: [Record]] = [:]
        let take = { (records: [Record]) in
            for record in records where wanted.contains(record.version.name) {
                found[record.version.name, default: []].append(record)
            }
        }
        for feed in local.chain.feeds {
            let (store, last) = (try SegmentStore(feed, for: local), local.cursor(of: feed.id).head)
            // A store that is not mounted, or has not caught up, lacks even the newest.
            guard try store.walk(backFrom: last, above: local.chain.lastDeleted(of: feed.id), { take($0.records) })
            else {
                throw store.incomplete(last)
            }
        }
        for link in local.chain.latestCompactions {
            guard let index = link.change.compaction?.index else { continue }
            let checkpoint = try Checkpoint(by: link.entry.author, for: local)
            do { for part in try checkpoint.index(index).parts { take(try checkpoint.records(in: part)) } } catch let
                error
                as VaultError where error.kind == .busy || error.kind == .damaged
            {
                throw PartialFailure(error)
            }
        }
        let versions = try Dictionary(uniqueKeysWithValues: found.map { ($0.key, try withBlobs($0.value, of: $0.key)) })
        return try local.replica.update(needing: .sync) { try $0.recover(versions) }
    }

    /// Downloads the large values that are needed, and returns the versions. If the store lacks one, it returns none.
    private func withBlobs(_ records: [Record], of name: ItemName) throws -> [SharedVersion] {
        var versions = records.map(\.version)
        let needed = try local.replica.recoverable(versions, of: name)
        for record in records where needed.contains(record.version.id) {
            do { try Intake.download(record, for: local) } catch is PartialFailure {
                // An earlier version must not take its number, so this item waits for a backup.
                versions = []
            }
        }
        return versions
    }
}
