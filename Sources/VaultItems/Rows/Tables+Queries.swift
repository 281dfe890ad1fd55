import VaultBasics
import VaultDatabase
import VaultModel

extension Tables {
    /// What a row counts for in progress, beside the bytes of its value.
    static let unitsPerRow = 8192

    /// The newest version that has a value.
    func current(_ name: ItemName) throws -> Version? {
        try connection.first("SELECT * FROM versions WHERE name = ? ORDER BY number DESC LIMIT 1", .blob(name.bytes)) {
            try version(in: $0, of: name)
        }
    }

    func version(_ number: Int, of name: ItemName) throws -> Version? {
        try connection.first(
            "SELECT * FROM versions WHERE name = ? AND number = ?", .blob(name.bytes), .integer(number)
        ) {
            try version(in: $0, of: name)
        }
    }

    /// The numbers of the versions that have a value, oldest first.
    func numbers(of name: ItemName) throws -> [Int] {
        var numbers: [Int] = []
        try connection.query("SELECT number FROM versions WHERE name = ? ORDER BY number", .blob(name.bytes)) {
            numbers.append($0.integer(0))
        }
        return numbers
    }

    /// Visits an item's versions, oldest first, one at a time. `each` may change the tables.
    func forEachVersion(of name: ItemName, _ each: (Version) throws -> Void) throws {
        for number in try numbers(of: name) {
            if let version = try version(number, of: name) { try each(version) }
        }
    }

    /// The newest entry in the history of `name` that has no value.
    func lastPast(_ name: ItemName) throws -> PastVersion? {
        try connection.first(
            "SELECT * FROM past WHERE name = ? ORDER BY number DESC LIMIT 1", .blob(name.bytes), read: PastVersion.init)
    }

    func past(_ number: Int, of name: ItemName) throws -> PastVersion? {
        try connection.first(
            "SELECT * FROM past WHERE name = ? AND number = ?", .blob(name.bytes), .integer(number),
            read: PastVersion.init)
    }

    /// Visits, in order, each name that has or once had a value. `each` may change the tables.
    func forEachKnownName(_ each: (ItemName) throws -> Void) throws {
        var last = Bytes([0])
        while true {
            var names: [ItemName] = []
            try connection.query(
                "SELECT name FROM versions WHERE name > ?1 UNION SELECT name FROM past WHERE name > ?1 ORDER BY 1 LIMIT 1000",
                .blob(last)
            ) { names.append(ItemName(stored: $0.blob(0))) }
            guard let end = names.last, last.lexicographicallyPrecedes(end.bytes) else { return }
            try names.forEach(each)
            last = end.bytes
        }
    }

    /// Up to `limit` names that `prefix` covers, in order, from the first that comes after `last`.
    func names(_ prefix: Prefix, after last: ItemName? = nil, limit: Int) throws -> [ItemName] {
        var names: [ItemName] = []
        if last == nil, prefix.coversStem, let stem = prefix.stem, try !numbers(of: stem).isEmpty { names.append(stem) }
        let (lower, upper) = prefix.bounds
        try connection.query(
            "SELECT DISTINCT name FROM versions WHERE name > ? AND name < ? ORDER BY name LIMIT ?",
            .blob(last == prefix.stem ? lower : last?.bytes ?? lower), .blob(upper), .integer(limit - names.count)
        ) { names.append(ItemName(stored: $0.blob(0))) }
        return names
    }

    func itemCount() throws -> Int {
        try connection.first("SELECT count(*) FROM (SELECT DISTINCT name FROM versions)") { $0.integer(0) } ?? 0
    }

    /// Whether some name continues `name` with a slash.
    func hasChildren(_ name: ItemName) throws -> Bool {
        try !names(Prefix(stem: name, coversStem: false), limit: 1).isEmpty
    }

    /// Versions whose time is up.
    func expired(at now: Timestamp, limit: Int = .max) throws -> [(name: ItemName, number: Int)] {
        var versions: [(ItemName, Int)] = []
        try connection.query(
            "SELECT name, number FROM versions WHERE expires <= ? LIMIT ?", .integer(now.seconds), .integer(limit)
        ) {
            versions.append((ItemName(stored: $0.blob(0)), $0.integer(1)))
        }
        return versions
    }

    /// Whether a version's time is up, surely enough for it to lose its row.
    func isOver(_ version: Version) throws -> Bool {
        guard let end = version.expires, case let clock = try clock() else { return false }
        return try clock.isOver(from: version.created, to: end)
            || clock.hasReached(end) && arrivedExpired(version) && settings.trashPeriod() != nil
    }

    func arrivedExpired(_ version: Version) throws -> Bool {
        try version.expires != nil && settings.value(Remover.arrivedExpiredPrefix + version.id.bytes) != nil
    }

    /// The items that no longer exist because their current version has expired, though their rows still do.
    func expiredItems(at now: Timestamp) throws -> Set<ItemName> {
        Set(try expired(at: now).filter { try numbers(of: $0.name).last == $0.number }.map(\.name))
    }

    /// The items that still have versions, but whose newest one `repair` found lost.
    func outdatedItems() throws -> [ItemName] {
        try losses.all().filter { try numbers(of: $0.name).last ?? .max < $0.number }.map(\.name)
    }

    /// The items whose newest version `repair` found lost, and that have not been stored since.
    func lostItems() throws -> [(name: ItemName, number: Int)] {
        try losses.all().filter { try numbers(of: $0.name).last ?? 0 < $0.number }
    }

    /// The items that are bound to one machine. If one was filed on another machine, its older versions may not be.
    func deviceOnlyItems() throws -> Set<ItemName> {
        var names: Set<ItemName> = []
        try connection.query("SELECT name FROM versions WHERE flags & 1") { names.insert(ItemName(stored: $0.blob(0))) }
        return names
    }

    /// Where each large value is, in an item or in the trash, if its key is older than `generation`.
    func largeValues(before generation: Int = .max) throws -> [(blob: BlobID, size: Int)] {
        var values: [(BlobID, Int)] = []
        try connection.query(
            "SELECT blob, size FROM versions WHERE blob IS NOT NULL AND generation < ?", .integer(generation)
        ) {
            if let blob = BlobID($0.blob(0)) { values.append((blob, $0.integer(1))) }
        }
        return try values + trash.largeValues(before: generation)
    }

    func version(withBlob blob: BlobID) throws -> Version? {
        try connection.first("SELECT * FROM versions WHERE blob = ?", .blob(blob.bytes), read: Version.init)
    }

    /// The units of progress in visiting every row, and in reading every large value if `withBlobs`.
    func work(withBlobs: Bool) -> Int? {
        guard let rows = try? connection.first("SELECT count(*) FROM versions", read: { $0.integer(0) }),
            let large = withBlobs ? try? largeValues() : []
        else { return nil }
        return large.reduce(rows * Self.unitsPerRow) { $0 &+ $1.size }
    }

    /// An index from another time can lead to the row of another item.
    private func version(in row: Row, of name: ItemName) throws -> Version {
        let version = try Version(row)
        guard version.name == name else { throw VaultError.damaged("the database's index leads to another item") }
        return version
    }
}
