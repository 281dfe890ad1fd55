import VaultAge
import VaultBasics
import VaultCrypto

/// The role of the secret that a slot's key pair is derived from.
package enum SlotMaterialRole {}
package typealias SlotMaterial = Box<Key<SlotMaterialRole>>

/// One kind of slot: what it stores, and how it turns a credential into key material.
///
/// docs/contributing.md lists the steps that add a kind.
package protocol SlotMethod: Sendable {
    /// The byte that names this kind in the keystore. A released number is never reused.
    static var code: Int { get }
    /// What lists of slots call this kind.
    var name: String { get }
    /// The Argon2id settings, if the credential is one that can be guessed. Wrong ones are then counted and delayed.
    var cost: Argon2Cost? { get }
    /// The chip that the slot is bound to, if it works with only one.
    var storageKey: Bytes? { get }
    /// Whether it opens the vault on any machine and cannot be forgotten, as a recovery key must.
    var isRecoveryKey: Bool { get }

    /// The material that `credential` would yield, right or wrong, or none if it is of another kind.
    func material(from credential: Credential, for slot: Slot, in environment: any KeystoreEnvironment) throws
        -> [SlotMaterial]
    /// The public keys that backups for `credential` would be sealed to. This never asks hardware, so it costs no try.
    func backupKeys(for credential: Credential, salt: Bytes) throws -> [PublicKey]
    /// What seals a backup to this slot, or nil if none may be.
    func backupRecipient(for key: PublicKey, salt: Bytes) -> (any AgeRecipient)?

    /// Writes this kind's own fields. The fields that all slots have, which `common` writes, may come between them.
    func encode(to writer: inout BinaryWriter, common: (inout BinaryWriter) -> Void)
    init(from reader: inout BinaryReader, common: (inout BinaryReader) throws -> Void) throws
}

extension SlotMethod {
    package var cost: Argon2Cost? { nil }
    package var storageKey: Bytes? { nil }
    package var isRecoveryKey: Bool { false }
    package var isPasscode: Bool { cost != nil }
    package var isBound: Bool { storageKey != nil }
}
