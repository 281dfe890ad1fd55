import VaultBasics
import VaultModel

/// Removes items and versions, at a user's word or when their time is up, inside one transaction.
package struct Remover {
    /// Starts the key of a setting that names a version whose time was already up when it was stored here.
    static let arrivedExpiredPrefix = "arrived-expired/".bytes

    private let transaction: WriteTransaction
    /// Why versions go to the trash, or nil if they are destroyed.
    private let origin: TrashOrigin?
    private var tables: Tables { transaction.tables }

    /// What is removed goes to the trash, if the account has one, unless this is `purging`.
    package init(_ transaction: WriteTransaction, purging: Bool) {
        self.init(transaction, origin: purging ? nil : .removal)
    }

    init(_ transaction: WriteTransaction, origin: TrashOrigin?) {
        (self.transaction, self.origin) = (transaction, origin)
    }

    /// Removes every version of `name` and leaves a tombstone, or returns false if there is no such item.
    ///
    /// A purge also reaches an item that has expired, and that is being kept in case the clock is wrong.
    @discardableResult package func remove(_ name: ItemName) throws -> Bool {
        guard let current = try tables.current(name), origin == nil || !current.isExpired(at: transaction.now) else {
            return false
        }
        try removeAll(from: current)
        tables.effects.note(.remove, name)
        return true
    }

    /// Removes all of `names` and returns the count, or throws if one is missing.
    package func remove(_ names: [ItemName]) throws -> Int {
        for name in Set(names).sorted() where try !removeWithTrash(name) {
            if try origin == nil && !tables.trash.places(of: name).isEmpty {
                throw VaultError.noItem(name).advising(.advice(.emptyTrash))
            }
            guard try tables.hasChildren(name) else { throw VaultError.noItem(name) }
            throw VaultError.noItem(name).advising(.advice(.removeRecursively))
        }
        return Set(names).count
    }

    /// Removes everything that `prefixes` cover and returns the count, or throws if one covers nothing.
    package func remove(covering prefixes: [Prefix]) throws -> Int {
        for prefix in prefixes
        where try (origin == nil ? tables.names(prefix, limit: 1) : transaction.reader.names(prefix, limit: 1)).isEmpty
        {
            throw VaultError.noItems(prefix)
        }
        var count = 0
        for prefix in prefixes {
            var last: ItemName?
            while case let names = try tables.names(prefix, after: last, limit: 1000), !names.isEmpty {
                for name in names where try removeWithTrash(name) { count += 1 }
                last = names.last
            }
        }
        return count
    }

    /// The same as `remove`, but a purge also destroys what the trash holds under that name.
    private func removeWithTrash(_ name: ItemName) throws -> Bool {
        guard try remove(name) else { return false }
        if origin == nil { try TrashEditor(transaction).destroy(tables.trash.places(of: name)) }
        return true
    }

    /// Destroys one earlier version. Other devices are not told.
    package func destroy(version number: Int, of name: ItemName) throws {
        guard let current = try transaction.reader.version(of: name) else { throw VaultError.noItem(name) }
        guard let version = try tables.version(number, of: name) else { throw VaultError.noVersion(number, of: name) }
        guard number != current.number, try tables.heads(of: name)?.kept.contains(number) != true else {
            throw VaultError(
                .conflict, "version \(number) of \(name.quoted) is current, and only an earlier one can go alone",
                remedy: .advice(.replaceFirst))
        }
        try transaction.retire(version)
        tables.effects.note(.remove, name)
    }

    /// Destroys what has expired for certain: each such version, the whole item if it is the current one, and old trash.
    package static func destroyExpired(in transaction: WriteTransaction) throws {
        let (tables, clock) = (transaction.tables, try transaction.tables.clock())
        if clock.needsStoring { try clock.store(in: tables.settings) }
        for (name, number) in try tables.expired(at: transaction.now) {
            guard let version = try tables.version(number, of: name), try tables.isOver(version) else { continue }
            let isCurrent = try tables.numbers(of: name).last == number
            try Self(transaction, origin: .expiry).expire(version, isCurrent: isCurrent)
            if isCurrent { tables.effects.note(.expire, name) }
        }
        try TrashEditor(transaction).destroyExpired()
    }

    /// In a shared account this leaves no tombstone, or one wrong clock would destroy the item everywhere.
    func expire(_ version: Version, isCurrent: Bool) throws {
        let heads = try tables.heads(of: version.name)
        guard try heads != nil || tables.queue.isShared() else {
            return try isCurrent ? removeAll(from: version) : discard(version)
        }
        try discard(version, as: isCurrent || heads?.kept.contains(version.number) == true ? .expired : .superseded)
        if isCurrent, version.isDeviceOnly {
            try tables.forEachVersion(of: version.name) { if $0.isDeviceOnly { try discard($0) } }
        }
        try transaction.updateHeads(of: version.name, discardingAs: .expiry)
    }

    /// Removes the item whose newest version is `current`.
    func removeAll(from current: Version, isMove: Bool = false) throws {
        let name = current.name
        if current.isDeviceOnly, try tables.heads(of: name)?.kept.isEmpty == false {
            // What other devices store under that name was hidden, and must not be destroyed unseen.
            try tables.forEachVersion(of: name) { if $0.isDeviceOnly { try discard($0) } }
            try tables.losses.clear(name)
            try transaction.updateHeads(of: name)
            return tables.effects.warnings.append(
                "\(name.quoted) is now the item that other devices have; removing it again removes that too")
        }
        var tombstone = try transaction.successor(of: name, current: current, replacingAll: true)
        tombstone.isDeviceOnly = current.isDeviceOnly
        try tables.forEachVersion(of: name) { try discard($0) }
        try tables.losses.clear(name)
        try tables.insert(PastVersion(tombstone, as: .removal))
        if !tombstone.isDeviceOnly {
            try tables.queue.add(QueuedVersion(name, number: tombstone.number, isRemoval: true), standsAlone: !isMove)
        }
        try transaction.updateHeadsIfBranched(name, isDeviceOnly: tombstone.isDeviceOnly)
    }

    /// Takes a version's value out of the item, and into the trash unless it was meant to end.
    func discard(_ version: Version, as fate: Fate = .superseded) throws {
        let wasMeantToEnd = try origin != .sync && !tables.arrivedExpired(version) && tables.isOver(version)
        try transaction.retire(version, as: fate)
        if let origin, !wasMeantToEnd { try TrashEditor(transaction).keep(version, from: origin) }
    }
}
