import Basics

/// What a new version must find in place, and what it gets beside its value.
package struct PutOptions {
    package enum Condition: Equatable {
        case none
        case absent
        case version(Int)
    }

    package var condition = Condition.none
    /// Fields to set, over those that the version inherits.
    package var fields = Fields()
    package var removedFields: [String] = []
    package var inheritsFields = true
    /// Whether an empty value may take the place of an existing one.
    package var allowsEmptying = true

    /// How long the version lives. When the current version expires, the whole item goes.
    package var lifetime: Period?
    /// Whether to bind the item to this machine. Later versions stay bound.
    package var isDeviceOnly = false

    package init() {}
}

/// Changes items inside one transaction.
package struct Editor {
    let tables: Tables
    let now: Timestamp

    /// Adds a version of `name`, and prunes those that the account no longer keeps.
    @discardableResult package func put(_ name: ItemName, _ value: Value, options: PutOptions = PutOptions()) throws
        -> Version
    {
        let current = try tables.current(name)
        try Self.check(options.condition, name: name, current: current)
        if let current, current.size > 0, value.size == 0, !options.allowsEmptying {
            throw VaultError(
                .conflict, "the input was empty, so \(name.quoted) was not replaced",
                remedy: "add --force to store an empty value")
        }
        let fields = try fields(inheriting: current, options)
        var version = try successor(of: name, current: current)
        version.expires = options.lifetime.map { now + $0.seconds }
        version.isDeviceOnly = options.isDeviceOnly || current?.isDeviceOnly == true
        try tables.cipher.seal(value, fields: fields, into: &version)
        try append(version, after: current)
        tables.note(.write, name)
        return version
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
    func append(_ version: Version, after current: Version?) throws {
        try tables.insert(version)
        guard current != nil else { return }
        for number in try tables.numbers(of: version.name).dropLast(tables.keep()) {
            if let old = try tables.version(number, of: version.name) { try retire(old) }
        }
        // It is the item that is bound to this machine, so its earlier versions are too.
        guard version.isDeviceOnly, try tables.cipher.openIfHere(version) != nil else { return }
        try tables.forEachVersion(of: version.name) { old in
            guard !old.isDeviceOnly else { return }
            var bound = old
            bound.isDeviceOnly = true
            try tables.cipher.rewrap(old, from: tables.cipher, into: &bound)
            try tables.delete(old)
            try tables.insert(bound)
        }
    }

    /// Destroys each version whose time is up, and the whole item where that is the current one.
    func destroyExpired() throws {
        for (name, number) in try tables.expired(at: now) {
            guard let version = try tables.version(number, of: name) else { continue }
            if try tables.numbers(of: name).last == number {
                try destroy(name)
                tables.note(.expire, name)
            } else {
                try retire(version)
            }
        }
    }

    /// Destroys every version of `name` and leaves a tombstone, or returns false if there is no such item.
    @discardableResult package func remove(_ name: ItemName) throws -> Bool {
        guard try destroy(name) else { return false }
        tables.note(.remove, name)
        return true
    }

    @discardableResult func destroy(_ name: ItemName) throws -> Bool {
        guard let current = try tables.current(name) else { return false }
        let tombstone = try successor(of: name, current: current)
        try tables.forEachVersion(of: name, retire)
        try tables.insert(PastVersion(tombstone, isRemoval: true))
        return true
    }

    /// Removes every item that `prefix` covers, and returns how many there were.
    package func remove(_ prefix: Prefix) throws -> Int {
        var count = 0
        var last: ItemName?
        while case let names = try tables.names(prefix, after: last, limit: 1000), !names.isEmpty {
            for name in names where try remove(name) { count += 1 }
            last = names.last
        }
        return count
    }

    /// Copies every kept version of `old` to `new`, with its number if that is free, and removes `old`.
    package func move(_ old: ItemName, to new: ItemName) throws {
        guard try tables.current(old) != nil else { throw VaultError.noItem(old) }
        guard try tables.current(new) == nil else {
            throw VaultError(
                .conflict, "\(new.quoted) exists already", remedy: "choose another name, or remove that item first")
        }
        var previous: Version?
        var blobs: [Version] = []
        try tables.forEachVersion(of: old) { original in
            var copy = original
            let next = try successor(of: new, current: previous)
            (copy.name, copy.number, copy.id, copy.parents) = (
                new, max(next.number, original.number), next.id, next.parents
            )
            try tables.cipher.rewrap(original, from: tables.cipher, into: &copy)
            previous = copy
            // A blob passes to the copy, so the original must let go of it first.
            if copy.blob == nil { try tables.insert(copy) } else { blobs.append(copy) }
        }
        try remove(old)
        for copy in blobs { try tables.insert(copy) }
        tables.note(.write, new)
    }

    static func check(_ condition: PutOptions.Condition, name: ItemName, current: Version?) throws {
        if condition == .absent, current != nil {
            throw VaultError(
                .conflict, "\(name.quoted) exists already", remedy: "leave out --if-absent to add a new version")
        }
        if case .version(let expected) = condition, current?.number != expected {
            let found = current.map { "is at version \($0.number)" } ?? "does not exist"
            throw VaultError(
                .conflict, "\(name.quoted) \(found), and version \(expected) was expected",
                remedy: "read it again, then repeat the change")
        }
    }

    /// The next entry in the history of `name`, with no value yet.
    func successor(of name: ItemName, current: Version?) throws -> Version {
        let past = try tables.lastPast(name)
        let number = max(current?.number ?? 0, past?.number ?? 0)
        guard number < Version.numberLimit else {
            throw VaultError(.usage, "\(name.quoted) has run out of version numbers", remedy: "use another name")
        }
        let parents = current.map { [$0.id] } ?? ID.list(past?.id ?? [])
        return Version(name: name, number: number + 1, id: ID(), parents: parents, created: now)
    }

    private func retire(_ version: Version) throws {
        try tables.delete(version)
        try tables.insert(PastVersion(version, isRemoval: false))
    }
}

extension VaultError {
    static func noItem(_ name: ItemName) -> Self {
        Self(.notFound, "there is no item \(name.quoted)", remedy: "`vaultctl list` shows the names in this account")
    }
}
