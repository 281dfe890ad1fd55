import VaultBasics
import VaultCrypto
import VaultModel

/// What sync can do inside one transaction.
package struct ReplicaUpdate {
    private let transaction: WriteTransaction
    private let adopt: (String) throws -> BlobID
    private var tables: Tables { transaction.tables }

    /// `adopt` takes the file of a finished download as a blob of this write.
    package init(_ transaction: WriteTransaction, adopt: @escaping (String) throws -> BlobID) {
        (self.transaction, self.adopt) = (transaction, adopt)
    }

    /// Stores a piece of sync's state, or drops it for nil.
    package func set(_ key: String, to value: Bytes?) throws {
        try tables.settings.set(ReplicaReader.statePrefix + key.bytes, to: value)
    }

    /// Makes the account shared, with `root` as this device's key, and queues everything that it holds.
    package func share(as root: Box<Key<SyncRoot>>) throws {
        try unshare()
        try tables.queue.reset(root: tables.cipher.wrap(root: root.value))
        try tables.forEachKnownName(transaction.offer)
        for name in try tables.outdatedItems() {
            tables.effects.warnings.append(
                "\(name.quoted) lost its newest version to damage, so other devices get an earlier one")
        }
    }

    /// Forgets the root, the queue and all of sync's state. Items stay as they are, conflicts too.
    package func unshare() throws { try Self.unshare(tables) }

    static func unshare(_ tables: Tables) throws {
        try tables.settings.unsetAll(under: ReplicaReader.statePrefix)
        try tables.settings.unsetAll(under: Provenance.originPrefix)
        try tables.queue.reset(root: nil)
        tables.effects.noteManagement()
    }

    package func noteManagement() { tables.effects.noteManagement() }

    package func unqueue(_ versions: [QueuedVersion]) throws {
        for version in versions { try tables.queue.remove(version) }
    }

    package var disputes: DisputeEditor { DisputeEditor(transaction: transaction) }

    /// Queues every version again that is not disputed.
    package func offerEverything() throws { try tables.forEachKnownName(transaction.offerAgain) }

    /// Queues some versions of an item again.
    package func offer(_ ids: [ID<Version>], in name: ItemName) throws {
        let nodes = try Lineage(of: name, in: tables).nodes
        for node in ids.compactMap({ nodes[$0] }) { try tables.queue.add(node.queued(in: name)) }
    }

    package func hasOrigin(_ version: SharedVersion) throws -> Bool {
        try tables.provenance.origin(of: version.id, in: version.name) != nil
    }

    package func setOrigin(of version: SharedVersion) throws {
        try tables.provenance.setOrigin(version.origin, of: version.id, in: version.name)
    }

    /// Puts back what `repair` found lost, out of `versions`, which are all that the store has of those items.
    ///
    /// - Returns: The numbers of each item's versions that are back.
    package func recover(_ versions: [ItemName: [SharedVersion]]) throws -> [ItemName: [Int]] {
        var recovered: [ItemName: [Int]] = [:]
        for (name, versions) in versions {
            let recovery = try Recovery(of: name, from: versions, in: tables)
            try recovery.apply(in: transaction) { try adopt(Layout.download(for: $0.id)) }
            recovered[name] = Array(recovery.matches.keys)
        }
        try tables.settings.unsetAll(under: Recovery.wantedPrefix)
        return recovered
    }

    /// Merges versions from another device, and returns the ids of those that were new.
    package func merge(_ versions: [SharedVersion]) throws -> Set<ID<Version>> {
        let hasDisputes = try tables.settings.count(under: Provenance.disputePrefix) > 0
        var changed: Set<ID<Version>> = []
        for (name, versions) in Dictionary(grouping: versions, by: \.name).sorted(by: { $0.key < $1.key }) {
            if hasDisputes { try disputes.makeWay(for: versions, in: name) }
            let added = try transaction.merge(versions, into: name) { try adopt(Layout.download(for: $0.id)) }
            // Of two sources of one version, the first that had its value is written last.
            let sources = versions.filter { added.contains($0.id) }.reversed()
            try (sources.filter { $0.content == nil } + sources.filter { $0.content != nil }).forEach(setOrigin)
            changed.formUnion(added)
        }
        try Remover.destroyExpired(in: transaction)
        return changed
    }
}
