import VaultBasics
import VaultModel

/// Keeps an item whose history has branched in order. The outcome depends on its graph alone, so all devices agree.
extension WriteTransaction {
    /// Discards what removals have doomed, finds the heads, and makes one of them the current version.
    func updateHeads(of name: ItemName, discardingAs origin: TrashOrigin = .sync) throws {
        let lineage = try Lineage(of: name, in: tables)
        let (doomed, replaced) = (lineage.doomed, lineage.replaced)
        var kept: [Int] = []
        for (id, node) in lineage.nodes where node.fate == .value {
            if !replaced.contains(id) { kept.append(node.number) }
            if doomed.contains(id), let version = try tables.version(node.number, of: name) {
                try Remover(self, origin: origin).discard(version)
            }
        }
        kept.sort()
        var distinct = try kept.count > 1 ? distinctValues(among: kept, of: name) : kept
        if let top = lineage.last.deviceOnly ?? distinct.last, try top != tables.numbers(of: name).last,
            let version = try tables.version(top, of: name)
        {
            let number = try renumber(version)
            (kept, distinct) = (kept.map { $0 == top ? number : $0 }, distinct.map { $0 == top ? number : $0 })
        }

        // Whatever holds a value comes first, in case there are more tips than a version may have parents.
        let tips = lineage.tips
        let isValue = { lineage.nodes[$0]?.fate == .value }
        let heads = Heads(
            tips: Array((tips.filter(isValue) + tips.filter { !isValue($0) }).prefix(Version.parentLimit)), kept: kept,
            rivals: distinct.count > 1 && lineage.last.deviceOnly == nil ? distinct : [])
        let newest = try tables.current(name)?.id ?? tables.lastPast(name).flatMap { ID($0.id) }
        if tips.isEmpty || tips == [newest] {
            try tables.settings.unset(Heads.settingPrefix + name.bytes)
        } else {
            try tables.settings.set(Heads.settingPrefix + name.bytes, to: heads.encoded)
        }
    }

    /// Ends a conflict with a copy of version `number` that replaces every head.
    package func resolve(_ name: ItemName, keeping number: Int) throws -> Version {
        guard let current = try reader.version(of: name) else { throw VaultError.noItem(name) }
        guard try tables.heads(of: name)?.rivals.isEmpty == false else {
            throw VaultError(.conflict, "\(name.quoted) is not in conflict", remedy: .advice(.listVersions))
        }
        guard let original = try tables.version(number, of: name) else { throw VaultError.noVersion(number, of: name) }
        let next = try successor(of: name, current: current, replacingAll: true)
        var copy = original
        (copy.number, copy.id, copy.parents, copy.created) = (next.number, next.id, next.parents, now)
        try tables.cipher.rewrap(original, from: tables.cipher, into: &copy)
        try tables.provenance.inherit(from: original, to: copy)
        // A blob passes to the copy, so the original must let go of it first.
        if original.blob != nil { try retire(original) }
        try append(copy, after: current)
        tables.effects.note(.write, name)
        return copy
    }

    /// One number for each different content, in order. Of equals it is the one that expires last, on every device.
    private func distinctValues(among numbers: [Int], of name: ItemName) throws -> [Int] {
        let rank = { (version: Version) in (version.expires?.seconds ?? .max, version.id.description) }
        var distinct: [Version] = []
        for version in try numbers.compactMap({ try tables.version($0, of: name) }).sorted(by: { rank($0) > rank($1) })
        where try !distinct.contains(where: { try isSame($0, version) }) {
            distinct.append(version)
        }
        return distinct.map(\.number).sorted()
    }

    /// A damaged value equals nothing, so that the user gets to choose the other.
    private func isSame(_ first: Version, _ second: Version) throws -> Bool {
        guard first.size == second.size else { return false }
        var isSame = false
        _ = try damage {
            let (one, other) = try (tables.cipher.open(first), tables.cipher.open(second))
            isSame =
                try one.fields == other.fields
                && tables.account.content(of: one.value).hasSameBytes(as: tables.account.content(of: other.value))
        }
        return isSame
    }

    /// Makes `version` the newest row of its item, and returns its new number.
    private func renumber(_ version: Version) throws -> Int {
        var moved = version
        moved.number = try successor(of: version.name, current: tables.current(version.name)).number
        try tables.delete(version)
        try tables.insert(moved)
        if try tables.queue.remove(QueuedVersion(version.name, number: version.number, isRemoval: false)) {
            try tables.queue.add(QueuedVersion(version.name, number: moved.number, isRemoval: false))
        }
        return moved.number
    }
}
