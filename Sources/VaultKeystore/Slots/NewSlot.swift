import VaultAge
import VaultBasics
import VaultCrypto
import VaultModel

/// A slot with its public keys, which are stored only under the master key.
struct SlotKeys {
    let slot: Slot
    let slotKey: PublicKey
    /// What backups are sealed to.
    let backupKey: PublicKey

    var backupRecipient: (any AgeRecipient)? { slot.method.backupRecipient(for: backupKey, salt: slot.salt) }

    /// Whether `credential` is this slot's, found out without using up a try at the TPM.
    func has(_ credential: Credential) throws -> Bool {
        try slot.method.backupKeys(for: credential, salt: slot.salt).contains(backupKey)
    }
}

/// A slot that is ready to go into a keystore. Making one does the slow work, so that no lock is held for it.
package struct NewSlot {
    let keys: SlotKeys
    let privateKey: Box<Key<X25519>>

    package var slot: Slot { keys.slot }

    /// Prepares a slot for a key or a passcode. `cost` and `boundTo` matter only to a passcode.
    package init(
        _ label: Label, credential: Credential, cost: Argon2Cost = .standard,
        boundTo hardware: (any HardwareStore)? = nil,
        created: Timestamp
    ) throws {
        guard credential.securityKeys == nil else {
            throw VaultError(.usage, "the new credential is a security key", remedy: "give a passcode or a key")
        }
        guard hardware == nil || !credential.isKey else {
            throw VaultError(
                .usage, "only a passcode can be bound to the TPM, and the new credential is a key",
                remedy: "give a passcode; a key cannot be guessed, so it needs no TPM")
        }
        guard credential.keys.count <= 1 else {
            throw VaultError(.usage, "the new credential holds several keys", remedy: "give a file with only one")
        }
        try credential.passcode?.value.refusePublicKey(as: "new passcode")
        try self.init(label, created: created) { salt in
            let passcode = PasscodeMethod(cost)
            guard let stretched = try passcode.stretch(credential, salt: salt) else {
                let key = credential.keys[0]
                return (KeyMethod(), SlotMaterial(try Key(copying: key.key)), key.recipient.publicKey)
            }
            let backupKey = try PasscodeMethod.backupKey(from: stretched, salt: salt)
            guard let hardware else { return (passcode, stretched, backupKey) }
            let (method, material) = try TPMPasscodeMethod.enroll(passcode, stretched: stretched, in: hardware)
            return (method, material, backupKey)
        }
    }

    /// Prepares a slot for a security key that has just yielded `material`.
    package init(_ label: Label, method: SecurityKeyMethod, material: SlotMaterial, created: Timestamp) throws {
        try self.init(label, created: created) {
            (method, material, try PasscodeMethod.backupKey(from: material, salt: $0))
        }
    }

    /// Prepares a slot of any kind. `enroll` is given the slot's new salt.
    init(
        _ label: Label, created: Timestamp,
        enroll: (Bytes) throws -> (method: any SlotMethod, material: SlotMaterial, backupKey: PublicKey)
    ) throws {
        let salt = Random.bytes(Argon2Cost.saltSize)
        let (method, material, backupKey) = try enroll(salt)
        let slot = Slot(label: label, method: method, created: created, salt: salt)
        privateKey = try slot.privateKey(from: material)
        keys = SlotKeys(slot: slot, slotKey: privateKey.value.publicKey, backupKey: backupKey)
    }
}
