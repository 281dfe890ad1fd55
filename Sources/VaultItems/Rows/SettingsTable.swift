import VaultBasics
import VaultDatabase

/// An account's records other than its items, as keys and values, for the length of one transaction.
package struct SettingsTable {
    package static let defaultKeep = 10
    package static let defaultTrash = Period(seconds: 30 * Timestamp.day)
    package static let keepRange = 1...10_000
    static let digestKey = "digest".bytes
    static let keepKey = "keep".bytes
    static let trashKey = "trash".bytes

    let connection: Connection
    let digest: RowDigest

    package func value(_ key: Bytes) throws -> Bytes? {
        try connection.first("SELECT value FROM settings WHERE key = ?", .blob(key)) { $0.blob(0) }
    }

    /// A value that is stored in decimal.
    package func number(_ key: Bytes) throws -> Int? {
        try value(key).flatMap { Int(String(decoding: $0, as: UTF8.self)) }
    }

    /// Stores `value`, or for nil removes the key.
    package func set(_ key: Bytes, to value: Bytes?) throws {
        guard let value else { return _ = try unset(key) }
        if let old = try self.value(key) { digest.subtract(Self.digestInput(key, old)) }
        try store(key, value)
        digest.add(Self.digestInput(key, value))
    }

    /// How many versions of each item the account keeps.
    package func keep() throws -> Int { try number(Self.keepKey) ?? Self.defaultKeep }
    package func setKeep(_ count: Int) throws { try set(Self.keepKey, to: String(count).bytes) }

    /// How long the trash keeps what is removed, or nil if the account has no trash.
    package func trashPeriod() throws -> Period? { try number(Self.trashKey).map(Period.init(seconds:)) }

    package func setTrashPeriod(_ period: Period?) throws {
        if period != nil { try connection.run(script: Schema.trash) }
        try set(Self.trashKey, to: period.map { String($0.seconds).bytes })
    }

    /// The settings whose keys start with `prefix`, in order, with that left off each key. The byte after `prefix` is never 255.
    func all(under prefix: Bytes, limit: Int = .max) throws -> [(key: Bytes, value: Bytes)] {
        var found: [(Bytes, Bytes)] = []
        try connection.query(
            "SELECT * FROM settings WHERE key >= ? AND key < ? ORDER BY key LIMIT ?", .blob(prefix),
            .blob(prefix + [255]), .integer(limit)
        ) { found.append((Bytes($0.blob(0).dropFirst(prefix.count)), $0.blob(1))) }
        return found
    }

    func count(under prefix: Bytes) throws -> Int {
        try connection.first(
            "SELECT count(*) FROM settings WHERE key >= ? AND key < ?", .blob(prefix), .blob(prefix + [255])
        ) { $0.integer(0) } ?? 0
    }

    /// Returns whether there was such a setting.
    @discardableResult func unset(_ key: Bytes) throws -> Bool {
        guard let old = try value(key) else { return false }
        try connection.execute("DELETE FROM settings WHERE key = ?", .blob(key))
        digest.subtract(Self.digestInput(key, old))
        return true
    }

    func unsetAll(under prefix: Bytes) throws {
        while case let found = try all(under: prefix, limit: 1000), !found.isEmpty {
            for (key, _) in found where try !unset(prefix + key) {
                throw VaultError.damaged("the pages of the database do not fit together")
            }
        }
    }

    /// Visits every setting but the digest, and returns what they add to it.
    func scan(_ each: (Bytes, Bytes) throws -> Void) throws -> UInt128 {
        var sum: UInt128 = 0
        try connection.query("SELECT * FROM settings WHERE key != ?", .blob(Self.digestKey)) { row in
            sum &+= digest.hash(Self.digestInput(row.blob(0), row.blob(1)))
            try each(row.blob(0), row.blob(1))
        }
        return sum
    }

    /// A number that differs for each state of the account's rows, with this transaction's changes so far.
    package func stateMark() throws -> UInt128 { try storedDigest() &+ (digest.change ?? 0) }

    func storedDigest() throws -> UInt128 { RowDigest.number(try value(Self.digestKey) ?? []) }

    /// This must be the transaction's last change.
    func storeDigest() throws {
        if let change = digest.change.take() { try store(Self.digestKey, RowDigest.bytes(storedDigest() &+ change)) }
    }

    private func store(_ key: Bytes, _ value: Bytes) throws {
        try connection.execute("REPLACE INTO settings VALUES(?, ?)", .blob(key), .blob(value))
    }

    static func digestInput(_ key: Bytes, _ value: Bytes) -> Bytes {
        BinaryWriter.encode {
            $0.u8(3)
            $0.counted(key)
            $0.counted(value)
        }
    }
}
