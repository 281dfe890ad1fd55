import VaultAge
import VaultBasics
import VaultCrypto

/// A passcode slot that also needs a secret, which one TPM gives out only for the right passcode.
struct TPMPasscodeMethod: SlotMethod {
    private enum TPMSecret {}

    static let code = 3
    private let passcode: PasscodeMethod
    let sealed: SealedSecret

    var name: String { passcode.name }
    var cost: Argon2Cost? { passcode.cost }
    var storageKey: Bytes? { sealed.storageKey }

    /// Seals a new secret under the `stretched` passcode, and returns the method with the material that it yields.
    static func enroll(_ passcode: PasscodeMethod, stretched: SlotMaterial, in hardware: any HardwareStore) throws -> (
        Self, SlotMaterial
    ) {
        let secret = Box(try Key<TPMSecret>.random())
        let sealed = try hardware.seal(secret, authorization: authorization(stretched))
        return (Self(passcode: passcode, sealed: sealed), try join(stretched, secret))
    }

    func material(from credential: Credential, for slot: Slot, in environment: any KeystoreEnvironment) throws
        -> [SlotMaterial]
    {
        guard let stretched = try passcode.stretch(credential, salt: slot.salt) else { return [] }
        let secret: Box<Key<TPMSecret>>? = try environment.hardware.unseal(
            sealed, authorization: Self.authorization(stretched))
        // A wrong passcode still yields material, by which the count of wrong passcodes recognizes a repeat.
        return [try secret.map { try Self.join(stretched, $0) } ?? stretched]
    }

    func backupKeys(for credential: Credential, salt: Bytes) throws -> [PublicKey] {
        try passcode.backupKeys(for: credential, salt: salt)
    }

    /// A backup would let the passcode be guessed without the TPM.
    func backupRecipient(for key: PublicKey, salt: Bytes) -> (any AgeRecipient)? { nil }

    func encode(to writer: inout BinaryWriter, common: (inout BinaryWriter) -> Void) {
        passcode.encode(to: &writer, common: common)
        sealed.encode(to: &writer)
    }

    private static func authorization(_ stretched: SlotMaterial) throws -> Authorization {
        Box(try stretched.value.derive(.tpmAuthorization))
    }

    private static func join(_ stretched: SlotMaterial, _ secret: Box<Key<TPMSecret>>) throws -> SlotMaterial {
        SlotMaterial(try stretched.value.derive(.bound, with: secret.value))
    }
}

extension TPMPasscodeMethod {
    init(from reader: inout BinaryReader, common: (inout BinaryReader) throws -> Void) throws {
        try self.init(passcode: PasscodeMethod(from: &reader, common: common), sealed: SealedSecret(from: &reader))
    }
}
