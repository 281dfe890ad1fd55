import Membership
import SyncFormats
import VaultBasics
import VaultCore
import VaultItems

/// Brings this device past the segments that admins have compacted, and does what their checkpoints ask of it.
struct CheckpointLoader {
    /// What this device records about a checkpoint's entry. Each is the start of a state key.
    enum Mark: String {
        /// It has taken versions or cursors from it.
        case loaded
        /// It has queued again all that it holds, as the checkpoint asked.
        case resent
        /// It has made sure that the store still has the pieces of what it sent beside the checkpoint.
        case mended

        func key(_ link: Link) -> String { "\(rawValue)/\(link.head)" }

        /// Those of `links` that have this mark, or that lack it.
        func filter(_ links: [Link], isSet: Bool, in replica: Replica) throws -> [Link] {
            guard !links.isEmpty else { return [] }
            let marked = Set(try replica.states(rawValue + "/").map(\.key))
            return links.filter { marked.contains($0.head.description.bytes) == isSet }
        }

        func set(for links: [Link], in update: ReplicaUpdate) throws {
            for link in links { try update.set(key(link), to: []) }
        }
    }

    /// How many checkpoints are tried when the newest cannot be read.
    private static let attemptLimit = 8

    let local: LocalDevice

    var isBehind: Bool { local.chain.compactions.contains(where: isBehind) }

    /// Does all that is due, and calls `prepare` before it merges anything. Returns why a checkpoint could not be loaded.
    func run(prepare: () throws -> Void) throws -> VaultError? {
        try undoVoid()
        let requests = local.compactionsSinceJoining.filter { $0.change.compaction?.kind != .plain }
        var unanswered = try Mark.resent.filter(requests, isSet: false, in: local.replica)
        if unanswered.isEmpty { try checkOwnCover() }
        var failure: VaultError?
        for link in local.chain.compactions.reversed().prefix(Self.attemptLimit) {
            let answered = unanswered.filter(link.reaches)
            guard isBehind(link) || !answered.isEmpty else { continue }
            try prepare()
            do { try load(link, answering: answered) } catch let error as VaultError
                where error.kind == .busy || error.kind == .damaged
            {
                failure = failure ?? error
            }
            unanswered = try Mark.resent.filter(unanswered, isSet: false, in: local.replica)
        }
        return failure
    }

    /// Takes over the heads that a checkpoint covers, where they are ahead of this device's.
    func adopt(_ covers: [ID<Feed>: Cursor], _ body: (ReplicaUpdate) throws -> Void = { _ in }) throws {
        try local.advance(covers.filter { $0.key != local.feed?.id && lacks($0.value.head, of: $0.key) }, body)
    }

    /// Moves this device's own feed past a cover that takes in objects which it did not write.
    func skipOwn(to covers: [ID<Feed>: Head], _ body: (ReplicaUpdate) throws -> Void) throws {
        let own = covers.filter { $0.key == local.feed?.id && $0.value.number > local.cursor(of: $0.key).head.number }
        try local.advance(own.mapValues { Cursor(head: $0, wasListed: false) }, body)
    }

    private func load(_ link: Link, answering requests: [Link]) throws {
        guard let terms = link.change.compaction else { return }
        let checkpoint = try Checkpoint(by: link.entry.author, for: local)
        let (times, parts) = try checkpoint.index(terms.index)
        if !requests.isEmpty {
            // Merging the checkpoint then takes off the queue whatever it holds.
            try skipOwn(to: terms.covers) { update in
                if local.feed != nil { try update.offerEverything() }
                try Mark.resent.set(for: requests, in: update)
            }
            try Outbox(local: local).reclaim()
            local.report.isResending = true
        }
        var missing: VaultError?
        for part in parts {
            var records: [Record]
            do { records = try checkpoint.records(in: part) } catch let error as VaultError
                where error.kind == .busy || error.kind == .damaged
            {
                // The other parts may be all that is left of their items.
                missing = missing ?? error
                continue
            }
            Origin.mark(&records, loadedFrom: link)
            try JoinLosses(replica: local.replica).warnOfRemovals(affecting: records)
            try local.replica.update { try Mark.loaded.set(for: [link], in: $0) }
            // A checkpoint beside this one may have the removal of a value whose pieces are gone, so the rest is merged.
            missing = try Intake(local: local).mergeAvailable(records) ?? missing
        }
        if let missing { throw missing }
        let covers = terms.covers.map {
            ($0, Cursor(head: $1, time: times[$0]?.time ?? link.entry.time, wasListed: false))
        }
        try adopt(Dictionary(uniqueKeysWithValues: covers)) { try Mark.loaded.set(for: [link], in: $0) }
    }

    /// Disputes what came by a checkpoint that has turned out void, and reads the feeds again from their start.
    private func undoVoid() throws {
        let void = local.chain.links.filter { $0.change.compaction != nil && local.chain.isVoid($0) }
        for link in try Mark.loaded.filter(void, isSet: true, in: local.replica) {
            let others = local.cursors.filter { $0.key != local.feed?.id }
            try Disputes(local: local).open(moving: others.mapValues { Cursor(time: $0.time) }) {
                $0.checkpoint == link.tag
            } _: {
                try $0.set(Mark.loaded.key(link), to: nil)
            }
        }
    }

    /// A checkpoint can be ahead of this device's own feed only by the segment that is still pending here.
    private func checkOwnCover() throws {
        guard let feed = local.feed?.id, let cover = local.chain.covered[feed],
            cover.number > local.cursor(of: feed).head.number, try !Outbox(local: local).noteAccepted(cover)
        else { return }
        throw VaultError.copied
    }

    private func isBehind(_ link: Link) -> Bool {
        link.change.compaction?.covers.contains { id, cover in
            guard id != local.feed?.id, let feed = local.chain.feed(id) else { return false }
            guard let end = feed.end, end.number <= cover.number else { return lacks(cover, of: id) }
            return local.cursor(of: id).head.number < end.number
        } == true
    }

    private func lacks(_ head: Head, of feed: ID<Feed>) -> Bool {
        local.cursor(of: feed).head.number < head.number
    }
}

extension LocalDevice {
    /// The checkpoints that count, and that may lack something which this device holds.
    var compactionsSinceJoining: [Link] { chain.compactions.filter { member?.admission.reaches($0) == false } }
}
