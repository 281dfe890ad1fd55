import VaultAge
import VaultBasics
import VaultCrypto

/// A slot that opens with an age key.
struct KeyMethod: SlotMethod {
    static let code = 1
    let name = "key"
    let isRecoveryKey = true

    init() {}

    func material(from credential: Credential, for slot: Slot, in environment: any KeystoreEnvironment) throws
        -> [SlotMaterial]
    {
        try credential.keys.map { SlotMaterial(try Key(copying: $0.key)) }
    }

    func backupKeys(for credential: Credential, salt: Bytes) -> [PublicKey] {
        credential.keys.map(\.recipient.publicKey)
    }
    func backupRecipient(for key: PublicKey, salt: Bytes) -> (any AgeRecipient)? { X25519Recipient(key) }

    func encode(to writer: inout BinaryWriter, common: (inout BinaryWriter) -> Void) { common(&writer) }
    init(from reader: inout BinaryReader, common: (inout BinaryReader) throws -> Void) throws { try common(&reader) }
}
