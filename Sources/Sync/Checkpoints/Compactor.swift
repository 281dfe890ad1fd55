import Membership
import SyncFormats
import VaultBasics
import VaultCore

/// Writes a checkpoint of this admin's, and adds the entry that lets it take the place of the segments.
struct Compactor {
    /// The chain has changed in a way that the checkpoint may not reflect.
    private struct Overtaken: Error {}

    let local: LocalDevice

    /// Compacts, or with `isTrial` only counts. With `skipping`, it goes past what the store has lost or damaged.
    func compact(isTrial: Bool, skipping: Bool) throws -> CompactionReport {
        guard !isTrial else {
            try prepare(for: .plain)
            return try Sweeper(local: local, covers: local.cursors.mapValues(\.head), before: nil).plan(
                keeping: keptBlobs()
            ).report
        }
        if skipping, local.chain.format > 1 { try Relocation.put(local.chain.links, in: local.folder()) }
        let (link, written) = try publish(skipping ? .resend : .plain)
        // Until the writers have sent it again, what is damaged may be the best copy that there is.
        guard !skipping else { return CompactionReport() }
        // A snapshot may name pieces that are about to go.
        if !local.chain.grants.isEmpty { try SyncRun(local: local).runCleanly() }
        let sweeper = Sweeper(local: local, covers: link.change.compaction?.covers ?? [:], before: link)
        let plan = try sweeper.plan(keeping: written.blobs, and: written.parts)
        try sweeper.carryOut(plan)
        return plan.report
    }

    /// Syncs, puts a checkpoint in `target` or else in this device's store, and adds its entry.
    func publish(_ kind: Compaction.Kind, in target: RemoteFolder? = nil, label: Bytes = []) throws
        -> (link: Link, written: Checkpoint.Written)
    {
        for _ in 0..<5 {
            let (cursors, known) = try prepare(for: kind)
            let checkpoint = try Checkpoint(by: local.id, for: local, in: target)
            guard let written = try write(checkpoint, cursors: cursors, distrusting: kind == .resend) else { continue }
            let terms = Compaction(index: written.index, kind: kind, covers: cursors.mapValues(\.head))
            let ending = {
                kind == .move ? local.chain.invitations.map(\.invitation.id) + local.chain.grants.map(\.grant.id) : []
            }
            do {
                let link = try EntryWriter(local: local).append(label: label, closing: ending) {
                    let news = local.chain.links[known...].map(\.change)
                    guard news.allSatisfy({ $0.targets.isEmpty && $0.compaction == nil }) else { throw Overtaken() }
                    return .checkpoint(terms)
                }
                let loader = CheckpointLoader(local: local)
                try loader.adopt(cursors)
                try loader.skipOwn(to: terms.covers) { try CheckpointLoader.Mark.resent.set(for: [link], in: $0) }
                return (link, written)
            } catch is Overtaken {}
        }
        throw VaultError(.busy, "the account keeps changing", remedy: "try again when it is quiet")
    }

    /// Syncs, and returns the last segment of each feed that a checkpoint would now cover.
    ///
    /// It also returns how many entries the chain had when that was settled. Sending may have fetched more.
    @discardableResult private func prepare(for kind: Compaction.Kind) throws -> (
        cursors: [ID<Feed>: Cursor], entries: Int
    ) {
        try local.requireAdmin()
        guard kind == .resend else {
            let receiver = try SyncRun(local: local).runCleanly()
            if kind == .plain, let name = try local.replica.itemsWithLosses().first {
                throw VaultError(
                    .damaged,
                    "this device lost a version of \(name.quoted) to damage, and the store may have its only copy",
                    remedy: "compact on another device, or store that item again")
            }
            return (local.cursors, receiver.entryCount)
        }
        let receiver = try SyncRun(local: local).run()
        // A fork is no damage, and a missing entry may be a revocation.
        let isFatal = { (error: VaultError) in !receiver.isChainComplete || ![.busy, .damaged].contains(error.kind) }
        let unsent = local.report.partialFailures.dropFirst(receiver.partialFailures.count).filter {
            $0.reason != GrantPublisher.reason
        }
        if let failure = receiver.partialFailures.first(where: isFatal) ?? unsent.first { throw failure }
        guard local.report.disputed.isEmpty else { throw VaultError.disputed(local.report.disputed) }
        return (try FeedSalvage(local: local).run(), receiver.entryCount)
    }

    private func write(_ checkpoint: Checkpoint, cursors: [ID<Feed>: Cursor], distrusting: Bool) throws -> Checkpoint
        .Written?
    {
        do {
            let first = Checkpoint.stride * local.chain.head.number + 1
            let written = try checkpoint.write(from: first, cursors: cursors, for: .sync, distrusting: distrusting)
            // It is about to be the only copy in the store.
            for part in written?.parts ?? [] { _ = try checkpoint.fetch(part) }
            return written
        } catch let failure as PartialFailure {
            throw failure.error
        }
    }

    private func keptBlobs() throws -> Set<String> {
        var kept: Set<String> = []
        _ = try local.replica.forEachVersion(for: .sync) {
            if let content = $0.version.content, content.blobSize != nil {
                kept.insert(try Record.series(ofBlobUnder: content.key))
            }
        }
        return kept
    }
}
