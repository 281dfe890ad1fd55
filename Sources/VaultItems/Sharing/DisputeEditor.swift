import VaultBasics
import VaultModel

/// Starts and ends disputes over versions that this device took, and that the others refuse.
package struct DisputeEditor {
    let transaction: WriteTransaction
    private var tables: Tables { transaction.tables }

    /// Marks those of `ids` that the item has. They are not sent, and the current one is not served.
    package func add(_ ids: [ID<Version>], in name: ItemName) throws {
        let nodes = try Lineage(of: name, in: tables).nodes
        let all = Set(try ids + tables.provenance.disputed(in: name)).filter { nodes[$0] != nil }
        for node in all.compactMap({ nodes[$0] }) { try tables.queue.remove(node.queued(in: name)) }
        if !all.isEmpty { try tables.provenance.setDisputed(all, in: name) }
    }

    /// Queues the item, so that it reaches the others as this device's own change.
    package func vouch(for name: ItemName) throws {
        try tables.provenance.setDisputed([], in: name)
        try transaction.offerAgain(name)
    }

    /// Puts in the trash the disputed versions that a sound one has replaced, and queues what links that to its past.
    ///
    /// A reader can replace nothing, so there it is enough that another value or removal stands beside them.
    ///
    /// - Returns: Whether there were any.
    package func settle(_ name: ItemName, isReader: Bool) throws -> Bool {
        let ids = Set(try tables.provenance.disputed(in: name))
        var lineage = try Lineage(of: name, in: tables)
        let before = lineage.replaced
        for id in ids { lineage.nodes[id]?.fate = .superseded }
        let hasRival = isReader && lineage.nodes.contains { $1.fate != .superseded && !before.contains($0) }
        let settled = hasRival ? ids : ids.intersection(lineage.replaced)
        guard !settled.isEmpty else { return false }
        for (id, node) in lineage.nodes where settled.contains(id) {
            if let version = try tables.version(node.number, of: name) {
                try Remover(transaction, origin: .sync).discard(version)
            } else if var past = try tables.past(node.number, of: name) {
                try tables.delete(past)
                past.removal = Fate.superseded.rawValue
                try tables.insert(past)
            }
            if !isReader { try tables.queue.add(node.queued(in: name)) }
        }
        try tables.provenance.setDisputed(ids.subtracting(settled), in: name)
        try transaction.updateHeads(of: name)
        return true
    }

    /// Drops the disputed versions that are about to come again from a sound source, which may have other contents.
    func makeWay(for versions: [SharedVersion], in name: ItemName) throws {
        let ids = Set(try tables.provenance.disputed(in: name))
        let again = ids.intersection(versions.filter { $0.fate != .superseded }.map(\.id))
        guard !again.isEmpty else { return }
        for (id, node) in try Lineage(of: name, in: tables).nodes where again.contains(id) {
            try tables.version(node.number, of: name).map(tables.delete)
            try tables.past(node.number, of: name).map(tables.delete)
        }
        try tables.provenance.setDisputed(ids.subtracting(again), in: name)
        try transaction.updateHeads(of: name)
    }
}
