import Membership
import VaultBasics
import VaultCrypto
import VaultItems

/// The keys that a device derives from one root.
package struct SyncKeys {
    package let root: Box<Key<SyncRoot>>
    /// Goes into the membership key's derivation, so that wiping the account destroys that key.
    package let salt: Bytes
    package let signer: Signer
    package let boxKey: Box<Key<X25519>>

    package init(_ root: Box<Key<SyncRoot>>, salt: Bytes) throws {
        (self.root, self.salt) = (root, salt)
        signer = try Signer(seed: root.value.derive(.syncSigning))
        boxKey = Box(try root.value.derive(.syncBox))
    }

    /// A secret that signs requests to a relay.
    package func secret(_ label: KeyLabel) throws -> Box<Key<Authenticating>> { Box(try root.value.derive(label)) }

    package func device(_ id: ID<Device>, membership: Signer) -> Device {
        Device(
            id: id, membershipKey: membership.publicKey, signingKey: signer.publicKey, boxKey: boxKey.value.publicKey)
    }
}

/// Every secret that a device holds for one shared account. The first root wraps the others.
package struct SyncKeyring {
    package static let key = "keyring"

    /// The keys that it joined with, and then those of each rekey. Old ones still open the epochs of their time.
    package var generations: [SyncKeys]
    package var secret: AccountSecret?
    /// The box key of its invitation, which opens the epochs that began beside its join.
    package var invitationKey: Box<Key<X25519>>?
    /// The entry of a paper key that it has from a trusted source: made here, from its invitation, or from the paper.
    package var pin = Head.none

    package init(_ first: SyncKeys, encoded: Bytes? = nil) throws {
        generations = [first]
        guard let encoded else { return }
        let key = try wrappingKey()
        var reader = BinaryReader(encoded[...], of: "the account's remote")
        func unwrap<Role>(from reader: inout BinaryReader) throws -> Box<Key<Role>>? {
            guard case let wrapped = try reader.counted(), !wrapped.isEmpty else { return nil }
            guard let key: Key<Role> = try key.value.unwrap(wrapped, context: Self.context) else {
                throw reader.malformed
            }
            return Box(key)
        }
        (secret, invitationKey, pin) = try (unwrap(from: &reader), unwrap(from: &reader), reader.head())
        generations += try reader.list(limit: EntryGraph.countLimit) { reader in
            guard let root: Box<Key<SyncRoot>> = try unwrap(from: &reader) else { throw reader.malformed }
            return try SyncKeys(root, salt: reader.raw(32))
        }
    }

    package func encoded() throws -> Bytes {
        let key = try wrappingKey()
        func wrap<Role>(_ inner: Box<Key<Role>>?) -> Bytes {
            inner.map { key.value.wrap($0.value, context: Self.context) } ?? []
        }
        return BinaryWriter.encode { writer in
            writer.counted(wrap(secret))
            writer.counted(wrap(invitationKey))
            writer.head(pin)
            writer.list(generations.dropFirst()) {
                $0.counted(wrap($1.root))
                $0.raw($1.salt)
            }
        }
    }

    package func epochKeys(adding other: Box<Key<X25519>>? = nil) throws -> EpochKeys {
        try EpochKeys(
            for: generations.reversed().map(\.boxKey) + [invitationKey, other].compactMap(\.self), secret: secret)
    }

    private static let context = associatedData(.syncKeyring)
    private func wrappingKey() throws -> Box<Key<Sealing>> { Box(try generations[0].root.value.derive(.syncKeyring)) }
}
