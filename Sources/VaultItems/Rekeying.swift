import VaultBasics
import VaultModel

/// Puts an account's rows and values under new keys.
package enum Rekeying {
    /// Starts the progress of copying `old` and reading the copy back.
    package static func begin(_ old: ReadTransaction) {
        let account = old.tables.account
        account.environment.progress?.begin(
            "rotating \(account.name)", total: old.tables.work(withBlobs: false).map { 2 * $0 })
    }

    /// Copies every row into a new database. With `encryptingValues`, each small value gets a new key of its own too.
    ///
    /// With `forgetting`, it leaves out what this device removed and the keys of damaged files.
    /// - Returns: How many removals it left out of the trash, and how many it copied.
    package static func copy(
        _ source: ReadTransaction, to target: WriteTransaction, encryptingValues: Bool, forgetting: Bool
    ) throws -> (dropped: Int, kept: Int) {
        let (old, new) = (source.tables, target.tables)
        @Sendable func rekeyed(_ version: Version, from old: VersionCipher, to new: VersionCipher) throws -> Version {
            var copy = version
            if encryptingValues, version.blob == nil, let (value, fields) = try old.openIfHere(version) {
                try new.seal(
                    Value(key: .random(), content: value.content, size: value.size), fields: fields, into: &copy)
            } else {
                try new.rewrap(version, from: old, into: &copy)
            }
            return copy
        }
        let (oldCipher, newCipher, hasher) = (old.cipher.withoutDevice, new.cipher.withoutDevice, new.hasher)
        var (dropped, kept) = (0, 0)
        var last: (name: ItemName?, entry: Int) = (nil, 0)
        try old.scan(
            settings: { key, value in
                guard !key.starts(with: InboxReader.settingPrefix),
                    !(forgetting && key.starts(with: VersionCipher.keptKeyPrefix))
                else { return }
                try copySetting(key, value, from: old.cipher, to: new)
            }, past: new.insert,
            trash: { trashed in
                let count = last == (trashed.version.name, trashed.entry) ? 0 : 1
                last = (trashed.version.name, trashed.entry)
                guard forgetting, trashed.origin == .removal else {
                    kept += count
                    var copy = trashed
                    copy.version = try rekeyed(trashed.version, from: old.cipher, to: new.cipher)
                    return try new.trash.insert(copy)
                }
                if let blob = trashed.version.blob { new.effects.release(blob) }
                dropped += count
            },
            prepare: { version -> (copy: Version, hash: UInt128)? in
                // These need the device secret, so they wait for the caller's thread.
                guard !version.isDeviceOnly else { return nil }
                let copy = try rekeyed(version, from: oldCipher(), to: newCipher())
                return (copy, hasher(copy))
            },
            versions: { version, prepared in
                let copy = try prepared?.copy ?? rekeyed(version, from: old.cipher, to: new.cipher)
                try new.insert(copy, hash: prepared?.hash)
                new.account.environment.progress?.advance(by: Tables.unitsPerRow)
            })
        return (dropped, kept)
    }

    /// Copies one setting, and wraps it anew if it is a key.
    static func copySetting(_ key: Bytes, _ value: Bytes, from old: VersionCipher, to new: Tables) throws {
        var value = value
        if key == SyncQueue.rootSetting { value = try new.cipher.wrap(root: old.unwrap(root: value).value) }
        if key.starts(with: VersionCipher.keptKeyPrefix) {
            value = try new.cipher.rewrap(kept: value, as: key, from: old)
        }
        // The trash counts its size again as it is filled.
        if key != TrashTable.sizeKey { try new.settings.set(key, to: value) }
    }

    /// Reads every row of a copy, and throws unless it is whole.
    package static func check(_ copy: ReadTransaction) throws {
        try copy.scan { _ in copy.tables.account.environment.progress?.advance(by: Tables.unitsPerRow) }
    }

    /// Opens the large value in `blob`, or returns nil if it is gone, or is for another device only and so keeps its key.
    package static func open(_ blob: BlobID, in transaction: ReadTransaction) throws -> (
        name: ItemName, content: any ByteSource
    )? {
        let tables = transaction.tables
        guard let version = try tables.version(withBlob: blob) ?? tables.trash.version(withBlob: blob)?.version,
            let (value, _) = try tables.cipher.openIfHere(version)
        else {
            return nil
        }
        return (version.name, try tables.account.content(of: value, name: version.name))
    }

    /// Reads a staged value to its end. The old key is destroyed at the commit, so the new file must be seen to open.
    package static func prove(_ value: Value, of name: ItemName, in account: AccountContext) throws {
        try account.content(of: value, name: name).copy(to: DiscardingSink())
    }

    /// Puts `value` in place of `blob`. The row is found anew, since the item may have been moved or removed meanwhile.
    package static func replace(_ blob: BlobID, with value: Value, in transaction: WriteTransaction) throws {
        let tables = transaction.tables
        if var trashed = try tables.trash.version(withBlob: blob) {
            try tables.trash.delete(trashed)
            try tables.cipher.seal(value, fields: tables.cipher.open(trashed.version).fields, into: &trashed.version)
            return try tables.trash.insert(trashed)
        }
        guard var version = try tables.version(withBlob: blob) else { return }
        let fields = try tables.cipher.open(version).fields
        try tables.delete(version)
        try tables.cipher.seal(value, fields: fields, into: &version)
        try tables.insert(version)
    }
}
