import VaultBasics
import VaultModel

/// A whole account as it was at one moment, for work that reads all of it and may take long.
///
/// What is opened here is not logged by name: the purpose that the snapshot was taken for is logged once.
package struct Snapshot {
    package let items: ReadTransaction
    let explain: (any Error) -> any Error

    var tables: Tables { items.tables }
    package var now: Timestamp { items.now }

    package func open(_ version: Version) throws -> (value: Value, fields: Fields) { try items.open(version) }
    package func content(of value: Value, name: ItemName) throws -> any ByteSource {
        try tables.account.content(of: value, name: name)
    }

    /// Whether `name` has a version, even one that has expired.
    package func contains(_ name: ItemName) throws -> Bool { try tables.current(name) != nil }
    package func hasChildren(_ name: ItemName) throws -> Bool { try tables.hasChildren(name) }
    package func expiredItems() throws -> Set<ItemName> { try tables.expiredItems(at: now) }
    package func deviceOnlyItems() throws -> Set<ItemName> { try tables.deviceOnlyItems() }
    package func conflicts() throws -> [Conflict] { try tables.conflicts() }

    /// The items that still have versions, but whose newest one `repair` found lost.
    package func outdatedItems() throws -> [ItemName] { try tables.outdatedItems() }

    /// The items whose newest version `repair` found lost, and that have not been stored since.
    package func lostItems() throws -> [(name: ItemName, number: Int)] { try tables.lostItems() }

    /// The units of progress in visiting every row and reading every large value.
    package var work: Int? { tables.work(withBlobs: true) }
    package func advanceProgressByOneRow() { tables.account.environment.progress?.advance(by: Tables.unitsPerRow) }

    /// The items that `isWanted`, which may ask for the fields that are no secret. They come in no order, which is fastest.
    package func names(where isWanted: (ItemName, () throws -> ShownFields) throws -> Bool) throws -> [ItemName] {
        var names: [ItemName] = []
        try tables.connection.query(
            "SELECT * FROM versions AS v WHERE number = (SELECT max(number) FROM versions WHERE name = v.name)"
        ) { row in
            let version = try Version(row)
            guard !version.isExpired(at: now) else { return }
            if try isWanted(version.name, { try items.shownFields(of: version) }) { names.append(version.name) }
        }
        return names
    }

    /// Opens each item that `prefix` covers, in order of name, and returns those left out as for one device only.
    ///
    /// The row digest is checked after the last item, so nothing should be passed on until this returns.
    package func forEachItem(_ prefix: Prefix, _ each: (Item) throws -> Void) throws -> [ItemName] {
        let (lower, upper) = prefix.bounds
        let conflicts = try Dictionary(tables.conflicts().map { ($0.name, $0) }) { first, _ in first }
        let hasDisputes = try tables.settings.count(under: Provenance.disputePrefix) > 0
        var deviceOnly: [ItemName] = []
        func visit(_ version: Version) throws {
            let name = version.name
            let isBelow = lower.lexicographicallyPrecedes(name.bytes) && name.bytes.lexicographicallyPrecedes(upper)
            guard isBelow || prefix.coversStem && name == prefix.stem, !version.isExpired(at: now) else { return }
            guard !version.isDeviceOnly else { return deviceOnly.append(name) }
            if let conflict = conflicts[name] { throw conflict.error }
            try tables.losses.refuse(version)
            if hasDisputes { try tables.provenance.refuse(version) }
            try each(items.item(version))
        }
        // Only the next row shows whether a version is the current one.
        var held: Version?
        try items.scan { version in
            if let held, held.name != version.name { try visit(held) }
            held = version
        }
        try held.map(visit)
        return deviceOnly
    }
}
