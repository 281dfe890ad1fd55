import Grants
import Membership
import SyncFormats
import VaultBasics

/// What a compaction has deleted from the store, or would.
package struct CompactionReport {
    package internal(set) var segments = 0
    /// The parts of earlier checkpoints.
    package internal(set) var parts = 0
    package internal(set) var largeValues = 0
    package internal(set) var bytes = 0
}

/// Deletes what a checkpoint has taken the place of.
struct Sweeper {
    struct Plan {
        /// The size of each large value that only doomed objects name, by its folder.
        fileprivate var blobs: [String: Int] = [:]
        fileprivate var objects: [String] = []
        var report = CompactionReport()
    }

    let local: LocalDevice
    let covers: [ID<Feed>: Head]
    /// The checkpoint's entry. Nil stands for one that would follow the whole chain.
    let before: Link?

    /// Reads all that is to go, since nothing else tells which pieces it names.
    func plan(keeping blobs: Set<String>, and parts: [Head] = []) throws -> Plan {
        var (plan, kept) = (Plan(), blobs)
        for feed in local.chain.feeds {
            let store = try SegmentStore(feed, for: local)
            let cover = covers[feed.id]?.number ?? 0
            // A feed that began beside the checkpoint is not its business.
            let isFinished =
                feed.end.map { $0.number <= cover } == true && isPast(local.chain.member(feed.device)?.admission)
            for head in try store.all() {
                let bytes = try store.folder.get(head, in: store.series)
                let records = (try? bytes.flatMap { try store.read($0, as: head) }.map(store.open))?.records ?? []
                guard head.number <= cover || isFinished else {
                    kept.formUnion(try Self.blobs(of: records).keys)
                    continue
                }
                try add("\(store.series)/\(head)", size: bytes?.count, naming: records, to: &plan)
                plan.report.segments += 1
            }
        }
        for (checkpoint, limit) in try oldCheckpoints() {
            let (folder, series) = (checkpoint.folder, checkpoint.series)
            for head in try folder.all(of: series, limit: 10 * Checkpoint.partLimit)
            where head.number <= limit && !parts.contains(head) {
                let bytes = try folder.get(head, in: series)
                let records = (try? bytes.map { try checkpoint.records(in: $0, as: head) }) ?? []
                try add("\(series)/\(head)", size: bytes?.count, naming: records, to: &plan)
                plan.report.parts += 1
            }
        }
        let live = Set(local.chain.grants.map(\.grant.id))
        for id in local.chain.links.filter(isPast).compactMap(\.change.grant?.id) where !live.contains(id) {
            let shelf = SnapshotShelf(of: id, in: try local.folder())
            plan.objects += try shelf.list().map { "\(shelf.series)/\($0)" }
        }
        plan.blobs = plan.blobs.filter { !kept.contains($0.key) }
        plan.report.largeValues = plan.blobs.count
        plan.report.bytes += plan.blobs.values.reduce(0, +)
        return plan
    }

    /// Pieces go first, so that after an interruption the objects that name them are still there to be read.
    func carryOut(_ plan: Plan) throws {
        let folder = try local.folder()
        for (series, size) in plan.blobs {
            for piece in try folder.all(of: series, limit: Record.pieceCount(inBlobOf: size)) {
                try folder.delete("\(series)/\(piece)")
            }
        }
        try plan.objects.forEach(folder.delete)
    }

    /// Each folder of checkpoints, with the highest number in it that this one replaces.
    private func oldCheckpoints() throws -> [(checkpoint: Checkpoint, limit: Int)] {
        let past = local.chain.links.filter { isPast($0) && $0 !== before }
        var found = try past.compactMap { link in
            try link.change.invitation.map {
                (try Checkpoint(forInvitation: $0.id, format: link.entry.format, for: local), Int.max)
            }
        }
        for member in local.chain.members {
            let own = past.filter { $0.entry.author == member.id }.compactMap(\.change.compaction?.index.number)
            // Another admin may be writing a checkpoint at this moment.
            let isFree =
                member.id == local.id
                || (!member.isIn || member.role < .admin) && past.contains { $0.change.targets.contains(member.id) }
            guard let limit = isFree ? .max : own.max().map({ $0 + Checkpoint.partLimit }) else { continue }
            found.append((try Checkpoint(by: member.id, for: local), limit))
        }
        return found
    }

    private func isPast(_ link: Link?) -> Bool { link.map { before?.reaches($0) ?? true } == true }

    private func add(_ name: String, size: Int?, naming records: [Record], to plan: inout Plan) throws {
        plan.objects.append(name)
        plan.report.bytes += size ?? 0
        plan.blobs.merge(try Self.blobs(of: records), uniquingKeysWith: max)
    }

    private static func blobs(of records: [Record]) throws -> [String: Int] {
        let large = try records.compactMap(\.version.content).compactMap { content in
            try content.blobSize.map { (try Record.series(ofBlobUnder: content.key), $0) }
        }
        return Dictionary(large, uniquingKeysWith: max)
    }
}
