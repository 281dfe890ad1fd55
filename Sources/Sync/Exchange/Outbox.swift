import Membership
import SyncFormats
import VaultBasics
import VaultCore
import VaultItems

/// Seals this device's next segment, and keeps it in the account until the store has it.
struct Outbox {
    private static let segmentKey = "outgoing"

    /// A segment that was sealed, and is not known to have been put.
    private struct Pending {
        let head: Head
        let recordCount: Int
        let segment: Segment
    }

    let local: LocalDevice

    /// How many versions and removals have yet to reach the store.
    static func unsentCount(in replica: Replica) throws -> Int {
        try replica.queuedCount() + (pending(in: replica)?.recordCount ?? 0)
    }

    func checkWritePolicy() throws {
        do { try local.replica.check(.write) } catch let error as VaultError where error.kind == .denied {
            throw PartialFailure(try addingUnsentCount(to: error))
        }
    }

    func addingUnsentCount(to denial: VaultError) throws -> VaultError {
        let count = try Self.unsentCount(in: local.replica)
        return count == 0 ? denial : denial.about("\(count.counting("change")) \(count == 1 ? "stays" : "stay") queued")
    }

    /// Whether `head` is the pending segment, or one that this device has sealed more than once.
    func hasSealed(_ head: Head) throws -> Bool { try pending()?.head == head || sealings()[head] != nil }

    /// Remembers that another device has accepted `head`, which proves that its put arrived.
    ///
    /// - Returns: False if this device has no record of sealing it.
    func noteAccepted(_ head: Head) throws -> Bool {
        guard try hasSealed(head) else { return false }
        let known = try sealings()
        if known[head] != true { try local.replica.update { try store(known.merging([head: true]) { $1 }, in: $0) } }
        return true
    }

    /// Seals `records` as the next segment, takes `queued` off the queue in the same transaction, and puts it.
    func send(_ records: [Record], unqueuing queued: [QueuedVersion]) throws {
        // The chain is read after the records were made, so a revocation that it misses is later than all of them.
        let epoch = try currentEpoch()
        let heads = local.chain.feeds.map { ($0.id, local.cursor(of: $0.id).head) }
        let seen = Array(heads.filter { $0 != local.feed?.id && $1 != .none }.suffix(Chain.feedLimit))
        let body = Segment.Body(time: local.now, seen: seen, records: records)
        try put(
            seal(body, under: epoch) { header, update in
                try update.unqueue(queued)
                var marked = records
                Origin.mark(&marked, sentIn: header, chain: local.chain)
                for record in marked { try update.setOrigin(of: record.version) }
            })
    }

    /// Delivers the segment that an earlier sync left, if any. Returns whether it put one of the latest epoch.
    ///
    /// If the membership has changed since, and the store never got the segment, its body is sealed again under the
    /// latest epoch. An earlier sealing that did arrive always wins, so that the feed does not fork.
    func flush() throws -> Bool {
        guard try pending() != nil else { return false }
        let current = try currentEpoch()
        try reclaim()
        guard let pending = try pending() else { return false }
        let header = pending.segment.header
        let isExposed =
            local.chain.format == 1
            ? local.chain.hasExclusion(after: header.epoch.number) : header.epoch != current.head
        let known = try sealings().merging([pending.head: false]) { old, _ in old }
        let candidates = known.filter { $0.key.number == pending.head.number }

        if isExposed || candidates.count > 1 {
            if let accepted = candidates.first(where: \.value)?.key {
                try confirm(pending, as: Cursor(head: accepted, time: local.now, wasListed: false))
                return false
            }
            for head in candidates.keys {
                guard let bytes = try local.folder().get(head, in: SegmentStore.series(of: header.feed)) else {
                    continue
                }
                // The store learns nothing from its own bytes, and a put that was interrupted may not have made them durable.
                try put(Pending(head: head, recordCount: pending.recordCount, segment: Segment(bytes)))
                return false
            }
        }
        guard isExposed else {
            try put(pending)
            return header.epoch == current.head
        }
        try put(seal(open(pending), under: current, replacing: known))
        return true
    }

