import VaultBasics
import VaultItems
import VaultModel

/// What became of the items that were removed.
package struct Removal {
    package let count: Int
    /// How many of them can be restored.
    package let trashed: Int
    /// How long the account's trash keeps things, or nil if it has none.
    package let period: Period?
}

/// The everyday operations on an account's items, each a transaction of its own.
package struct Items {
    let account: OpenAccount

    /// Opens the current version of `name`, or the one numbered `number`.
    package func get(_ name: ItemName, version number: Int? = nil) throws -> Item {
        try account.read(for: .read) { try $0.get(name, version: number) }
    }

    /// Stores all of `source` as a new version of `name`.
    @discardableResult package func put(
        _ name: ItemName, from source: any ByteSource, options: PutOptions = PutOptions()
    ) throws -> Version {
        let write = account.beginWrite(for: .write)
        let value = try write.stage(source)
        return try write.commit { transaction in
            if name.description.hasInvisible, try transaction.reader.version(of: name) == nil {
                try name.description.checkVisible()
            }
            return try transaction.put(name, value, options: options)
        }
    }

    /// Throws what `put` would for policy or `condition`, so that a caller need not produce a value in vain.
    package func check(_ condition: PutOptions.Condition, for name: ItemName) throws {
        guard condition != .none || account.policy.mayHaveLimits else { return }
        try account.read(for: .write) {
            if condition != .none { try condition.check(name, current: $0.version(of: name)) }
        }
    }

    /// Throws what `put` would on a reader, so that nobody types a value in vain. A reader may store only for itself.
    package func checkRole(for name: ItemName, options: PutOptions) throws {
        guard !options.isDeviceOnly else { return }
        try account.read(for: .write) { if try $0.version(of: name)?.isDeviceOnly != true { try $0.refuseReader() } }
    }

    /// Stores version `number` of `name` as a new one. For nil that is the one before the newest.
    @discardableResult package func revert(_ name: ItemName, to number: Int? = nil) throws -> (from: Int, new: Version)
    {
        let write = account.beginWrite(for: .write)
        account.fileInbox()
        let (item, current) = try write.peek { transaction in
            guard let current = try transaction.version(of: name)?.number else { throw transaction.missing(name) }
            let (kept, isNewestLost) = try transaction.numbers(of: name)
            guard let chosen = number ?? (isNewestLost ? current : kept.dropLast().last) else {
                throw VaultError(.notFound, "\(name.quoted) has no earlier version", remedy: .advice(.listKeptVersions))
            }
            guard chosen != current || isNewestLost else {
                throw VaultError(
                    .conflict, "\(name.quoted) is at version \(chosen) already", remedy: .advice(.listVersions))
            }
            return (try transaction.get(name, version: chosen), current)
        }
        var options = PutOptions(keeping: item)
        options.condition = .version(current)
        let value = try write.stage(item.content)
        return (item.version.number, try write.commit { try $0.put(name, value, options: options) })
    }

    /// Adds a version of `name` with the same value and lifetime, and the fields that `change` makes of the present ones.
    ///
    /// - Returns: The new version, or nil if the fields stay the same.
    package func changeFields(
        of name: ItemName, if condition: PutOptions.Condition = .none, _ change: (inout Fields) throws -> Void
    ) throws -> Version? {
        // The outcome tells what the fields are, so policy must allow reading too. This also files the inbox.
        try account.read(for: .read) { _ in }
        let write = account.beginWrite(for: .write)
        let item = try write.peek { transaction in
            try condition.check(name, current: transaction.version(of: name))
            return try transaction.get(name)
        }
        var options = PutOptions(keeping: item)
        options.condition = .version(item.version.number)
        try change(&options.fields)
        guard options.fields != item.fields else { return nil }
        let value = try write.stage(item.content)
        return try write.commit { try $0.put(name, value, options: options) }
    }

    /// Removes all of `names`, or none if one is missing. They go to the trash, if there is one, unless this is `purging`.
    @discardableResult package func remove(_ names: [ItemName], purging: Bool = false) throws -> Removal {
        try remove(purging: purging) { try $0.remove(names) }
    }

    /// The same for everything that `prefixes` cover.
    @discardableResult package func remove(covering prefixes: [Prefix], purging: Bool = false) throws -> Removal {
        try remove(purging: purging) { try $0.remove(covering: prefixes) }
    }

    /// Destroys one earlier version on this device.
    package func destroy(version number: Int, of name: ItemName) throws {
        try account.write(for: .remove) { try Remover($0, purging: true).destroy(version: number, of: name) }
    }

    /// Destroys each item that is still at the given version, and leaves any that has changed since it was read.
    package func purge(unchanged versions: [Version]) throws {
        guard !versions.isEmpty else { return }
        try account.write(for: .remove) { transaction in
            for version in versions where try transaction.reader.version(of: version.name)?.id == version.id {
                try Remover(transaction, purging: true).remove(version.name)
            }
        }
    }

    package func move(_ old: ItemName, to new: ItemName) throws {
        _ = try Copier(from: account, to: account).move(NameChange("\(old)", to: "\(new)", isRecursive: false))
    }

    /// The kept versions of `name`, oldest first, with the keys of their fields and whether they are in conflict.
    package func history(of name: ItemName) throws -> [(version: Version, fields: [String], isRival: Bool)] {
        try account.read(for: .list(name)) { try $0.history(of: name) }
    }

    /// Visits the names that `prefix` covers, in order.
    package func forEachName(_ prefix: Prefix, _ each: (ItemName) throws -> Void) throws {
        try forEach(prefix, batch: 20_000, load: { name, _ in name }, each)
    }

    /// Visits the current version of each item that `prefix` covers, in order of name.
    package func forEachItem(_ prefix: Prefix, _ each: (Version) throws -> Void) throws {
        try forEach(prefix, batch: 5000, load: { try $1.summary(of: $0) }, each)
    }

    /// The names, in order, for which `search` matches the name itself or the fields that are no secret.
    package func find(_ search: Search) throws -> [ItemName] {
        try account.snapshot(for: .list()) { try $0.names(where: search.matches) }.sorted()
    }

    /// Opens the `wanted` versions a few at a time, so that few files are open and a slow consumer holds no lock.
    package func open(_ wanted: [(name: ItemName, number: Int?)], _ each: (Item) throws -> Void) throws {
        var rest = wanted[...]
        while !rest.isEmpty {
            let batch = try account.read(for: .read) { transaction in
                var (items, files) = ([Item](), 0)
                for (name, number) in rest.prefix(500) where files < 16 {
                    items.append(try transaction.get(name, version: number))
                    if items.last?.version.blob != nil { files += 1 }
                }
                return items
            }
            rest = rest.dropFirst(batch.count)
            try batch.forEach(each)
        }
    }

    /// Opens each item that `prefix` covers, as `Snapshot.forEachItem` does, and logs that as an export.
    package func export(_ prefix: Prefix, _ each: (Item) throws -> Void) throws -> [ItemName] {
        try account.snapshot(for: .export) { try $0.forEachItem(prefix, each) }
    }

    package func keep() throws -> Int { try account.settings { try $0.keep() } }

    /// Sets how many versions to keep. Each item is pruned when it is next written, so a slip can be undone.
    package func setKeep(_ count: Int) throws {
        try account.write(for: .write) { transaction in
            try transaction.settings.setKeep(count)
            transaction.effects.noteManagement()
        }
    }

    private func remove(purging: Bool, _ body: (Remover) throws -> Int) throws -> Removal {
        let (count, period, effects) = try account.write(for: .remove) { transaction in
            try (body(Remover(transaction, purging: purging)), transaction.settings.trashPeriod(), transaction.effects)
        }
        return Removal(count: count, trashed: effects.trashedItems.count, period: period)
    }

    /// Reads in batches and calls `each` between them, so that a slow consumer holds no lock. Only the first is logged.
    private func forEach<Element>(
        _ prefix: Prefix, batch: Int, load: (ItemName, ReadTransaction) throws -> Element?,
        _ each: (Element) throws -> Void
    ) throws {
        var last: ItemName?
        repeat {
            try account.read(for: last == nil ? .list() : .read) { transaction in
                let names = try transaction.names(prefix, after: last, limit: batch)
                last = names.count == batch ? names.last : nil
                return try names.compactMap { try load($0, transaction) }
            }.forEach(each)
        } while last != nil
    }
}
