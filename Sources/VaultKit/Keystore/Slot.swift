import Age
import Basics
import Crypto

/// One way into the vault: how to turn a credential into the key pair that the master key is sealed to.
package struct Slot: Equatable, Sendable {
    package static let countLimit = 32

    package let label: Label
    /// The Argon2id settings of a passcode slot, or nil for a key slot.
    package let cost: Argon2Cost?
    package let created: Timestamp
    let salt: Bytes

    package var kind: String { cost == nil ? "key" : "passcode" }

    /// The private keys that `credential` would have in this slot. Only opening the slot shows if one is right.
    func privateKeys(for credential: Credential) throws -> [Shared<Key<X25519>>] {
        guard let cost else { return try credential.keys.map { try privateKey(from: $0.key) } }
        guard let passcode = credential.passcode else { return [] }
        return [try privateKey(from: passcode.value.argon2id(salt: salt, cost: cost) as Key<Stretched>)]
    }

    fileprivate func privateKey<Role>(from material: borrowing Key<Role>) throws -> Shared<Key<X25519>> {
        Shared(try material.derive("vaultctl/1/slot", salt: salt))
    }

    func encode(to writer: inout BinaryWriter) {
        writer.text(label.description)
        writer.u8(cost == nil ? Kind.key.rawValue : Kind.argon2id.rawValue)
        if let cost {
            writer.u32(cost.mebibytes)
            writer.u32(cost.passes)
        }
        writer.time(created)
        writer.raw(salt)
    }

    private enum Kind: Int {
        case key = 1
        case argon2id = 2
    }
}

extension Slot {
    init(from reader: inout BinaryReader) throws {
        label = try reader.label()
        switch try reader.choice() as Kind {
        case .key:
            cost = nil
        case .argon2id:
            cost = try Argon2Cost(mebibytes: reader.u32(), passes: reader.u32())
            guard cost != nil else {
                throw VaultError.damaged("the keystore asks for Argon2id settings beyond the limits")
            }
        }
        created = try reader.time()
        salt = try reader.raw(Argon2Cost.saltSize)
    }
}

/// A slot with its public keys, which are stored only under the master key.
struct Member {
    let slot: Slot
    let slotKey: PublicKey
    /// What backups are sealed to.
    let backupKey: PublicKey

    var backupRecipient: any AgeRecipient {
        guard let cost = slot.cost else { return X25519Recipient(backupKey) }
        return PasscodeRecipient(salt: slot.salt, cost: cost, publicKey: backupKey)
    }
}

/// A slot that is ready to go into a keystore. Making one does the slow work, so that no lock is held for it.
package struct NewSlot {
    let member: Member
    let privateKey: Shared<Key<X25519>>

    /// Prepares a slot for `credential`. `cost` matters only to a passcode.
    package init(_ label: Label, credential: Credential, cost: Argon2Cost = .standard, created: Timestamp) throws {
        guard credential.keys.count <= 1 else {
            throw VaultError(.usage, "the new credential holds several keys", remedy: "give a file with only one")
        }
        let slot = Slot(
            label: label, cost: credential.isKey ? nil : cost, created: created, salt: Random.bytes(Argon2Cost.saltSize)
        )
        let backupKey: PublicKey
        if let passcode = credential.passcode {
            let stretched: Key<Stretched> = try passcode.value.argon2id(salt: slot.salt, cost: cost)
            privateKey = try slot.privateKey(from: stretched)
            backupKey = try PasscodeRecipient.privateKey(stretched: stretched, salt: slot.salt).publicKey
        } else {
            privateKey = try slot.privateKey(from: credential.keys[0].key)
            backupKey = credential.keys[0].recipient.publicKey
        }
        member = Member(slot: slot, slotKey: privateKey.value.publicKey, backupKey: backupKey)
    }
}
