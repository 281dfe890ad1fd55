import Membership
import SyncFormats
import VaultBasics

/// Takes what can still be read from feeds that have gaps, for a checkpoint that asks the writers to send the rest again.
struct FeedSalvage {
    /// How far another device's word may move a feed beyond what the store shows.
    private static let reach = 1_000_000

    let local: LocalDevice

    /// The state key which says that this device may hold versions from beyond its cursor in that feed.
    static func key(of feed: ID<Feed>) -> String { "salvaged/\(feed)" }

    /// Returns the last segment of each feed that is known to have existed. The stored cursors stay as they are.
    func run() throws -> [ID<Feed>: Cursor] {
        var last = local.cursors
        var seen = local.chain.covered.map { (feed: $0.key, head: $0.value) }
        let take = { (body: Segment.Body) in
            _ = try Intake(local: local).mergeAvailable(body.records)
            seen += body.seen
        }
        for feed in local.chain.feeds where feed.id != local.feed?.id {
            let store = try SegmentStore(feed, for: local)
            var cursor = local.cursor(of: feed.id)
            if let end = feed.end, feed.isCutByAdmin {
                // Only the links back from its end show which segments of this feed count. The admin had the others.
                var bodies: [Segment.Body] = []
                try store.walk(backFrom: end, above: cursor.head.number) { bodies.append($0) }
                try bodies.reversed().forEach(take)
            } else {
                for head in try store.all()
                where head.number > cursor.head.number && head.number <= feed.end?.number ?? .max {
                    if let body = try read(head, from: store) {
                        try local.replica.update { try $0.set(Self.key(of: feed.id), to: []) }
                        try take(body)
                        cursor = Cursor(head: head, time: body.time)
                    } else if head.number == cursor.head.number + 1 {
                        cursor.head = head
                    }
                }
            }
            cursor.head = feed.end ?? cursor.head
            last[feed.id] = cursor
        }
        for (id, head) in seen where id != local.feed?.id {
            guard let number = last[id]?.head.number, local.chain.feed(id)?.end == nil,
                (1...Self.reach).contains(head.number - number)
            else { continue }
            last[id]?.head = head
        }
        return last.filter { $0.value.head != .none }
    }

    private func read(_ head: Head, from store: SegmentStore) throws -> Segment.Body? {
        do { return try store.fetch(head).map(store.open) } catch let failure as PartialFailure {
            guard !failure.isUnknownEpoch, failure.error.kind != .unsupported else { throw failure.error }
            return nil
        }
    }
}
