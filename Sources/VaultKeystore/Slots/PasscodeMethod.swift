import VaultAge
import VaultBasics
import VaultCrypto

/// A slot that opens with a passcode, stretched by Argon2id.
struct PasscodeMethod: SlotMethod {
    static let code = 2
    let name = "passcode"
    let settings: Argon2Cost

    var cost: Argon2Cost? { settings }

    init(_ settings: Argon2Cost) { self.settings = settings }

    func material(from credential: Credential, for slot: Slot, in environment: any KeystoreEnvironment) throws
        -> [SlotMaterial]
    {
        try stretch(credential, salt: slot.salt).map { [$0] } ?? []
    }

    func backupKeys(for credential: Credential, salt: Bytes) throws -> [PublicKey] {
        try stretch(credential, salt: salt).map { [try Self.backupKey(from: $0, salt: salt)] } ?? []
    }

    func backupRecipient(for key: PublicKey, salt: Bytes) -> (any AgeRecipient)? {
        PasscodeRecipient(salt: salt, cost: settings, publicKey: key)
    }

    /// The passcode after Argon2id, or nil if `credential` is no passcode.
    func stretch(_ credential: Credential, salt: Bytes) throws -> SlotMaterial? {
        try credential.passcode.map { SlotMaterial(try $0.value.argon2id(salt: salt, cost: settings)) }
    }

    static func backupKey(from stretched: SlotMaterial, salt: Bytes) throws -> PublicKey {
        try PasscodeRecipient.privateKey(stretched: Key(copying: stretched.value), salt: salt).publicKey
    }

    func encode(to writer: inout BinaryWriter, common: (inout BinaryWriter) -> Void) {
        writer.u32(settings.mebibytes)
        writer.u32(settings.passes)
        common(&writer)
    }

    init(from reader: inout BinaryReader, common: (inout BinaryReader) throws -> Void) throws {
        guard let settings = try Argon2Cost(mebibytes: reader.u32(), passes: reader.u32()) else {
            throw VaultError.damaged("the keystore asks for Argon2id settings beyond the limits")
        }
        self.settings = settings
        try common(&reader)
    }
}
