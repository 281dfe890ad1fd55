import VaultInbox
import VaultModel

/// What `verify` has found so far.
package struct Verification {
    /// What was found whole.
    package var tally = Tally()
    package var damage: [Damage] = []
    /// Files that nothing refers to. Work that is still running counts too.
    package var orphans = 0

    package init() {}

    /// What is wrong with the pages of a database, if anything.
    package static func damagedPages(in transaction: ReadTransaction) throws -> String? {
        try transaction.tables.connection.findDamage()
    }

    /// Whether `add` would find nothing wrong. This is quicker where something is.
    package static func isWhole(_ snapshot: Snapshot) throws -> Bool {
        let account = snapshot.tables.account
        account.environment.progress?.begin("checking \(account.name)", total: snapshot.work)
        _ = try Blobs(in: account.directory)
        return try snapshot.tables.connection.findDamage() == nil
            && snapshot.salvage(asStored: true, checkingTrash: true) { _ in }.isEmpty
    }

    /// Authenticates every page, row and blob of one account.
    package mutating func add(_ snapshot: Snapshot) throws {
        let (tables, account) = (snapshot.tables, snapshot.tables.account)
        account.environment.progress?.begin("verifying \(account.name)", total: snapshot.work)
        var unnamed: Set<BlobID> = []
        var problem = try VaultModel.damage {
            do { unnamed = try Blobs(in: account.directory).all() } catch { throw snapshot.explain(error) }
        }?.problem
        if let error = try VaultModel.damage(in: { problem = try tables.connection.findDamage() ?? problem }) {
            problem = error.problem
        }
        let found = problem.map { [Damage(account: account.name, problem: $0)] } ?? []
        var whole = tally
        if found.isEmpty, try snapshot.salvage(asStored: true, checkingTrash: true, each: { whole.count($0) }).isEmpty {
            whole.items = try tally.items + tables.itemCount()
            tally = whole
        } else {
            let lost = try snapshot.salvage(checkingTrash: true) { tally.count($0) }
            damage += found + lost.filter { !found.contains($0) }
        }
        guard let named = try? tables.largeValues() else { return }
        let waiting = try Inbox(in: account.directory)?.tickets().map(\.id) ?? []
        let files = try account.directory.entries()
        orphans += files.compactMap(Layout.generation).count {
            $0 < account.generation || $0 > account.generation && files.contains(Layout.unfinished(generation: $0))
        }
        // Blobs that no row names may belong to a damaged database that is being kept.
        guard !files.contains(where: Layout.isDamaged) else { return }
        orphans += unnamed.subtracting(named.map(\.blob) + waiting).count + files.count(where: Layout.isMarker)
    }
}
