import VaultBasics
import VaultModel

/// A version that has been opened. Its content can still be read when the transaction is over, and holds no lock.
package struct Item {
    package let version: Version
    package let fields: Fields
    package let content: any ByteSource

    package init(version: Version, fields: Fields, content: any ByteSource) {
        (self.version, self.fields, self.content) = (version, fields, content)
    }
}

/// An account as it is at one moment. Each value that is opened is noted for the log, and what has expired is hidden.
package struct ReadTransaction {
    let tables: Tables
    let now: Timestamp

    package var settings: SettingsTable { tables.settings }
    package var effects: TransactionEffects { tables.effects }

    /// Opens the current version of `name`, or the one numbered `number`.
    package func get(_ name: ItemName, version number: Int? = nil) throws -> Item {
        try item(find(name, number: number))
    }

    /// Opens a version with one of its fields as the content. That works even if a large value's file is damaged.
    package func field(_ key: String, of name: ItemName, version number: Int? = nil) throws -> Item {
        let version = try find(name, number: number)
        let fields = try open(version).fields
        let text = try fields.text(key, of: name)
        effects.note(.read, name)
        return Item(version: version, fields: fields, content: MemorySource(text.bytes))
    }

    /// Opens the current version of `name` even if it is in conflict, or returns nil if there is no such item.
    package func existing(_ name: ItemName) throws -> Item? { try version(of: name).map(item) }

    /// The current version of `name` without its value, or nil if there is no such item.
    package func version(of name: ItemName) throws -> Version? {
        try tables.current(name).flatMap { $0.isExpired(at: now) ? nil : $0 }
    }

    /// The same, in less memory, for a listing.
    package func summary(of name: ItemName) throws -> Version? {
        var version = try version(of: name)
        version?.sealedBody = []
        return version
    }

    /// The fields of `version` that are no secret, which is why this is not noted as a read.
    package func shownFields(of version: Version) throws -> ShownFields { try tables.cipher.shownFields(of: version) }

    /// Every field of `version`, without its value. The log has only the purpose of the transaction.
    package func fields(of version: Version) throws -> Fields { try open(version).fields }

    /// The current version of `name`, unless something about the item must be settled before it can move.
    package func movable(_ name: ItemName) throws -> Version {
        guard let current = try version(of: name) else { throw VaultError.noItem(name) }
        try tables.refuseConflict(in: name)
        try tables.losses.refuse(current)
        try tables.provenance.refuse(current, anyOfItem: true)
        if current.isDeviceOnly, try tables.heads(of: name)?.kept.isEmpty == false {
            throw VaultError.partlyShared(name)
        }
        return current
    }

    /// Throws if this device's role is to read.
    package func refuseReader() throws {
        if try ReplicaReader(self).state(ReplicaReader.readerKey) != nil { throw VaultError.readerRole }
    }

    /// The numbers of the kept versions of `name`, oldest first, and whether `repair` found that a newer one was lost.
    package func numbers(of name: ItemName) throws -> (kept: [Int], isNewestLost: Bool) {
        let kept = try tables.numbers(of: name).filter { try tables.version($0, of: name)?.isExpired(at: now) == false }
        return (kept, try tables.losses.number(of: name) ?? 0 > kept.last ?? 0)
    }

    /// The kept versions of `name`, oldest first, with the keys of their fields and whether they are in conflict.
    package func history(of name: ItemName) throws -> [(version: Version, fields: [String], isRival: Bool)] {
        _ = try current(name)
        let rivals = try tables.heads(of: name)?.rivals ?? []
        var history: [(Version, [String], Bool)] = []
        try tables.forEachVersion(of: name) { version in
            guard !version.isExpired(at: now) else { return }
            var summary = version
            summary.sealedBody = []
            let fields = try tables.cipher.openIfHere(version)?.fields.sorted.map(\.key) ?? []
            history.append((summary, fields, rivals.contains(version.number)))
        }
        return history
    }

    /// Up to `limit` names that `prefix` covers, in order, from the first that comes after `last`.
    package func names(_ prefix: Prefix, after last: ItemName? = nil, limit: Int) throws -> [ItemName] {
        let expired = try tables.expiredItems(at: now)
        let names = try tables.names(prefix, after: last, limit: limit + min(expired.count, .max - limit))
        return expired.isEmpty ? names : Array(names.lazy.filter { !expired.contains($0) }.prefix(limit))
    }

    /// Whether a write has work to do for versions whose time is up: to destroy one, or to start waiting until it may.
    package func hasExpired() throws -> Bool {
        guard try !tables.expired(at: now, limit: 1).isEmpty, case let clock = try tables.clock() else { return false }
        return try clock.needsStoring
            || tables.expired(at: now).contains {
                try tables.version($0.number, of: $0.name).map(tables.isOver) == true
            }
    }

    /// Whether an expired version may be hiding another head, which only a write can make current.
    package func hasExpiredHead() throws -> Bool {
        try tables.expired(at: now).contains { try tables.heads(of: $0.name) != nil }
    }

    /// Where each large value is, if its key is older than `generation`.
    package func largeValues(before generation: Int = .max) throws -> [(blob: BlobID, size: Int)] {
        try tables.largeValues(before: generation)
    }

    /// Visits every version without its value, in order of name and number, and then throws if the row digest is wrong.
    package func scan(_ each: (Version) throws -> Void) throws { try tables.scan(versions: each) }

    func open(_ version: Version) throws -> (value: Value, fields: Fields) {
        do { return try tables.cipher.open(version) } catch let error as VaultError {
            throw error.about(version.name.quoted)
        }
    }

    func item(_ version: Version) throws -> Item {
        let (value, fields) = try open(version)
        effects.note(.read, version.name)
        return Item(
            version: version, fields: fields, content: try tables.account.content(of: value, name: version.name))
    }

    private func find(_ name: ItemName, number: Int?) throws -> Version {
        let current = try current(name)
        if number == nil {
            try tables.refuseConflict(in: name)
            try tables.losses.refuse(current)
            try tables.provenance.refuse(current)
        }
        guard let number, number != current.number else { return current }
        guard let version = try tables.version(number, of: name), !version.isExpired(at: now) else {
            throw VaultError.noVersion(number, of: name)
        }
        return version
    }

    /// The error for an item that is not there, which says where it went if that is known.
    package func missing(_ name: ItemName) -> VaultError {
        let error = VaultError.noItem(name)
        if (try? TrashReader(self).removals(of: name).isEmpty) == false {
            return error.advising(.advice(.restoreFromTrash))
        }
        return (try? tables.losses.number(of: name)) == nil
            ? error : error.advising("it was lost to damage; get it from a backup")
    }

    private func current(_ name: ItemName) throws -> Version {
        guard let current = try tables.current(name) else { throw missing(name) }
        guard !current.isExpired(at: now) else {
            throw VaultError(.notFound, "\(name.quoted) has expired", remedy: .advice(.putAgain))
        }
        return current
    }
}

extension ReadTransaction {
    init(_ tables: Tables) { self.init(tables: tables, now: tables.account.environment.now()) }
}
