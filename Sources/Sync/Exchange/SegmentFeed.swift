import Membership
import SyncFormats
import VaultBasics
import VaultItems

/// The segments of one feed that have yet to be accepted, in order.
final class SegmentFeed {
    let feed: Feed
    let store: SegmentStore
    private let local: LocalDevice
    /// For each number, the objects that claim it.
    private var waiting: [Int: [Head]] = [:]
    /// Whether the store has more than was listed.
    private(set) var hasMore = false

    var id: ID<Feed> { feed.id }
    var isEmpty: Bool { waiting.isEmpty }
    private var accepted: Head { local.cursor(of: id).head }

    init(_ feed: Feed, for local: LocalDevice) throws {
        (self.feed, self.local, store) = (feed, local, try SegmentStore(feed, for: local))
    }

    /// Lists what follows the last accepted segment. It throws if another has the number of that one.
    ///
    /// - Returns: The error for a segment that should be there and is not, if there is one.
    func list() throws -> PartialFailure? {
        let (cursor, folder) = (local.cursor(of: id), store.folder)
        let (heads, isLast) = try folder.page(of: store.series, from: cursor.head)
        waiting = Dictionary(grouping: Set(heads).filter { $0.number >= cursor.head.number }, by: \.number)
        guard waiting.values.allSatisfy({ $0.count <= RemoteFolder.strayLimit }),
            isLast || waiting.count > RemoteFolder.strayLimit
        else { throw PartialFailure(folder.tooManyStrays(store.series)) }
        // The next page may hold another object with the last number.
        if !isLast, let last = waiting.keys.max() { waiting[last] = nil }
        hasMore = !isLast
        let current = waiting.removeValue(forKey: cursor.head.number) ?? []
        if try current.contains(where: { try $0 != cursor.head && store.fetch($0) != nil && !isSame($0, cursor.head) })
        {
            throw forked
        }
        // In format 2 a later segment is proof enough, as it links to the accepted one.
        guard !current.contains(cursor.head), local.chain.format == 1 || isEmpty else { return nil }
        if cursor.head.number < local.chain.lastLost(of: id) { return store.incomplete(number: cursor.head.number + 1) }
        guard cursor.head.number > local.chain.lastDeleted(of: id) else { return nil }
        let name = "\(store.series)/\(cursor.head)"
        return PartialFailure(cursor.wasListed ? folder.rolledBack(name) : folder.incomplete(name))
    }

    /// Follows the links back from the feed's `end`, and from the cursor, until they meet.
    ///
    /// - Returns: The segment where they meet, and the versions in the segments that were accepted beyond it.
    func trace(to end: Head) throws -> (common: Head, refused: [SharedVersion]) {
        var (ours, theirs) = (accepted, end)
        var refused: [SharedVersion] = []
        while try !isSame(ours, theirs) {
            let isOurs = ours.number >= theirs.number
            let head = isOurs ? ours : theirs
            guard head.number > 0, let segment = try store.fetch(head) else {
                // Refused segments may have been deleted. Their versions are then found by their origins.
                guard ours.number > theirs.number, local.chain.format > 1 else { throw store.incomplete(head) }
                return (theirs, refused)
            }
            if isOurs {
                refused += try store.open(segment).records.map(\.version)
                ours = segment.header.previous
            } else {
                waiting[head.number] = [head]
                theirs = segment.header.previous
            }
        }
        return (ours, refused)
    }

    /// Whether the device has signed any of the listed segments other than those that are `expected`.
    func hasSegment(otherThan expected: (Head) throws -> Bool) throws -> Bool {
        try waiting.values.joined().contains { try !expected($0) && store.fetch($0) != nil }
    }

    /// Whether two heads stand for one segment: they are equal, or the writer sealed one body under two epochs.
    ///
    /// A writer does that after a change of membership, and the put of its first sealing may still arrive late.
    func isSame(_ first: Head, _ second: Head) throws -> Bool {
        guard first != second else { return true }
        guard first.number == second.number else { return false }
        // A checkpoint has settled what these were.
        guard first.number > local.chain.covered[id]?.number ?? 0 else { return true }
        guard id != local.feed?.id else { return try [first, second].allSatisfy(Outbox(local: local).hasSealed) }
        guard let one = try store.fetch(first), let other = try store.fetch(second) else {
            guard local.chain.format > 1 || local.chain.hasExclusion(after: 0) else { return false }
            throw store.incomplete(number: first.number)
        }
        return try one.header.previous == other.header.previous && one.header.epoch != other.header.epoch
            && store.open(one).isSame(as: store.open(other))
    }

    /// The segment that continues the accepted ones, or nil if there are no more.
    func next() throws -> (head: Head, segment: Segment)? {
        guard !waiting.isEmpty else { return nil }
        let number = accepted.number + 1
        var found: (head: Head, segment: Segment)?
        for head in waiting[number] ?? [] {
            guard let segment = try store.fetch(head) else { continue }
            guard try isSame(found?.head ?? head, head), try isSame(segment.header.previous, accepted) else {
                throw forked
            }
            found = (head, segment)
        }
        guard let found else { throw waiting[number]?.first.map(store.incomplete) ?? store.incomplete(number: number) }
        return found
    }

    func pass(_ head: Head) { waiting[head.number] = nil }

    var forked: PartialFailure {
        let remedy =
            "run `vaultctl device revoke \(feed.device.short) --discard`, and invite each copy that should be in"
        let problem = "\(local.describe(feed.device)) has sent two different histories, so its vault was copied"
        return PartialFailure(VaultError(.conflict, problem, remedy: remedy))
    }
}