    /// Queues the versions of the pending segment again if it can no longer be the next of an open feed.
    func reclaim() throws {
        guard let pending = try pending(), case let header = pending.segment.header,
            header.feed != local.feed?.id || header.previous.number < local.cursor(of: header.feed).head.number
        else { return }
        let items = Dictionary(grouping: try open(pending).records.map(\.version), by: \.name)
        try local.replica.update { update in
            for (name, versions) in items { try update.offer(versions.map(\.id), in: name) }
            try update.set(Self.segmentKey, to: nil)
        }
    }

    private func currentEpoch() throws -> Link {
        try ChainUpdater(local: local).pull()
        if local.feed != nil, case let epoch = try EntryWriter(local: local).currentEpoch(), local.feed != nil {
            return epoch
        }
        throw PartialFailure(try addingUnsentCount(to: .onlyReads))
    }

    /// Seals `body`, and stores it as the pending segment in one transaction with `more`.
    private func seal(
        _ body: Segment.Body, under epoch: Link, replacing earlier: [Head: Bool] = [:],
        more: (Segment.Header, ReplicaUpdate) throws -> Void = { _, _ in }
    ) throws -> Pending {
        guard let feed = local.feed?.id else { throw VaultError.onlyReads }
        let last = local.cursor(of: feed).head
        let header = Segment.Header(format: local.chain.format, feed: feed, previous: last, epoch: epoch.head)
        let bytes = try Segment.seal(body, header: header, under: local.key(of: epoch), by: local.current.keys.signer)
        let head = Head(number: last.number + 1, of: bytes)
        try local.replica.update(needing: .sync) { update in
            try more(header, update)
            try update.set(Self.segmentKey, to: BinaryWriter.encode { $0.u32(body.records.count) } + bytes)
            if !earlier.isEmpty { try store(earlier.merging([head: false]) { $1 }, in: update) }
        }
        return Pending(head: head, recordCount: body.records.count, segment: try Segment(bytes))
    }

    private func open(_ pending: Pending) throws -> Segment.Body {
        guard let epoch = local.chain[pending.segment.header.epoch] else {
            throw VaultError.damaged("the account's remote is malformed")
        }
        return try pending.segment.open(with: local.key(of: epoch))
    }

    private func put(_ pending: Pending) throws {
        if pending.recordCount > 0 { try checkWritePolicy() }
        let series = SegmentStore.series(of: pending.segment.header.feed)
        try local.folder().put(pending.segment.signed.bytes, number: pending.head.number, in: series)
        try confirm(pending, as: Cursor(head: pending.head, time: local.now))
    }

    private func confirm(_ pending: Pending, as cursor: Cursor) throws {
        try local.advance([pending.segment.header.feed: cursor]) { try $0.set(Self.segmentKey, to: nil) }
        local.report.sent += pending.recordCount
    }

    private func pending() throws -> Pending? { try Self.pending(in: local.replica) }

    private static func pending(in replica: Replica) throws -> Pending? {
        guard let stored = try replica.state(segmentKey) else { return nil }
        var reader = BinaryReader(stored[...], of: "the account's remote")
        let (count, segment) = try (reader.u32(), Segment(reader.remainder()))
        let head = Head(number: segment.header.previous.number + 1, of: segment.signed.bytes)
        return Pending(head: head, recordCount: count, segment: segment)
    }

    private var sealingsKey: String {
        local.feed.flatMap { $0.id == local.id.firstFeed ? nil : "sealings/\($0.id)" } ?? "sealings"
    }

    /// The sealings of the last and the pending segment that are on record, and whether another device accepted each.
    private func sealings() throws -> [Head: Bool] {
        guard let feed = local.feed?.id, let stored = try local.replica.state(sealingsKey) else { return [:] }
        let all = try BinaryReader.decode(stored, of: "the account's remote") {
            try $0.list(limit: EntryGraph.countLimit) { try ($0.head(), $0.flag()) }
        }
        return Dictionary(all.filter { $0.0.number >= local.cursor(of: feed).head.number }) { $1 }
    }

    private func store(_ sealings: [Head: Bool], in update: ReplicaUpdate) throws {
        var writer = BinaryWriter()
        writer.list(sealings) {
            $0.head($1.key)
            $0.flag($1.value)
        }
        try update.set(sealingsKey, to: writer.bytes)
    }
}

extension VaultError {
    static let onlyReads = Self(
        .denied, "this device is a reader", remedy: "have an admin run `vaultctl device role DEVICE writer`",
        reason: "role")
}
