import DBus
import VaultBasics
import VaultCrypto
import VaultItems
import VaultModel

/// Stands for an item in its object's path. It is the checksum of the name, so it outlasts the server.
typealias ItemID = ID<ItemName>

/// Finds items by their attributes with no scan. It has names and hashes, but no attribute, label, secret or key.
final class ItemIndex {
    enum Change {
        case created(ItemID)
        case changed(ItemID, at: Timestamp)
        case deleted(ItemID)
    }

    final class Entry {
        let id: ItemID
        let name: ItemName
        let modified: Timestamp
        fileprivate let version: ID<Version>
        fileprivate let expires: Timestamp?
        fileprivate let hashes: [Int]
        /// Orders versions that were made in the same second.
        fileprivate let arrival: Int
        fileprivate var isRemoved = false

        fileprivate init(_ version: Version, attributes: Attributes, arrival: Int) {
            (id, name, modified) = (ItemIndex.id(of: version.name), version.name, version.created)
            (self.version, expires, hashes, self.arrival) = (version.id, version.expires, attributes.hashes, arrival)
        }

        var attributeCount: Int { hashes.count }

        fileprivate func isNewer(than other: Entry) -> Bool { (modified, arrival) > (other.modified, other.arrival) }
    }

    /// The account's `stateMark` that the index is true to, or nil if that is not known.
    var mark: UInt128?
    private(set) var attributeCount = 0
    private var entries: [ItemID: Entry] = [:]
    /// The items that have each attribute, by its hash.
    private var holders: [Int: [Entry]] = [:]
    private var arrivals = 0
    private var isFilled = false
    /// What has happened since `takeChanges`.
    private var changes: [Change] = []

    var count: Int { entries.count }

    subscript(id: ItemID) -> Entry? { entries[id] }

    /// The items that have all of `attributes` and have not expired, newest first.
    func search(_ attributes: Attributes, at now: Timestamp) -> [Entry] {
        let wanted = attributes.hashes
        let candidates = wanted.map { holders[$0] ?? [] }.min { $0.count < $1.count } ?? Array(entries.values)
        return candidates.filter { wanted.allSatisfy($0.hashes.contains) && $0.expires.map { $0 > now } ?? true }
            .sorted { $0.isNewer(than: $1) }
    }

    /// Whether a newer item has only some of the attributes of `entry`, and so comes first in a search for those.
    func isShadowed(_ entry: Entry) -> Bool {
        entry.hashes.contains { hash in
            holders[hash]?.contains { $0.isNewer(than: entry) && $0.hashes.allSatisfy(entry.hashes.contains) } == true
        }
    }

    /// Catches up with the account. That is one query if it has not changed, and opens only the items that have.
    func refresh(from transaction: ReadTransaction) throws {
        let current = try transaction.settings.stateMark()
        guard current != mark else { return }
        let names = try transaction.names(.everything, limit: Limits.servedItems + 1)
        try Limits.check(names.count, upTo: Limits.servedItems, "items in its account")
        var (unseen, fresh) = (entries, [Entry]())
        for name in names {
            guard let version = try transaction.version(of: name) else { continue }
            do {
                let id = Self.id(of: name)
                if entries[id]?.version != version.id {
                    fresh.append(entry(version, attributes: Attributes(in: try transaction.fields(of: version))))
                }
                unseen[id] = nil
            } catch let error as VaultError where error.kind == .locked {
                // It is for another device only, or the device secret is out of reach. No unlock would help, and leaving
                // it out would tell clients that it does not exist.
                throw VaultError(.failed, error.problem, remedy: error.remedy).about(name.quoted)
            }
        }
        apply(removing: Array(unseen.values), adding: fresh)
        if !isFilled { changes = [] }
        (mark, isFilled) = (current, true)
    }

    /// Takes note of a version that this process has stored.
    @discardableResult func add(_ version: Version, attributes: Attributes) -> ItemID {
        let fresh = entry(version, attributes: attributes)
        apply(removing: [], adding: [fresh])
        return fresh.id
    }

    func remove(_ entry: Entry) { apply(removing: [entry], adding: []) }

    func takeChanges() -> [Change] {
        defer { changes = [] }
        return changes
    }

    private func entry(_ version: Version, attributes: Attributes) -> Entry {
        arrivals += 1
        return Entry(version, attributes: attributes, arrival: arrivals)
    }

    private func apply(removing gone: [Entry], adding fresh: [Entry]) {
        changes += gone.map { .deleted($0.id) }
        changes += fresh.map { entries[$0.id] == nil ? .created($0.id) : .changed($0.id, at: $0.modified) }
        var touched = Set<Int>()
        for entry in gone + fresh.compactMap({ entries[$0.id] }) {
            (entry.isRemoved, entries[entry.id]) = (true, nil)
            attributeCount -= entry.hashes.count
            touched.formUnion(entry.hashes)
        }
        for hash in touched {
            holders[hash]?.removeAll(where: \.isRemoved)
            if holders[hash]?.isEmpty == true { holders[hash] = nil }
        }
        for entry in fresh {
            entries[entry.id] = entry
            attributeCount += entry.hashes.count
            for hash in entry.hashes { holders[hash, default: []].append(entry) }
        }
    }

    private static func id(of name: ItemName) -> ItemID {
        guard let id = ItemID(checksum(of: name.bytes[...])) else { preconditionFailure("a checksum is an id's size") }
        return id
    }
}
