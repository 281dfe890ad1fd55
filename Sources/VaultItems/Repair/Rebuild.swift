import VaultBasics
import VaultDatabase
import VaultModel
import VaultSystem

/// Fills a new database from whatever is left of a damaged one, so that it is whole and says what it lacks.
///
/// A lost version becomes a gap in its item's history. It is never a removal, so it never syncs as one.
package final class Rebuild {
    package private(set) var losses: [Damage] = []

    /// The entries of the inbox that could not be filed.
    package private(set) var damagedEntries: [InboxTicket] = []
    private let transaction: WriteTransaction
    private let harvest: RowHarvest
    private var tables: Tables { transaction.tables }
    /// The numbers that each item has lost.
    private var lost: [ItemName: [Int]] = [:]

    /// The pages of an account's database, each checked alone.
    package static func scanner(for account: AccountContext) throws -> PageScanner {
        let file = try account.directory.open(Layout.database(generation: account.generation), .read)
        return try PageScanner(file, cipher: account.databaseCipher())
    }

    /// Takes in the rows of `old` and the entries of its inbox, and leaves out what is damaged.
    package init(from scanner: PageScanner, of old: AccountContext, into transaction: WriteTransaction) throws {
        self.transaction = transaction
        try transaction.tables.connection.enlargeCache()
        harvest = try RowHarvest(from: scanner, of: old, into: transaction.tables)
        for (key, value) in tables.cipher.keeping(keysOf: VersionCipher(old)) {
            try tables.settings.set(key, to: value)
        }
        if !harvest.isExact { try dropRowsOfRemovedVersions() }
        try replaceLostSettings()
        for (name, number) in harvest.lost { note(number, of: name, "its row was in a damaged page") }
        for place in harvest.lostFromTrash { try noteInTrash(place, "its row was in a damaged page") }
        for name in harvest.doubtful {
            let number = try transaction.successor(of: name, current: tables.current(name)).number
            if lost[name]?.contains(where: { $0 >= number }) != true {
                note(number, of: name, "there may have been such a version")
            }
        }
        if harvest.hasUnknownLoss {
            report("other items may be missing or out of date, and nothing says which; compare it with a backup")
        }
        for (name, numbers) in lost { try numbers.sorted(by: >).forEach { try reserve($0, of: name) } }
        try fileInbox(of: old)
        try dropDamagedValues()
        try holdBackRemovals()
        try markLosses()
        losses.sort {
            ($0.item ?? ItemName(stored: []), $0.version ?? 0) < ($1.item ?? ItemName(stored: []), $1.version ?? 0)
        }
    }

    /// Whether the setting `key` may have been lost.
    package func lacksSetting(_ key: Bytes) throws -> Bool {
        try harvest.mayLackSetting(key) && tables.settings.value(key) == nil
    }

    /// Drops the keys of the damaged databases that earlier repairs kept, and the names of items that were wholly lost.
    package static func forgetDamage(in transaction: WriteTransaction) throws {
        let tables = transaction.tables
        try tables.settings.unsetAll(under: VersionCipher.keptKeyPrefix)
        for (name, _) in try tables.losses.all() where try tables.numbers(of: name).isEmpty {
            try tables.losses.clear(name)
        }
    }

    private func fileInbox(of old: AccountContext) throws {
        guard let inbox = try InboxReader(old) else { return }
        for ticket in inbox.tickets {
            var filed: [InboxTicket] = []
            let file = { [transaction] in filed = try inbox.file([ticket], in: transaction, sealedFor: old) }
            // Only the entry's own file may count as damaged, and a disk that fails one read may manage the next.
            let read = { _ = try inbox.isAuthentic(ticket, for: old) }
            if try damage(in: read) == nil || damage(in: read) == nil { try file() }
            guard filed.isEmpty else { continue }
            damagedEntries.append(ticket)
            losses.append(InboxReader.damage(to: ticket, in: old.name))
        }
    }

    /// A page from an earlier time can hold a version that has since been removed or pruned.
    private func dropRowsOfRemovedVersions() throws {
        var dead: [(name: ItemName, number: Int)] = []
        try tables.connection.query("SELECT name, number FROM past JOIN versions USING (name, number)") {
            dead.append((ItemName(stored: $0.blob(0)), $0.integer(1)))
        }
        for (name, number) in dead { try tables.version(number, of: name).map(tables.delete) }
    }

    /// Each lost setting gets the value that destroys the least.
    private func replaceLostSettings() throws {
        let settings = tables.settings
        if try lacksSetting(SettingsTable.keepKey) {
            try settings.setKeep(SettingsTable.keepRange.upperBound)
            report("how many versions it keeps may be lost, and is now \(SettingsTable.keepRange.upperBound)")
        }
        if try lacksSetting(SettingsTable.trashKey) {
            try settings.setTrashPeriod(SettingsTable.defaultTrash)
            report("how long its trash keeps things may be lost, and is now \(SettingsTable.defaultTrash)")
        }
        if harvest.mayLackSetting(LossMarks.prefix) { try tables.losses.findAgain() }
        // With a part of its sync state gone, a device could fork its own history or accept a rolled-back store.
        if harvest.mayLackSetting("sync/".bytes) {
            try ReplicaUpdate.unshare(tables)
            report("if it had a remote, this device's keys for that are lost; \(Advice.joinAgain)")
        }
        let mayLackQueue = try tables.queue.isShared() && harvest.mayLackSetting(QueuedVersion.settingPrefix)
        guard mayLackQueue || harvest.mayLackSetting(Heads.settingPrefix) else { return }
        let gapped = Set(harvest.lost.map(\.name))
        try tables.forEachKnownName { name in
            if try !gapped.contains(name) && tables.numbers(of: name).count > 1 {
                try transaction.updateHeads(of: name)
            }
            // What a revoked device sent too late must not go out as this device's own.
            let isDisputed = try settings.value(Provenance.disputePrefix + name.bytes) != nil
            if mayLackQueue, !isDisputed { try transaction.offer(name) }
        }
    }

    /// Keeps a lost version's number from being used again, and its neighbours from looking like a conflict.
    private func reserve(_ number: Int, of name: ItemName) throws {
        var place = Version(name: name, number: number, id: ID(), parents: [], created: transaction.now)
        let numbers = try tables.numbers(of: name)
        let known = try Lineage(of: name, in: tables).nodes
        // The store will say where a version that was sent belongs. Any other was the parent of the next.
        if try !wasSent(number, of: name),
            let next = try numbers.first(where: { $0 > number }).flatMap({ try tables.version($0, of: name) }),
            next.parents.count == 1, known[next.parents[0]] == nil, !next.isDeviceOnly
        {
            place.id = next.parents[0]
            place.parents =
                known.filter { $0.value.number < number }.max { $0.value.number < $1.value.number }.map { [$0.key] }
                ?? []
        } else {
            // A row that is for this device only is no part of the graph, and is never sent.
            place.isDeviceOnly = true
        }
        try tables.insert(PastVersion(place, as: .superseded))
    }

    private func dropDamagedValues() throws {
        let (account, large) = (tables.account, try tables.largeValues())
        account.environment.progress?.begin("checking \(account.name)", total: large.reduce(0) { $0 &+ $1.size })
        for (blob, _) in large {
            let trashed = try tables.trash.version(withBlob: blob)
            guard let version = try trashed?.version ?? tables.version(withBlob: blob) else { continue }
            let read = { [tables] in
                guard let (value, _) = try tables.cipher.openIfInReach(version) else { return }
                try account.environment.progress.observing(account.content(of: value)).copy(to: DiscardingSink())
            }
            // A disk that fails one read may manage the next.
            guard try damage(in: read) != nil, let found = try damage(in: read) else { continue }
            if let trashed {
                try tables.trash.delete(trashed)
                try noteInTrash(
                    TrashTable.Place(name: version.name, entry: trashed.entry, number: version.number), found.problem)
            } else {
                try transaction.retire(version)
                note(version.number, of: version.name, found.problem)
            }
        }
    }

    private func markLosses() throws {
        for (name, numbers) in lost {
            // A version that was in conflict may be the one that the user would have chosen.
            let wasRival = try tables.heads(of: name)?.rivals.contains(where: numbers.contains) == true
            if wasRival { try transaction.updateHeads(of: name) }
            let newest = try tables.numbers(of: name).last ?? 0
            if let number = numbers.max(), number > newest || wasRival {
                try tables.losses.set(name, to: max(number, newest + 1))
            }
            if case let sent = try numbers.filter({ try wasSent($0, of: name) }), !sent.isEmpty {
                try Recovery.want(sent, of: name, in: tables)
            }
        }
    }

    /// A removal that waits to be sent must not go without its tombstone, nor as the only half of a move that is left.
    private func holdBackRemovals() throws {
        let mayLackTarget =
            try harvest.hasUnknownLoss
            || lost.contains { name, numbers in try numbers.contains { try !wasSent($0, of: name) } }
        guard !harvest.isExact || mayLackTarget else { return }
        for removal in try tables.queue.removals() {
            let isLost = try tables.past(removal.number, of: removal.name) == nil
            guard try isLost || mayLackTarget && tables.queue.mayBeHalfOfMove(removal) else { continue }
            try tables.queue.remove(removal)
            report(
                "its \(isLost ? "removal is" : "move may be") lost, so other devices keep it under that name",
                removal.name)
        }
    }

    private func wasSent(_ number: Int, of name: ItemName) throws -> Bool {
        try tables.queue.isShared() && !tables.queue.contains(QueuedVersion(name, number: number, isRemoval: false))
    }

    private func note(_ number: Int, of name: ItemName, _ problem: String) {
        lost[name, default: []].append(number)
        report(problem, name, number)
    }

    private func noteInTrash(_ place: TrashTable.Place, _ problem: String) throws {
        try tables.trash.markOutdated(before: place)
        report("in the trash: " + problem, place.name, place.number)
    }

    private func report(_ problem: String, _ name: ItemName? = nil, _ number: Int? = nil) {
        losses.append(Damage(account: tables.account.name, item: name, version: number, problem: problem))
    }
}
