import Membership
import SyncFormats
import VaultBasics

/// One feed's folder in the store. It gives out only what the feed's device has signed.
struct SegmentStore {
    /// How many segments of one feed a compaction reads.
    private static let listLimit = 10_000_000

    let feed: Feed
    let folder: RemoteFolder
    private let local: LocalDevice

    var series: String { Self.series(of: feed.id) }
    static func series(of feed: ID<Feed>) -> String { "devices/\(feed)" }

    init(_ feed: Feed, for local: LocalDevice) throws {
        (self.feed, self.local, folder) = (feed, local, try local.folder())
    }

    func all() throws -> [Head] { try folder.all(of: series, limit: Self.listLimit) }

    /// The segment with that name, or nil unless it is whole, and the device signed it with that number.
    func fetch(_ head: Head) throws -> Segment? { try folder.get(head, in: series).flatMap { try read($0, as: head) } }

    func read(_ bytes: Bytes, as head: Head) throws -> Segment? {
        do {
            let segment = try Segment(bytes)
            let isInPlace = segment.header.feed == feed.id && segment.header.previous.number == head.number - 1
            return isInPlace && segment.signed.isSigned(by: feed.signingKey) ? segment : nil
        } catch let error as VaultError {
            guard error.kind == .damaged else { throw PartialFailure(error) }
            return nil
        }
    }

    /// Decrypts a segment, and marks each of its versions as having come by it.
    func open(_ segment: Segment) throws -> Segment.Body {
        let epoch = try epoch(of: segment)
        var body: Segment.Body
        do { body = try segment.open(with: local.key(of: epoch)) } catch let error as VaultError
            where error.kind == .damaged || error.kind == .busy
        {
            let writer = error.about(local.describe(feed.device))
            throw PartialFailure(
                error.kind == .busy ? writer : writer.advising("revoke that device, or \(Remedy.afresh)"))
        }
        Origin.mark(&body.records, sentIn: segment.header, chain: local.chain)
        return body
    }

    /// Visits the segments that lead to `last`, newest first, as far back as the store has them whole.
    ///
    /// - Returns: Whether the store had `last` itself, if that is a segment.
    @discardableResult func walk(backFrom last: Head, above floor: Int = 0, _ each: (Segment.Body) throws -> Void)
        throws
        -> Bool
    {
        var head = last
        do {
            while head.number > floor, let segment = try fetch(head) {
                try each(open(segment))
                head = segment.header.previous
            }
        } catch is PartialFailure {}
        return head.number <= floor || head != last
    }

    /// The newest whole segment that has not been accepted, looking no further than a million ahead.
    func newest() throws -> (head: Head, segment: Segment)? {
        let accepted = local.cursor(of: feed.id).head
        var heads: [Head] = []
        for _ in 0..<1000 {
            let page = try folder.page(of: series, from: heads.last ?? accepted)
            if !page.heads.isEmpty { heads = page.heads }
            if page.isLast || page.heads.count < 2 { break }
        }
        for head in heads.suffix(RemoteFolder.strayLimit).reversed() where head.number > accepted.number {
            if let segment = try fetch(head) { return (head, segment) }
        }
        return nil
    }

    /// When the newest unaccepted segment was made, if it opens.
    func latestTime() throws -> Timestamp? {
        do { return try newest().map { try open($0.segment) }?.time } catch is PartialFailure { return nil }
    }

    func incomplete(_ head: Head) -> PartialFailure { PartialFailure(folder.incomplete("\(series)/\(head)")) }

    func incomplete(number: Int) -> PartialFailure {
        PartialFailure(folder.incomplete("\(series)/\(Head(number: number, digest: .zero).stem)-*"))
    }

    private func epoch(of segment: Segment) throws -> Link {
        let epoch = segment.header.epoch
        if let link = local.chain[epoch] { return link }
        guard local.chain.format == 1, epoch.number <= local.chain.head.number else {
            throw PartialFailure(folder.incomplete("\(ChainReader.series)/\(epoch)"), isUnknownEpoch: true)
        }
        let otherBranch = VaultError(
            .conflict, "the list of devices has forked: \(local.describe(feed.device)) follows another branch",
            remedy: "revoke that device and invite it again, or \(Remedy.afresh)")
        throw PartialFailure(otherBranch, isUnknownEpoch: true)
    }
}
