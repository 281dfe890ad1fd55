import Membership
import SyncFormats
import VaultBasics
import VaultItems

/// Accepts other devices' segments, each only after the segments that its writer had accepted.
final class Receiver {
    private typealias Seen = (feed: ID<Feed>, head: Head)

    private let local: LocalDevice
    private let intake: Intake
    /// Why the rest of a feed could not be accepted.
    private var stalled: [ID<Feed>: VaultError] = [:]
    private var checkpointFailure: VaultError?
    /// False if another device knows of membership changes that this one does not, which may be revocations.
    private(set) var isChainComplete = true
    /// How many entries the chain had when it was last acted on.
    private(set) var entryCount = 0
    private var hasMore = false

    var partialFailures: [VaultError] {
        [checkpointFailure].compactMap(\.self) + local.chain.feeds.compactMap { stalled[$0.id] }
    }
    /// Whether the store has lost this device's last segment.
    var lacksOwnSegment: Bool { local.feed.map { stalled[$0.id] != nil } == true }

    init(local: LocalDevice) { (self.local, intake) = (local, Intake(local: local)) }

    /// Why some of what `device` has sent could not be accepted.
    func failure(of device: ID<Device>) -> VaultError? {
        local.chain.member(device)?.feeds.lazy.compactMap { self.stalled[$0.id] }.first ?? checkpointFailure
    }

    func run() throws {
        defer { intake.rollBack() }
        // A second round finds whatever was put between one listing and the next.
        var isFirst = true
        while true {
            let (cursors, entries) = (local.cursors, local.chain.links.count)
            try round()
            // What is missing may have been compacted since the chain was read.
            if !partialFailures.isEmpty, local.chain.format > 1 { try ChainUpdater(local: local).pull() }
            let hasMoved = local.cursors != cursors || local.chain.links.count > entries
            guard hasMore || !partialFailures.isEmpty, hasMoved || isFirst else { break }
            isFirst = false
        }
        if partialFailures.isEmpty { try local.replica.discardDownloads() }
    }

    private func round() throws {
        var feeds: [SegmentFeed]
        // The chain is read after the listings, so any revocation that is older than a listed segment is known.
        repeat {
            feeds = try listFeeds()
        } while try (!feeds.isEmpty || local.chain.format > 1) && ChainUpdater(local: local).pull()
        entryCount = local.chain.links.count
        let planned = feeds
        var needs: [ID<Feed>: [Seen]] = [:]
        var isMoving = true
        while isMoving {
            let before = local.cursors
            feeds = try feeds.filter { feed in
                guard try needs[feed.id]?.allSatisfy(isAccepted) != false else { return true }
                needs[feed.id] = try recordingFailure(feed) { try acceptSegments(feed) } ?? nil
                return needs[feed.id] != nil
            }
            isMoving = local.cursors != before
        }
        try intake.commit()
        if !CheckpointLoader(local: local).isBehind { checkpointFailure = nil }
        for feed in feeds {
            guard let need = try needs[feed.id]?.first(where: { try !isAccepted($0) }),
                let earlier = local.chain.feed(need.feed)?.device
            else { continue }
            stalled[feed.id] = VaultError(
                .busy,
                "changes from \(local.describe(feed.feed.device)) wait for earlier ones from \(local.describe(earlier))",
                remedy: "sync again when the store has caught up; if it never does, \(Remedy.restock)")
        }
        // A stalled feed's newest segment may name an epoch that this device lacks.
        for feed in planned where stalled[feed.id] != nil && feed.feed.end == nil {
            if let epoch = try? feed.store.newest()?.segment.header.epoch, local.chain[epoch] == nil {
                isChainComplete = false
            }
        }
    }

