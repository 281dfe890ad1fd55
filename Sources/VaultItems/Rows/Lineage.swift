import VaultBasics
import VaultDatabase
import VaultModel

/// What has become of a version. The raw values are stored and sent.
package enum Fate: Int, Sendable {
    /// Its value is gone, and a later version has taken its place.
    case superseded = 0
    /// It is the tombstone of a removed item.
    case removal = 1
    /// Its time was up before anything had taken its place.
    case expired = 2
    case value = 3
}

/// The graph that an item's versions form by their parents. Versions for this device only are no part of it.
struct Lineage {
    struct Node {
        let number: Int
        let parents: [ID<Version>]
        var fate: Fate

        func queued(in name: ItemName) -> QueuedVersion {
            QueuedVersion(name, number: number, isRemoval: fate == .removal)
        }
    }

    var nodes: [ID<Version>: Node] = [:]
    /// The highest number of any row, and of a value for this device only.
    private(set) var last: (number: Int, deviceOnly: Int?) = (0, nil)

    init(of name: ItemName, in tables: Tables) throws {
        try tables.connection.query(
            "SELECT number, id, parents, flags FROM versions WHERE name = ? ORDER BY number", .blob(name.bytes)
        ) { row in
            if row.integer(3) & 1 != 0 { last.deviceOnly = row.integer(0) }
            try add(row, fate: row.integer(3) & 1 == 0 ? .value : nil)
        }
        try tables.connection.query("SELECT number, id, parents, removal FROM past WHERE name = ?", .blob(name.bytes)) {
            try add($0, fate: PastVersion.sharedFate(removal: $0.integer(3)))
        }
    }

    /// The versions that something has replaced. A superseded one replaces nothing until its own successor is known.
    var replaced: Set<ID<Version>> { ancestors { $0 != .superseded } }

    /// The versions whose values a removal or an expiry destroys.
    var doomed: Set<ID<Version>> { ancestors { $0 == .removal || $0 == .expired } }

    /// The versions that are nobody's parent, newest first.
    var tips: [ID<Version>] {
        let parents = Set(nodes.values.lazy.flatMap(\.parents))
        return nodes.filter { !parents.contains($0.key) }.sorted { $0.value.number > $1.value.number }.map(\.key)
    }

    /// Whether a value that arrives for `id` is worth keeping, given what is `replaced` already.
    func lacksValue(of id: ID<Version>, replaced: Set<ID<Version>>) -> Bool {
        (nodes[id]?.fate ?? .superseded) == .superseded && !replaced.contains(id)
    }

    private func ancestors(of isChosen: (Fate) -> Bool) -> Set<ID<Version>> {
        var found: Set<ID<Version>> = []
        var waiting = nodes.values.filter { isChosen($0.fate) }.flatMap(\.parents)
        while let id = waiting.popLast() {
            if found.insert(id).inserted { waiting += nodes[id]?.parents ?? [] }
        }
        return found
    }

    private mutating func add(_ row: Row, fate: Fate?) throws {
        guard let id = ID<Version>(row.blob(1)) else { throw VaultError.damaged("a row of the database is malformed") }
        last.number = max(last.number, row.integer(0))
        if let fate { nodes[id] = Node(number: row.integer(0), parents: ID.list(row.blob(2)), fate: fate) }
    }
}
