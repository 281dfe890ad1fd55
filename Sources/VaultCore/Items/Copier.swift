import VaultBasics
import VaultItems
import VaultModel

/// Copies and moves items, within an account or from one to another. Each account applies its own policy.
package struct Copier {
    /// What is different for an item in the account that it went to.
    package struct Surroundings {
        package var isShared = false
        package var hasWeakerClass = false
        package var lostPolicy = false
    }

    private typealias Pair = (old: ItemName, new: ItemName)

    /// Bytes of small values and fields that may wait in memory.
    private static let memoryLimit = 1 << 30

    private let source: OpenAccount
    private let target: OpenAccount

    package init(from source: OpenAccount, to target: OpenAccount) { (self.source, self.target) = (source, target) }

    package var crossesAccounts: Bool { source.record.id != target.record.id }

    package func surroundings() throws -> Surroundings {
        guard crossesAccounts else { return Surroundings() }
        return try Surroundings(
            isShared: target.read(for: .raw) { try ReplicaReader($0).isShared() },
            hasWeakerClass: target.record.protection.isWeaker(than: source.record.protection),
            lostPolicy: source.policy.get() != nil && target.policy.get() == nil)
    }

    /// Stores the current version of each item as a new item, all or none, and returns how many there were.
    package func copy(_ change: NameChange) throws -> Int {
        let pairs = try source.read(for: .read, change.pairs)
        try store(pairs, versions: pairs.map { ($0.old, nil) }, asHistory: false)
        return pairs.count
    }

    /// Moves each item with its kept versions, and returns how many there were.
    ///
    /// Between accounts this takes two transactions. The copies are durable before the originals go, so a crash in
    /// between leaves the items in both.
    package func move(_ change: NameChange) throws -> Int {
        guard crossesAccounts else {
            return try source.write(for: .write) { transaction in
                let pairs = try change.pairs(in: transaction.reader)
                for (old, new) in pairs { try transaction.move(old, to: new) }
                return pairs.count
            }
        }
        // Whatever would keep the originals from going must show before anything is copied.
        let (pairs, histories) = try source.read(for: .write) { transaction in
            let pairs = try change.pairs(in: transaction)
            for pair in pairs where try !transaction.movable(pair.old).isDeviceOnly { try transaction.refuseReader() }
            return (pairs, try pairs.map { try transaction.numbers(of: $0.old).kept })
        }
        let versions = zip(pairs, histories).flatMap { pair, numbers in numbers.map { (pair.old, Optional($0)) } }
        try store(pairs, versions: versions, asHistory: true)
        do {
            try source.write(for: .remove) { transaction in
                for (pair, numbers) in zip(pairs, histories) {
                    // A name's numbers are never used twice, so a change shows as another number.
                    guard try transaction.reader.movable(pair.old).number == numbers.last else {
                        throw VaultError(.conflict, "\(pair.old.quoted) changed meanwhile", remedy: "")
                    }
                    // A copy in the trash would defeat a move to a safer account.
                    try Remover(transaction, purging: true).remove(pair.old)
                }
            }
        } catch let error as VaultError {
            throw error.about(
                "copied to account \(target.record.name.quoted), but not removed from \(source.record.name.quoted)"
            )
            .advising("compare what the two accounts hold, and remove what you do not want")
        }
        return pairs.count
    }

    private func store(_ pairs: [Pair], versions: [(name: ItemName, number: Int?)], asHistory: Bool) throws {
        func refuseTakenNames(_ transaction: ReadTransaction) throws {
            for pair in pairs where try transaction.version(of: pair.new) != nil {
                let error = VaultError.nameTaken(pair.new)
                throw crossesAccounts ? error.about("account \(target.record.name.quoted)") : error
            }
        }
        let write = target.beginWrite(for: .write)
        try write.peek(refuseTakenNames)

        let newNames = Dictionary(uniqueKeysWithValues: pairs)
        var staged: [(name: ItemName, value: Value, options: PutOptions)] = []
        var (bound, held) = (Set<ItemName>(), 0)
        try source.items.open(versions) { item in
            held += item.version.bodySize + 500
            guard held <= Self.memoryLimit, let name = newNames[item.version.name] else {
                throw VaultError(
                    .usage, "that covers over \(Self.memoryLimit.asSize) of small values",
                    remedy: "take a part at a time")
            }
            var options = PutOptions(keeping: item)
            if asHistory { (options.created, options.prunes) = (item.version.created, false) }
            if options.isDeviceOnly { bound.insert(name) }
            staged.append((name, try write.stage(item.content), options))
        }
        try write.commit { transaction in
            try refuseTakenNames(transaction.reader)
            for case (let name, let value, var options) in staged {
                // Sync must not send the earlier versions of an item that is now for this device only.
                options.isDeviceOnly = bound.contains(name)
                try transaction.put(name, value, options: options)
            }
        }
    }
}