    /// Loads any checkpoint that is due, and returns the feeds that have something new.
    private func listFeeds() throws -> [SegmentFeed] {
        try Relocation(local: local).check()
        try Outbox(local: local).reclaim()
        checkpointFailure = try CheckpointLoader(local: local).run {
            // A checkpoint may vouch for refused versions, so these are marked first.
            for feed in local.chain.feeds
            where feed.end.map({ $0.number < local.cursor(of: feed.id).head.number }) == true {
                do { try rewind(SegmentFeed(feed, for: local)) } catch is PartialFailure {}
            }
        }
        (stalled, isChainComplete, hasMore) = ([:], true, false)
        return try local.chain.feeds.compactMap {
            let feed = try SegmentFeed($0, for: local)
            guard feed.id != local.feed?.id else {
                try checkOwn(feed)
                return nil
            }
            return try recordingFailure(feed) {
                if feed.feed.end != nil { try rewind(feed) } else if let gap = try feed.list() { throw gap }
                hasMore = hasMore || feed.hasMore
                return feed.isEmpty ? nil : feed
            } ?? nil
        }
    }

    private func checkOwn(_ feed: SegmentFeed) throws {
        do {
            if let gap = try feed.list() {
                guard local.chain.format > 1 else { throw gap }
                stalled[feed.id] = gap.error
            }
            if try !feed.isEmpty && feed.hasSegment(otherThan: Outbox(local: local).hasSealed) {
                throw VaultError.copied
            }
        } catch let failure as PartialFailure {
            throw failure.error.kind == .conflict ? VaultError.copied : failure.error
        }
    }

    /// Steps back over accepted segments that lie beyond the end of their feed, and marks their versions as disputed.
    private func rewind(_ feed: SegmentFeed) throws {
        guard let end = feed.feed.end else { return }
        let (common, refused) = try feed.trace(to: end)
        var cursor = local.cursor(of: feed.id)
        let accepted = cursor.head
        let salvaged = FeedSalvage.key(of: feed.id)
        guard try common != cursor.head || local.replica.state(salvaged) != nil else { return }
        cursor.head = common
        try Disputes(local: local).open(moving: [feed.id: cursor], unmarked: refused) {
            $0.feed == feed.id && $0.number > (common == accepted ? end : common).number
        } _: {
            try $0.set(salvaged, to: nil)
        }
    }

    /// Accepts segments until there are no more, or else returns what the next one has to wait for.
    private func acceptSegments(_ feed: SegmentFeed) throws -> [Seen]? {
        while let (head, segment) = try feed.next() {
            let body = try feed.store.open(segment)
            guard try body.seen.allSatisfy(isAccepted) else { return body.seen }
            try intake.add(body.records, moving: feed.id, to: Cursor(head: head, time: body.time))
            feed.pass(head)
        }
        return nil
    }

    /// Whether a segment that another device had seen is accepted here, or never will be.
    private func isAccepted(_ seen: Seen) throws -> Bool {
        guard let source = local.chain.feed(seen.feed) else { return true }
        let accepted = local.cursor(of: seen.feed).head
        if let end = source.end { return accepted.number >= min(seen.head.number, end.number) }
        guard seen.head != accepted, seen.head.number >= accepted.number else { return true }
        if seen.feed == local.feed?.id {
            if try Outbox(local: local).noteAccepted(seen.head) { return true }
            guard seen.head.number <= local.chain.lastDeleted(of: seen.feed) else { throw VaultError.copied }
            return true
        }
        guard seen.head.number == accepted.number else { return false }
        let feed = try SegmentFeed(source, for: local)
        return try recordingFailure(feed) {
            guard try feed.isSame(seen.head, accepted) else { throw feed.forked }
            return true
        } ?? false
    }

    private func recordingFailure<Result>(_ feed: SegmentFeed, _ body: () throws -> Result) throws -> Result? {
        do { return try body() } catch let failure as PartialFailure {
            stalled[feed.id] = failure.error
            if failure.isUnknownEpoch, feed.feed.end == nil { isChainComplete = false }
            return nil
        }
    }
}
