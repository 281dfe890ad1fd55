import Membership
import VaultBasics
import VaultCrypto

/// The keys of an invitation. The ticket key derives from the code alone; the others also need the seed in the store.
package struct InvitationKeys {
    package enum Seed {}

    private let seed: Box<Key<Seed>>
    /// What an invitation of format 2 passes on: the account's secret, and the entry of its paper key.
    package private(set) var inheritance: (secret: AccountSecret, pin: Head)?

    package init(passingOn inheritance: (secret: AccountSecret, pin: Head)?) throws {
        (seed, self.inheritance) = (try Box(.random()), inheritance)
    }

    package init?(opening object: Bytes, id: ID<Device>, format: Int, secret: Box<Key<InvitationCode.Role>>) throws {
        let key = Box(try Self.wrappingKey(secret))
        var reader = BinaryReader(object[...], of: "the invitation's keys")
        guard let sealed = try? format == 1 ? reader.remainder() : reader.counted(),
            let seed: Key<Seed> = try key.value.unwrap(sealed, context: Self.context(id))
        else { return nil }
        self.seed = Box(seed)
        guard format > 1 else { return }
        guard let pin = try? reader.head(),
            let shared: Key<AccountSecretRole> = try key.value.unwrap(
                reader.remainder(), context: Self.context(id, pin))
        else { return nil }
        inheritance = (Box(shared), pin)
    }

    package static func folder(of id: ID<Device>) -> String { "invitations/\(id)" }
    package static func name(of id: ID<Device>) -> String { folder(of: id) + "/key" }

    package static func ticket(_ secret: Box<Key<InvitationCode.Role>>) throws -> Signer {
        try Signer(seed: secret.value.derive(.invitationTicket))
    }

    package func signer() throws -> Signer { try Signer(seed: seed.value.derive(.invitationSigning)) }
    package func boxKey() throws -> Box<Key<X25519>> { Box(try seed.value.derive(.invitationBox)) }

    package func object(id: ID<Device>, secret: Box<Key<InvitationCode.Role>>) throws -> Bytes {
        let sealed = try Self.wrappingKey(secret).wrap(seed.value, context: Self.context(id))
        guard let (shared, pin) = inheritance else { return sealed }
        let sealedSecret = try Self.wrappingKey(secret).wrap(shared.value, context: Self.context(id, pin))
        return BinaryWriter.encode {
            $0.counted(sealed)
            $0.head(pin)
            $0.raw(sealedSecret)
        }
    }

    private static func wrappingKey(_ secret: Box<Key<InvitationCode.Role>>) throws -> Key<Sealing> {
        try secret.value.derive(.invitationKey)
    }

    private static func context(_ id: ID<Device>) -> Bytes { associatedData(.invitation) { $0.raw(id.bytes) } }

    private static func context(_ id: ID<Device>, _ pin: Head) -> Bytes {
        associatedData(.accountSecret) {
            $0.raw(id.bytes)
            $0.head(pin)
        }
    }
}
