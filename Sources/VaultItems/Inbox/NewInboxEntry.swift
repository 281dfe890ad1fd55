import VaultBasics
import VaultCrypto
import VaultInbox
import VaultModel
import VaultSystem

/// A `put` that is ready to go into an inbox. Making one needs no key of the account.
package struct NewInboxEntry {
    private let entry: InboxEntry
    private let key: Box<Key<Sealing>>

    package init(_ name: ItemName, _ value: Value, options: PutOptions, at now: Timestamp, deviceKey: Box<Key<Sealing>>)
        throws
    {
        key = Box(try .random())
        entry = InboxEntry(
            name: name, created: now, expires: options.lifetime.map { now + $0.seconds }, user: Int(Process.userID),
            removedFields: Array(options.removedFields.prefix(Fields.countLimit)),
            inheritsFields: options.inheritsFields,
            size: value.size, isLarge: value.blob != nil, sealedBody: value.sealBody(with: options.fields),
            wrappedKey: options.isDeviceOnly ? [] : key.value.wrap(value.key, context: InboxEntry.keyContext),
            deviceWrappedKey: deviceKey.value.wrap(value.key, context: VersionCipher.deviceContext))
    }

    /// The bytes of its file, sealed to the inbox of one generation of an account's keys.
    package func sealed(
        as ticket: InboxTicket, account: AccountID, generation: Int, to recipient: PublicKey,
        mac: Box<Key<Authenticating>>
    ) throws -> Bytes {
        try entry.seal(
            under: key.value, to: recipient, mac: mac.value,
            context: InboxEntry.context(of: ticket, account: account, generation: generation))
    }
}
