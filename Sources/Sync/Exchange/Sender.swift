import Membership
import SyncFormats
import VaultBasics
import VaultItems
import VaultModel

/// Turns the queue into segments. An item that cannot be sent stays queued, and holds up no other.
final class Sender {
    private typealias Row = (queued: QueuedVersion, outgoing: Outgoing?)

    /// Seconds after which a device that has nothing to send sends an empty segment, to show that it is in use.
    static let heartbeat = 6 * 3600

    private let local: LocalDevice
    private let outbox: Outbox
    private var hasSent = false
    private var isResending: Bool { local.report.isResending }
    /// The items whose current value could not be sent, with the reason.
    private var failures: [ItemName: VaultError] = [:]
    private var skipped: Set<QueuedVersion> = []

    init(local: LocalDevice) { (self.local, outbox) = (local, Outbox(local: local)) }

    /// Sends all that is queued, if policy still allows it to be written. With `announcing` it sends at least one segment.
    func run(announcing: Bool) throws {
        guard local.feed != nil else {
            guard try local.replica.queuedCount() > 0 else { return }
            throw PartialFailure(try outbox.addingUnsentCount(to: .onlyReads))
        }
        // Readers write no merge, and may need this one to get the keys of epochs that began beside each other.
        _ = try EntryWriter(local: local).currentEpoch()
        hasSent = try outbox.flush()
        try mend()
        while true {
            var batch = Record.BatchSize()
            var rows = try local.replica.front(skipping: skipped) { batch.isFull(with: $0.version) }
            guard !rows.isEmpty else { break }
            try outbox.checkWritePolicy()
            let large = Set(rows.filter { $0.outgoing?.blob != nil }.map(\.queued.name))
            if !large.isEmpty {
                // Small items go first, since the pieces of large ones may take all the room that the store has.
                let isSmall = { (row: Row) in !row.queued.isRemoval && !large.contains(row.queued.name) }
                try send(rows.filter(isSmall))
                rows.removeAll(where: isSmall)
            }
            try send(rows)
        }
        guard !hasSent, let feed = local.feed?.id else { return }
        if announcing || abs(local.now - local.cursor(of: feed).time) >= Self.heartbeat {
            try outbox.send([], unqueuing: [])
        }
    }

    /// Puts the pieces of what this device sent beside a checkpoint again, as its author may have deleted them.
    private func mend() throws {
        let new = try CheckpointLoader.Mark.mended.filter(
            local.compactionsSinceJoining, isSet: false, in: local.replica)
        guard !new.isEmpty else { return }
        for feed in local.member?.feeds ?? [] {
            let (last, floor) = (local.cursor(of: feed.id).head, local.chain.covered[feed.id]?.number ?? 0)
            try SegmentStore(feed, for: local).walk(backFrom: last, above: floor) { body in
                for version in body.records.filter({ !$0.pieces.isEmpty }).map(\.version) {
                    do {
                        _ = try local.replica.value(of: version.id, in: version.name).map(upload)
                    } catch is PartialFailure {}
                }
            }
        }
        try local.replica.update { try CheckpointLoader.Mark.mended.set(for: new, in: $0) }
    }

    private func send(_ rows: [Row]) throws {
        var ready: [(queued: QueuedVersion, record: Record?, omission: VaultError?)] = []
        for (queued, outgoing) in rows where try failures[queued.name] == nil && !awaitsMove(queued) {
            do { ready.append((queued, try outgoing.map(upload), nil)) } catch let failure as PartialFailure {
                guard let version = outgoing?.version,
                    try local.replica.status(of: version.id, in: version.name).isReplaced
                else {
                    failures[queued.name] = failure.error
                    local.report.partialFailures.append(failure.error.about("\(queued.name.quoted) stays queued"))
                    continue
                }
                // Its successor needs it as a link in the item's graph, but does not need its value.
                ready.append((queued, Record(withoutValue: version), failure.error))
            }
        }
        ready.removeAll { failures[$0.queued.name] != nil }
        skipped.formUnion(Set(rows.map(\.queued)).subtracting(ready.map(\.queued)))
        guard !ready.isEmpty else { return }
        for case (let queued, _, let omission?) in ready {
            local.replica.environment.warn(
                "other devices will lack an earlier version of \(queued.name.quoted), as \(omission.problem)")
        }
        try outbox.send(ready.compactMap(\.record), unqueuing: ready.map(\.queued))
        hasSent = true
    }

    private func upload(_ outgoing: Outgoing) throws -> Record {
        do {
            if let damage = outgoing.damage { throw PartialFailure(damage) }
            // The store may have damaged the pieces of a version that is sent again.
            return try BlobTransfer.send(
                outgoing, to: local.folder(), progress: local.replica.environment.progress, distrusting: isResending)
        } catch let failure as PartialFailure where failure.error.kind == .damaged {
            throw PartialFailure(failure.error.advising("store it again with `vaultctl put`, or remove it"))
        }
    }

    /// If the removal of a move went without its value, the other devices would lose the item. So it waits too.
    private func awaitsMove(_ queued: QueuedVersion) throws -> Bool {
        guard queued.isRemoval,
            let (name, failure) = try failures.first(where: { try local.replica.mayBeMove(queued, to: $0.key) })
        else { return false }
        local.report.partialFailures.append(
            VaultError(
                failure.kind, "the removal of \(queued.name.quoted) stays queued until \(name.quoted) is sent",
                remedy: failure.remedy))
        return true
    }
}
