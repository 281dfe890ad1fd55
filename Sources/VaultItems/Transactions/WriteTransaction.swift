import VaultBasics
import VaultModel

/// Changes an account's items, for the length of one transaction.
package struct WriteTransaction {
    let tables: Tables
    let now: Timestamp
    /// Whether the tables are a reader's private copy, so that nothing done to them lasts.
    var isOverlay = false

    init(_ tables: Tables) { (self.tables, now) = (tables, tables.account.environment.now()) }

    /// The account as this transaction has made it so far.
    package var reader: ReadTransaction { ReadTransaction(tables: tables, now: now) }
    package var settings: SettingsTable { tables.settings }
    package var effects: TransactionEffects { tables.effects }

    /// Adds a version of `name`, and prunes those that the account no longer keeps.
    @discardableResult package func put(_ name: ItemName, _ value: Value, options: PutOptions = PutOptions()) throws
        -> Version
    {
        // An item that has expired is gone, though its rows may be kept in case the clock is wrong.
        var newest = try tables.current(name)
        if let expired = newest, expired.isDeviceOnly, expired.isExpired(at: now) {
            // Left in place, it would bind the new item to this device.
            try Remover(self, origin: .expiry).expire(expired, isCurrent: true)
            newest = try tables.current(name)
        }
        let current = newest?.isExpired(at: now) == true ? nil : newest
        try options.condition.check(name, current: current)
        if let current, current.size > 0, value.size == 0, !options.allowsEmptying {
            throw VaultError.emptyInput(for: name)
        }
        let fields = try fields(inheriting: current, options)
        var version = try successor(of: name, current: newest)
        version.created = options.created ?? now
        version.expires = options.end ?? options.lifetime.map { now + $0.seconds }
        version.isDeviceOnly = options.isDeviceOnly || newest?.isDeviceOnly == true
        try tables.cipher.seal(value, fields: fields, into: &version)
        try append(version, after: newest, pruning: options.prunes)
        try noteIfExpired(version)
        tables.effects.note(.write, name)
        return version
    }

    /// Throws if this has changed a shared item on a device whose role is to read.
    package func checkRole() throws {
        if tables.queue.hasGrown { try reader.refuseReader() }
    }

    /// Keeps the trash and the history within their limits. It comes after every other change.
    package func finish() throws {
        try TrashEditor(self).enforceLimit()
        try PastTrimmer(tables: tables).run()
    }

    func fields(inheriting current: Version?, _ options: PutOptions) throws -> Fields {
        var fields = Fields()
        if let current, options.inheritsFields {
            do { fields = try tables.cipher.open(current).fields } catch let error as VaultError {
                throw error.about(current.name.quoted)
            }
        }
        for key in options.removedFields { fields.remove(key) }
        for (key, text) in options.fields.sorted { try fields.set(key, to: text) }
        return fields
    }

    /// Inserts the newest version of an item, and prunes those that the account no longer keeps.
    func append(_ version: Version, after current: Version?, pruning: Bool = true) throws {
        let name = version.name
        try add(version)
        guard version.number > 1 else { return }
        if version.expires != nil, let current, current.expires == nil {
            let fate = try tables.settings.trashPeriod() == nil ? "are destroyed too" : "go to the trash"
            tables.effects.warnings.append(
                "\(name.quoted) had no lifetime; when this version expires, its earlier versions \(fate)")
        }
        if version.isDeviceOnly, let current { try makeHistoryDeviceOnly(of: version, isNews: !current.isDeviceOnly) }
        try updateHeadsIfBranched(name, isDeviceOnly: version.isDeviceOnly)
        let heads = try pruning ? prune(name) : tables.heads(of: name)
        if heads?.rivals.isEmpty == false {
            tables.effects.warnings.append("\(name.quoted) stays in conflict until \(Advice.untilResolved)")
        }
    }

    /// Drops the oldest values beyond those that the account keeps, but no head. It returns the heads.
    @discardableResult func prune(_ name: ItemName) throws -> Heads? {
        let heads = try tables.heads(of: name)
        for number in try tables.numbers(of: name).dropLast(tables.settings.keep())
        where heads?.kept.contains(number) != true {
            if let old = try tables.version(number, of: name) { try retire(old) }
        }
        return heads
    }

    /// It is the item that is bound to this machine, so its earlier versions are too, unless other devices have them.
    private func makeHistoryDeviceOnly(of version: Version, isNews: Bool) throws {
        guard try !tables.queue.isShared() else {
            if isNews {
                tables.effects.warnings.append("other devices keep the earlier versions of \(version.name.quoted)")
            }
            return
        }
        if isNews { try tables.hidePast(of: version.name) }
        guard try (isOverlay ? tables.cipher.openIfInReach(version) : tables.cipher.openIfHere(version)) != nil else {
            return
        }
        try tables.forEachVersion(of: version.name) { old in
            guard !old.isDeviceOnly else { return }
            var bound = old
            bound.isDeviceOnly = true
            try tables.cipher.rewrap(old, from: tables.cipher, into: &bound)
            try tables.delete(old)
            try tables.insert(bound)
        }
    }

    /// Copies every kept version of `old` to `new`, with its number if that is free, and removes `old`.
    package func move(_ old: ItemName, to new: ItemName) throws {
        guard try reader.version(of: old) == nil || reader.version(of: new) == nil else {
            throw VaultError.nameTaken(new)
        }
        let current = try reader.movable(old)
        var previous = try tables.current(new)
        var blobs: [Version] = []
        try tables.forEachVersion(of: old) { original in
            let copy = try copy(original, to: new, after: previous)
            previous = copy
            // A blob passes to the copy, so the original must let go of it first.
            if copy.blob == nil { try add(copy) } else { blobs.append(copy) }
        }
        try Remover(self, origin: nil).removeAll(from: current, isMove: true)
        tables.effects.note(.remove, old)
        for copy in blobs { try add(copy) }
        try updateHeadsIfBranched(new, isDeviceOnly: previous?.isDeviceOnly == true)
        tables.effects.note(.write, new)
    }

    /// `original` as the next version of `name`, with its number if that is free. It is not yet inserted.
    func copy(_ original: Version, to name: ItemName, after previous: Version?) throws -> Version {
        var copy = original
        let next = try successor(of: name, current: previous)
        (copy.name, copy.number, copy.id) = (name, max(next.number, original.number), next.id)
        copy.parents = previous.map { [$0.id] } ?? next.parents
        try tables.cipher.rewrap(original, from: tables.cipher, into: &copy)
        try tables.provenance.inherit(from: original, to: copy)
        return copy
    }

    /// The next entry in the history of `name`, with no value yet. In a conflict it continues only the current
    /// version, unless it is `replacingAll`.
    func successor(of name: ItemName, current: Version?, replacingAll: Bool = false) throws -> Version {
        let past = try tables.lastPast(name)
        let number = max(current?.number ?? 0, past?.number ?? 0)
        guard number < Version.numberLimit else { throw VaultError.outOfNumbers(name) }
        var parents = current.map { [$0.id] } ?? ID.list(past?.id ?? [])
        if number > 0, let heads = try tables.heads(of: name), replacingAll || heads.rivals.isEmpty {
            parents = heads.tips
        }
        return Version(name: name, number: number + 1, id: ID(), parents: parents, created: now)
    }

    /// A new version whose time is up already may have got that from a slow clock, so it will go to the trash.
    func noteIfExpired(_ version: Version) throws {
        guard version.expires != nil, try version.isExpired(at: tables.clock().latest) else { return }
        try settings.set(Remover.arrivedExpiredPrefix + version.id.bytes, to: [])
    }

    func retire(_ version: Version, as fate: Fate = .superseded) throws {
        try tables.delete(version)
        try tables.insert(PastVersion(version, as: fate))
        if version.expires != nil { try tables.settings.unset(Remover.arrivedExpiredPrefix + version.id.bytes) }
    }

    /// Inserts a version that was made here.
    func add(_ version: Version) throws {
        try tables.losses.clear(version.name)
        try tables.insert(version)
        if !version.isDeviceOnly {
            try tables.queue.add(QueuedVersion(version.name, number: version.number, isRemoval: false))
        }
    }

    /// A history that is one line needs no look at its graph.
    func updateHeadsIfBranched(_ name: ItemName, isDeviceOnly: Bool) throws {
        if try tables.heads(of: name) != nil || isDeviceOnly && tables.queue.isShared() { try updateHeads(of: name) }
    }
}
