import VaultBasics
import VaultCrypto
import VaultModel

/// A `put` that was made while the account was locked. Whoever made it cannot read it back.
package struct InboxEntry {
    package static let sizeLimit = 4 << 20
    private static let signature = "vaultinb".bytes + [0, 1]
    package static let keyContext = associatedData(.inboxItemKey)

    package var name: ItemName
    package var created: Timestamp
    package var expires: Timestamp?
    package var user: Int
    package var removedFields: [String]
    package var inheritsFields: Bool
    package var size: Int
    package var isLarge: Bool
    /// The value and fields under the item key, as a row holds them.
    package var sealedBody: Bytes
    /// The item key under the entry's key, or nothing if the item is for this device only.
    package var wrappedKey: Bytes
    /// The item key under the device secret. It is always there, since the item may turn out to need it.
    package var deviceWrappedKey: Bytes

    package init(
        name: ItemName, created: Timestamp, expires: Timestamp?, user: Int, removedFields: [String],
        inheritsFields: Bool,
        size: Int, isLarge: Bool, sealedBody: Bytes, wrappedKey: Bytes, deviceWrappedKey: Bytes
    ) {
        (self.name, self.created, self.expires, self.user) = (name, created, expires, user)
        (self.removedFields, self.inheritsFields, self.size, self.isLarge) = (
            removedFields, inheritsFields, size, isLarge
        )
        (self.sealedBody, self.wrappedKey, self.deviceWrappedKey) = (sealedBody, wrappedKey, deviceWrappedKey)
    }

    /// What an entry is bound to.
    package static func context(of ticket: InboxTicket, account: AccountID, generation: Int) -> Bytes {
        associatedData(.inboxEntry) {
            $0.raw(account.bytes)
            $0.i64(generation)
            $0.text(ticket.description)
        }
    }

    /// The file's bytes: `key` sealed to the inbox, the entry sealed under `key`, and a MAC of both.
    package func seal(
        under key: borrowing Key<Sealing>, to recipient: PublicKey, mac: borrowing Key<Authenticating>, context: Bytes
    ) throws -> Bytes {
        let file = try BinaryWriter.encode {
            [box = recipient.seal(key, context: context), body = key.seal(encoded, context: context)] in
            $0.raw(Self.signature)
            $0.counted(box)
            $0.counted(body)
        }
        return file + mac.hmac(context + file)
    }

    /// Opens a file, or returns nil if it is not an entry that was made for `context` with this MAC key.
    package static func open(
        _ bytes: Bytes, with privateKey: borrowing Key<X25519>, mac: borrowing Key<Authenticating>, context: Bytes
    ) throws -> (entry: InboxEntry, key: Box<Key<Sealing>>)? {
        let file = Bytes(bytes.dropLast(32))
        guard file.starts(with: signature), mac.verifyHMAC(Bytes(bytes.suffix(32)), of: context + file) else {
            return nil
        }
        var reader = BinaryReader(file.dropFirst(signature.count), of: "an entry in the inbox")
        guard let key: Key<Sealing> = try privateKey.unseal(reader.counted(), context: context),
            let body = key.open(try reader.counted(), context: context)
        else { return nil }
        return (try InboxEntry(decoding: body), Box(key))
    }

    package var encoded: Bytes {
        BinaryWriter.encode { writer in
            writer.counted(name.bytes)
            writer.time(created)
            writer.i64(expires?.seconds ?? -1)
            writer.u32(user)
            writer.list(removedFields) { $0.text($1) }
            writer.flag(inheritsFields)
            writer.i64(size)
            writer.flag(isLarge)
            for bytes in [sealedBody, wrappedKey, deviceWrappedKey] { writer.counted(bytes) }
        }
    }
}

extension InboxEntry {
    package init(decoding bytes: Bytes) throws {
        self = try BinaryReader.decode(bytes, of: "an entry in the inbox") { reader in
            guard let name = try? ItemName(reader.text()) else { throw reader.malformed }
            let (created, expires) = try (reader.time(), reader.i64())
            let entry = try InboxEntry(
                name: name, created: created, expires: expires < 0 ? nil : Timestamp(seconds: expires),
                user: reader.u32(),
                removedFields: reader.list(limit: Fields.countLimit) { try $0.text() }, inheritsFields: reader.flag(),
                size: reader.i64(), isLarge: reader.flag(), sealedBody: reader.counted(), wrappedKey: reader.counted(),
                deviceWrappedKey: reader.counted())
            guard (0..<1 << 62).contains(entry.size) else { throw reader.malformed }
            return entry
        }
    }
}
