import Membership
import SyncFormats
import VaultBasics
import VaultItems

/// Merges what has arrived. A merge reads each item's whole graph, so many segments share one transaction.
final class Intake {
    private let local: LocalDevice
    private var batches: [[SharedVersion]] = []
    private var size = Record.BatchSize()
    /// The cursors that are ahead of the stored ones, with the stored value of each.
    private var stored: [ID<Feed>: Cursor] = [:]

    init(local: LocalDevice) { self.local = local }

    /// Takes the records of a segment, and moves its feed's cursor. Neither is durable before `commit`.
    func add(_ records: [Record], moving feed: ID<Feed>, to cursor: Cursor) throws {
        var isDue = records.contains { !$0.pieces.isEmpty }
        if isDue {
            try commit()
            try records.forEach(download)
        }
        for record in records where size.isFull(with: record.version) { isDue = true }
        batches.append(records.map(\.version))
        if stored[feed] == nil { stored[feed] = local.cursor(of: feed) }
        local.cursors[feed] = cursor
        if isDue { try commit() }
    }

    /// Merges `records` now, in one transaction with `body`. Those whose pieces the store lacks are left out.
    ///
    /// - Returns: Why the first of those was.
    func mergeAvailable(_ records: [Record], _ body: (ReplicaUpdate) throws -> Void = { _ in }) throws -> VaultError? {
        var missing: VaultError?
        let whole = try records.filter { record in
            do { try download(record) } catch let failure as PartialFailure {
                missing = missing ?? failure.error
                return false
            }
            return true
        }
        batches.append(whole.map(\.version))
        try commit { if missing == nil { try body($0) } }
        return missing
    }

    func commit(_ body: (ReplicaUpdate) throws -> Void = { _ in }) throws {
        guard !batches.isEmpty else { return }
        let batches = batches
        let moved = local.cursors.filter { stored[$0.key] != nil }
        // `advance` moves the cursors again once they are stored.
        rollBack()
        var added = try local.advance(moved, needing: .sync) { update in
            try body(update)
            return try update.merge(batches.flatMap(\.self))
        }
        for batch in batches {
            local.report.received += Set(batch.filter { added.remove($0.id) != nil }.map(\.name)).count
        }
    }

    /// Forgets what has not been committed.
    func rollBack() {
        local.cursors.merge(stored) { $1 }
        (batches, stored, size) = ([], [:], Record.BatchSize())
    }

    /// Downloads the blob of a record, if it has one, to where a merge finds it.
    static func download(_ record: Record, for local: LocalDevice) throws {
        guard let content = record.version.content, let size = content.blobSize else { return }
        let progress = local.replica.environment.progress
        progress?.begin("fetching \(record.version.name)", total: size)
        try BlobTransfer(of: content, in: local.folder(), progress: progress)
            .receive(record.pieces, into: local.replica.download(for: record.version.id))
    }

    private func download(_ record: Record) throws {
        guard !record.pieces.isEmpty, try local.replica.wantsValue(of: record.version) else { return }
        try Self.download(record, for: local)
    }
}
