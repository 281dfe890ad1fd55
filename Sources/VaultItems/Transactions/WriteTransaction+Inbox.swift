import VaultBasics
import VaultCrypto
import VaultInbox
import VaultModel

extension WriteTransaction {
    /// Adds the version that `entry` holds. Its `put` has already reported success, so no check may refuse it now.
    func file(_ entry: InboxEntry, key: Box<Key<Sealing>>, blob: BlobID?) throws {
        var current = try tables.current(entry.name)
        if let old = current, old.isExpired(at: entry.created), try tables.isOver(old) {
            try Remover(self, origin: .expiry).expire(old, isCurrent: true)
            current = try tables.current(entry.name)
        }
        var version = try successor(of: entry.name, current: current)
        (version.created, version.expires) = (entry.created, entry.expires)
        (version.size, version.blob, version.sealedBody) = (entry.size, blob, entry.sealedBody)
        version.generation = tables.cipher.generation
        if current?.isDeviceOnly != true,
            let itemKey: Key<ItemKey> = try key.value.unwrap(entry.wrappedKey, context: InboxEntry.keyContext)
        {
            try tables.cipher.wrap(itemKey, into: &version)
        } else {
            version.isDeviceOnly = true
            tables.cipher.wrap(deviceWrapped: entry.deviceWrappedKey, into: &version)
        }

        // Fields are inherited where both versions can be opened here, and the result is within the limits.
        if let current, !current.isExpired(at: entry.created), entry.inheritsFields,
            let (value, own) = try unlessRefused({ try tables.cipher.open(version) })
        {
            var options = PutOptions()
            (options.fields, options.removedFields) = (own, entry.removedFields)
            if let fields = try unlessRefused({ try fields(inheriting: current, options) }) {
                version.sealedBody = value.sealBody(with: fields)
            }
        }
        // The blob is durable already. This has it deleted if no row names it at the end.
        if let blob { tables.effects.release(blob) }
        try append(version, after: current)
        tables.effects.activity.append(
            Activity(.write, names: [entry.name.description], origin: (entry.created, entry.user)))
    }

    /// Nil if `body` can never succeed. A temporary failure is thrown, so that a later try keeps the fields.
    private func unlessRefused<Result>(_ body: () throws -> Result) throws -> Result? {
        do { return try body() } catch let error as VaultError {
            guard isOverlay || error.cause != .tpmFailure && error.systemCode == nil else { throw error }
            return nil
        }
    }
}
