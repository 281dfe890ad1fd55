import Basics

/// An account as it is at one moment, for reading several items that belong together.
package struct Moment {
    fileprivate let account: Account
    fileprivate let tables: Tables

    /// Opens the current version of `name`. Its content can still be read when the moment is over.
    package func get(_ name: ItemName) throws -> Item { try account.get(name, version: nil, in: tables) }

    /// Opens the current version of `name`, with one of its fields as the content.
    package func field(_ key: String, of name: ItemName) throws -> Item {
        try account.field(key, of: name, version: nil, in: tables)
    }

    /// The current version of `name` without opening it, or nil if there is no such item.
    package func version(of name: ItemName) throws -> Version? {
        try tables.current(name).flatMap { $0.isExpired(at: account.vault.environment.now()) ? nil : $0 }
    }

    /// The first `limit` names that `prefix` covers, in order.
    package func names(_ prefix: Prefix, limit: Int) throws -> [ItemName] {
        let expired = try tables.expiredItems(at: account.vault.environment.now())
        let names = try tables.names(prefix, limit: limit + min(expired.count, .max - limit))
        return Array(names.lazy.filter { !expired.contains($0) }.prefix(limit))
    }
}

extension Account {
    /// Runs `body` in one read transaction. Writers wait for it, so it must not wait for anything itself.
    package func atOneMoment<Result>(_ body: (Moment) throws -> Result) throws -> Result {
        try use { try body(Moment(account: self, tables: $0)) }
    }

    /// Removes each item that is still at the given version, and leaves any that has changed since it was read.
    package func remove(unchanged versions: [Version]) throws {
        guard !versions.isEmpty else { return }
        try Change(self).commit { editor in
            for version in versions where try editor.tables.current(version.name)?.id == version.id {
                try editor.remove(version.name)
            }
        }
    }
}
