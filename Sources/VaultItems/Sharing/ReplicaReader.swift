import VaultBasics
import VaultCrypto
import VaultModel

/// What sync can read inside one transaction.
package struct ReplicaReader {
    static let statePrefix = "sync/state/".bytes
    /// The state key that is set while this device's role is to read.
    package static let readerKey = "reader"

    private let transaction: ReadTransaction
    private var tables: Tables { transaction.tables }

    package init(_ transaction: ReadTransaction) { self.transaction = transaction }

    /// This device's root, or nil if the account is not shared.
    package func root() throws -> Box<Key<SyncRoot>>? {
        try tables.settings.value(SyncQueue.rootSetting).map { try tables.cipher.unwrap(root: $0) }
    }

    package func isShared() throws -> Bool { try tables.queue.isShared() }
    package func queuedCount() throws -> Int { try tables.queue.count() }
    package func conflicts() throws -> [Conflict] { try tables.conflicts() }
    package func state(_ key: String) throws -> Bytes? { try tables.settings.value(Self.statePrefix + key.bytes) }

    /// The state whose keys start with `prefix`, in order, with that left off each key.
    package func states(_ prefix: String) throws -> [(key: Bytes, value: Bytes)] {
        try tables.settings.all(under: Self.statePrefix + prefix.bytes)
    }

    /// The front of the queue without `skipped`, until `isFull` says so of a version. A row may have nothing to send.
    package func front(skipping skipped: Set<QueuedVersion>, until isFull: (Outgoing) -> Bool) throws
        -> [(queued: QueuedVersion, outgoing: Outgoing?)]
    {
        var front: [(QueuedVersion, Outgoing?)] = []
        for queued in try tables.queue.front(limit: 10_000 + skipped.count) where !skipped.contains(queued) {
            let next =
                try tables.version(queued.number, of: queued.name).flatMap(salvaged)
                ?? tables.past(queued.number, of: queued.name).flatMap { outgoing($0) }
            front.append((queued, try next.map(withOrigin)))
            guard let next else { continue }
            if next.version.content != nil { tables.effects.note(.read, queued.name) }
            if isFull(next) { break }
        }
        return front
    }

    /// Whether a queued removal may be the second half of a move to `name`.
    ///
    /// A move keeps each version's time of creation, which is all that links the two names afterwards.
    package func mayBeMove(_ removal: QueuedVersion, to name: ItemName) throws -> Bool {
        try tables.queue.mayBeHalfOfMove(removal)
            && tables.connection.first(
                "SELECT 1 FROM past JOIN versions USING (created) WHERE past.name = ? AND versions.name = ?",
                .blob(removal.name.bytes), .blob(name.bytes)
            ) { _ in true } ?? false
    }

    /// What has become of a version here, and whether a later one has replaced it or a removal has destroyed it.
    package func status(of id: ID<Version>, in name: ItemName) throws -> (
        fate: Fate?, isReplaced: Bool, isRemoved: Bool
    ) {
        let lineage = try Lineage(of: name, in: tables)
        return (lineage.nodes[id]?.fate, lineage.replaced.contains(id), lineage.doomed.contains(id))
    }

    /// Whether merging `version` would keep its value, which is worth knowing before a large one is fetched.
    package func wantsValue(of version: SharedVersion) throws -> Bool {
        var lineage = try Lineage(of: version.name, in: tables)
        // These make way if they come again.
        for id in try tables.provenance.disputed(in: version.name) { lineage.nodes[id] = nil }
        return lineage.lacksValue(of: version.id, replaced: lineage.replaced)
    }

    /// A version with its value, if this device still has that.
    package func value(of id: ID<Version>, in name: ItemName) throws -> Outgoing? {
        try Lineage(of: name, in: tables).nodes[id].flatMap { try tables.version($0.number, of: name) }.flatMap(
            salvaged)
    }

    /// The record of where a version came from, or nil if it is yet to be sent.
    package func origin(of version: Version) throws -> Bytes? {
        let queued = QueuedVersion(version.name, number: version.number, isRemoval: false)
        return try version.isDeviceOnly || tables.queue.contains(queued) ? nil : tables.provenance.origin(of: version)
    }

    /// The versions whose origins `isChosen`.
    package func versions(from isChosen: (Bytes) -> Bool) throws -> [ItemName: [ID<Version>]] {
        var found: [ItemName: [ID<Version>]] = [:]
        for (key, origin) in try tables.settings.all(under: Provenance.originPrefix) where isChosen(origin) {
            found[ItemName(stored: Bytes(key.dropLast(16))), default: []] += ID.list(Bytes(key.suffix(16)))
        }
        return found
    }

    /// The items whose current value has an origin that `isChosen`, or is the same as a kept version that has.
    package func items(withValueFrom isChosen: (Bytes) -> Bool) throws -> [ItemName] {
        var found: [ItemName] = []
        try tables.forEachKnownName { name in
            guard let current = try transaction.version(of: name) else { return }
            let heads = try (tables.heads(of: name)?.rivals ?? []).compactMap { try tables.version($0, of: name) }
            try tables.forEachVersion(of: name) { old in
                guard found.last != name, !old.isDeviceOnly,
                    try tables.provenance.origin(of: old).map(isChosen) == true,
                    try (heads + [current]).contains(where: { try $0.id == old.id || hasSameValue($0, old) })
                else { return }
                found.append(name)
            }
        }
        return found
    }

    /// The items below `prefixes` as every device has them, in order. Nil if some have changes that are queued or lost.
    package func sharedHeads(below prefixes: [Prefix], limit: Int) throws -> [SharedHeads]? {
        let unsettled = try tables.queue.front(limit: .max).map(\.name) + itemsWithLosses()
        guard !unsettled.contains(where: { name in prefixes.contains { $0.covers(name) } }) else { return nil }
        return try Set(prefixes.flatMap { try tables.names($0, after: nil, limit: limit) }).sorted().compactMap {
            name in
            guard let current = try tables.current(name) else { return nil }
            let heads = try tables.heads(of: name)
            let versions = try (heads?.kept.compactMap { try tables.version($0, of: name) } ?? [current])
                .filter { !$0.isDeviceOnly && !$0.isExpired(at: transaction.now) }
            guard let newest = versions.last else { return nil }
            let isContested =
                try !tables.provenance.disputed(in: name).isEmpty
                || versions.count > 1 && (current.isDeviceOnly || heads?.rivals.isEmpty == false)
            return SharedHeads(name: name, ids: versions.map(\.id), value: isContested ? nil : newest)
        }
    }

    /// Opens a version that is to be passed on: its fields, and its bytes or else its blob.
    package func open(_ version: Version) throws -> (fields: Fields, bytes: Bytes?, large: Outgoing?) {
        let (value, fields) = try transaction.open(version)
        tables.effects.note(.read, version.name)
        return (fields, value.inlineBytes, value.inlineBytes == nil ? try outgoing(version) : nil)
    }

    /// The items of which `repair` lost versions that the store may have.
    package func itemsToRecover() throws -> Set<ItemName> {
        Set(try tables.settings.all(under: Recovery.wantedPrefix).map { ItemName(stored: $0.key) })
    }

    /// Those, and the items whose newest version is still lost.
    package func itemsWithLosses() throws -> [ItemName] {
        try itemsToRecover().union(tables.lostItems().map(\.name)).sorted()
    }

    /// Those of an item's `versions` that would take the place of lost ones.
    package func recoverable(_ versions: [SharedVersion], of name: ItemName) throws -> Set<ID<Version>> {
        Set(try Recovery(of: name, from: versions, in: tables).matches.values.map(\.id))
    }

    /// The newest version of each item, but for versions that are for this device only.
    package func currentVersions() throws -> [(name: ItemName, id: ID<Version>)] {
        var found: [(ItemName, ID<Version>)] = []
        try tables.connection.query("SELECT name, id, max(number) FROM versions WHERE flags & 1 = 0 GROUP BY name") {
            if let id = ID<Version>($0.blob(1)) { found.append((ItemName(stored: $0.blob(0)), id)) }
        }
        return found
    }

    /// Whether sharing the account would tell other devices of any item, even a removed one.
    package func hasHistory() throws -> Bool {
        try tables.connection.first(
            "SELECT 1 FROM versions WHERE flags & 1 = 0 UNION ALL SELECT 1 FROM past WHERE removal < 4"
        ) { _ in true } ?? false
    }

    /// The items of which some version has been sent or received, in order, and whether each still exists.
    package func sharedItems() throws -> [(name: ItemName, exists: Bool)] {
        var items: [(ItemName, Bool)] = []
        try tables.forEachKnownName { name in
            let isSent = { (node: Lineage.Node) in
                try node.fate != .removal
                    && !tables.queue.contains(QueuedVersion(name, number: node.number, isRemoval: false))
            }
            guard try Lineage(of: name, in: tables).nodes.values.contains(where: isSent) else { return }
            items.append((name, try !tables.numbers(of: name).isEmpty))
        }
        return items
    }

    /// Visits every shared version of a snapshot, values first, or returns false at once if some are queued.
    ///
    /// The row digest is checked on the way, so nothing may count until this returns.
    package static func forEachVersion(in snapshot: Snapshot, _ each: (Outgoing) throws -> Void) throws -> Bool {
        let (reader, tables) = (Self(snapshot.items), snapshot.tables)
        guard try tables.queue.front(limit: 1).isEmpty else { return false }
        try tables.scan { try reader.outgoing($0).map(reader.withOrigin).map(each) }
        try tables.connection.query("SELECT * FROM past") {
            try reader.outgoing(PastVersion($0)).map(reader.withOrigin).map(each)
        }
        return true
    }

    private func withOrigin(_ outgoing: Outgoing) throws -> Outgoing {
        var outgoing = outgoing
        outgoing.version.origin = try tables.provenance.origin(of: outgoing.version.id, in: outgoing.version.name)
        return outgoing
    }

    private func hasSameValue(_ first: Version, _ second: Version) throws -> Bool {
        guard first.size == second.size, let one = try tables.cipher.openIfHere(first) else { return false }
        return try tables.account.content(of: one.value)
            .hasSameBytes(as: tables.account.content(of: transaction.open(second).value))
    }

    /// Returns nil for a version that is for this device only. A damaged one throws, so that damage does not spread.
    private func outgoing(_ version: Version) throws -> Outgoing? {
        guard !version.isDeviceOnly else { return nil }
        let value = try transaction.open(version).value
        let content = SharedVersion.Content(
            expires: version.expires, size: version.size, key: Box(try Key(copying: value.key)),
            body: version.sealedBody)
        return Outgoing(
            version: SharedVersion(
                name: version.name, id: version.id, parents: version.parents, created: version.created, fate: .value,
                content: content),
            blob: try version.blob.map {
                try Blobs(in: tables.account.directory).file($0, size: version.size, name: version.name)
            })
    }

    /// The same, but a damaged version comes without its value.
    private func salvaged(_ version: Version) throws -> Outgoing? {
        var whole: Outgoing?
        guard let damage = try damage(in: { whole = try outgoing(version) }) else { return whole }
        return outgoing(PastVersion(version, as: .superseded)).map {
            Outgoing(version: $0.version, blob: nil, damage: damage)
        }
    }

    private func outgoing(_ past: PastVersion) -> Outgoing? {
        guard let fate = PastVersion.sharedFate(removal: past.removal), let id = ID<Version>(past.id) else {
            return nil
        }
        let version = SharedVersion(
            name: ItemName(stored: past.name), id: id, parents: ID.list(past.parents),
            created: Timestamp(seconds: past.created), fate: fate, content: nil)
        return Outgoing(version: version, blob: nil)
    }
}
