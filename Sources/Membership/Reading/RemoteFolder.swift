import Store
import VaultBasics

/// One account's folder in a store. A *series* is a subfolder of objects that are named by number and hash.
package struct RemoteFolder {
    /// How many invalid or unexpected objects a series may hold before sync refuses it.
    package static let strayLimit = 64
    package static let pageSize = 1000

    package let store: any ObjectStore
    package let name: String

    package init(store: any ObjectStore, name: String) { (self.store, self.name) = (store, name) }

    package func path(_ name: String) -> String { "\(self.name)/\(name)" }

    package func put(_ name: String, _ bytes: Bytes) throws { try store.put(path(name), bytes) }
    package func delete(_ name: String) throws { try store.delete(path(name)) }

    /// An object, or nil if it is missing or over `limit`.
    package func get(_ name: String, limit: Int) throws -> Bytes? {
        try unless(.damaged) { try store.get(path(name), limit: limit) } ?? nil
    }

    /// Puts `bytes` as object `number` of a series.
    @discardableResult package func put(_ bytes: Bytes, number: Int, in series: String) throws -> Head {
        let head = Head(number: number, of: bytes)
        try put("\(series)/\(head)", bytes)
        return head
    }

    /// An object of a series, or nil unless it is there and matches its name.
    package func get(_ head: Head, in series: String, limit: Int = ObjectContent.sizeLimit) throws -> Bytes? {
        try get("\(series)/\(head)", limit: limit).flatMap { Digest(of: $0[...]) == head.digest ? $0 : nil }
    }

    /// One page of a series, from the number of `start` on.
    package func page(of series: String, from start: Head) throws -> (heads: [Head], isLast: Bool) {
        let names = try store.list(path(series), after: start.stem, limit: Self.pageSize)
        return (names.compactMap(Head.init(name:)), names.count < Self.pageSize)
    }

    /// All of a series that should have no more than `limit` objects.
    package func all(of series: String, limit: Int) throws -> [Head] {
        var names: [String] = []
        while names.count <= limit + Self.strayLimit {
            let page = try store.list(path(series), after: names.last ?? "", limit: Self.pageSize)
            names += page
            if page.count < Self.pageSize { return names.compactMap(Head.init(name:)) }
        }
        throw tooManyStrays(series)
    }

    package func tooManyStrays(_ series: String) -> VaultError {
        VaultError(
            .damaged, "the remote's folder \(path(series)) is full of objects that do not belong there",
            remedy: "find out who can write to the store, and delete what they added")
    }

    package func rolledBack(_ name: String) -> VaultError {
        VaultError(
            .damaged, "the remote was rolled back: its object \(path(name)) is gone",
            remedy: "if the store lags behind a compaction, sync again later; otherwise put its newer files back, or "
                + Remedy.restock)
    }

    /// The error for an object that is missing or does not match its name. It may be late, or tampered with.
    package func incomplete(_ name: String) -> VaultError {
        VaultError(
            .busy, "the remote's object \(path(name)) has not arrived whole, or was altered",
            remedy: "sync again when the store has caught up; if it never does, \(Remedy.restock)")
    }
}

package enum Remedy {
    package static let afresh =
        "start afresh: `vaultctl remote remove` everywhere, `remote add` on one device, and invite the others"
    /// For objects that the store has lost or damaged.
    package static let restock = "have an admin run `vaultctl remote compact --skip-damaged`"
}
