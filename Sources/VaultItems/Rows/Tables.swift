import VaultBasics
import VaultDatabase
import VaultModel
import VaultSystem

/// An account's rows, for the length of one transaction. Every change goes through here and keeps the digest right.
final class Tables {
    let connection: Connection
    let account: AccountContext
    let cipher: VersionCipher
    let settings: SettingsTable
    let queue: SyncQueue
    let trash: TrashTable
    let losses: LossMarks
    let effects = TransactionEffects()
    /// The removal that versions of that name join when they go to the trash.
    var openTrashEntry: (name: ItemName, entry: Int)?
    /// How many rows this transaction has added to `past`, if any.
    var addedToPast: Int?
    private let digest: RowDigest
    private var knownClock: ExpiryClock?

    init(_ connection: Connection, of account: AccountContext) throws {
        (self.connection, self.account) = (connection, account)
        cipher = VersionCipher(account)
        digest = try RowDigest(account.keys)
        settings = SettingsTable(connection: connection, digest: digest)
        (queue, trash, losses) = (SyncQueue(settings), TrashTable(settings, effects: effects), LossMarks(settings))
    }

    func clock() throws -> ExpiryClock {
        let clock = try knownClock ?? ExpiryClock(stored: settings, now: account.environment.instant)
        knownClock = clock
        return clock
    }

    /// Gives what a version adds to the digest, on any thread.
    var hasher: @Sendable (Version) -> UInt128 { { [hash = digest.hash] in hash($0.digestInput) } }

    /// Inserts `version`. A `hash` is what `hasher` gave for it.
    func insert(_ version: Version, hash: UInt128? = nil) throws {
        try connection.execute(
            "INSERT INTO versions VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values: version.columns)
        digest.add(hash: hash ?? digest.hash(version.digestInput))
        if let blob = version.blob { effects.adopt(blob) }
    }

    func delete(_ version: Version) throws {
        try connection.execute(
            "DELETE FROM versions WHERE name = ? AND number = ?", .blob(version.name.bytes), .integer(version.number))
        digest.subtract(version.digestInput)
        if let blob = version.blob { effects.release(blob) }
    }

    func insert(_ past: PastVersion) throws {
        try connection.execute(
            "INSERT INTO past VALUES(?, ?, ?, ?, ?, ?)", .blob(past.name), .integer(past.number), .blob(past.id),
            .blob(past.parents), .integer(past.created), .integer(past.removal))
        digest.add(past.digestInput)
        addedToPast = (addedToPast ?? 0) + 1
    }

    func delete(_ past: PastVersion) throws {
        try connection.execute(
            "DELETE FROM past WHERE name = ? AND number = ?", .blob(past.name), .integer(past.number))
        digest.subtract(past.digestInput)
    }

    /// Marks the history of an item as for this device only, so that sharing the account does not give its name away.
    func hidePast(of name: ItemName) throws {
        var rows: [PastVersion] = []
        try connection.query("SELECT * FROM past WHERE name = ? AND removal < 4", .blob(name.bytes)) {
            rows.append(PastVersion($0))
        }
        for var row in rows {
            try delete(row)
            row.removal += 4
            try insert(row)
        }
    }

    /// Visits every row, with the versions in order of name and number, and then throws if the digest differs.
    ///
    /// `asStored` gives up that order, and with it the decrypting of a page for almost every row of a large table.
    func scan(
        asStored: Bool = false, settings: (Bytes, Bytes) throws -> Void = { _, _ in },
        past: (PastVersion) throws -> Void = { _ in }, trash: (TrashedVersion) throws -> Void = { _ in },
        versions: (Version) throws -> Void
    ) throws {
        try scan(
            asStored: asStored, settings: settings, past: past, trash: trash, prepare: { _ in },
            versions: { version, _ in try versions(version) })
    }

    /// The same, and each version comes with what `prepare` has made of it on some other thread.
    func scan<Prepared: Sendable>(
        asStored: Bool = false, settings: (Bytes, Bytes) throws -> Void, past: (PastVersion) throws -> Void,
        trash: (TrashedVersion) throws -> Void, prepare: @escaping @Sendable (Version) throws -> Prepared,
        versions: (Version, Prepared) throws -> Void
    ) throws {
        var sum = try self.settings.scan(settings) &+ self.trash.scan(trash)
        try connection.query("SELECT * FROM past") { row in
            let version = PastVersion(row)
            sum &+= digest.hash(version.digestInput)
            try past(version)
        }
        let rows = RowPipeline { [hasher] in try (hasher($0), prepare($0)) }
        func visit(_ version: Version, _ output: (hash: UInt128, prepared: Prepared)) throws {
            sum &+= output.hash
            try versions(version, output.prepared)
        }
        let reading = Result {
            try connection.query(asStored ? "SELECT * FROM versions" : "SELECT * FROM versions ORDER BY name, number") {
                let version = try Version($0)
                try rows.add(version, size: version.bodySize, each: visit)
            }
        }
        // The rows before a damaged one are whole, and a rescue wants them.
        try rows.finish(each: visit)
        try reading.get()
        guard try sum == self.settings.storedDigest() else {
            throw VaultError.damaged("the database is pieced together from different times")
        }
    }
}
