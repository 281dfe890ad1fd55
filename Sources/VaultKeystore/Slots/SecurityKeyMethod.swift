import VaultAge
import VaultBasics
import VaultCrypto
import VaultModel

/// Reaches whichever security keys are plugged in.
package protocol SecurityKeys: Sendable {
    /// The material of the slot called `label`, which takes a touch, or nil if no key that is plugged in is its own.
    func material(for method: SecurityKeyMethod, of label: Label) throws -> SlotMaterial?
}

/// A slot that opens with a secret which a security key gives out when it is touched.
package struct SecurityKeyMethod: SlotMethod, Hashable {
    package static let code = 4
    package static let handleLimit = 2048
    package let name = "security-key"

    /// Whether the key wants its PIN for this slot. Its answer without the PIN is another.
    package let usesPIN: Bool
    /// What the key must be shown to find the secret. It is no secret itself, and means nothing to the keystore.
    package let handle: Bytes

    package init(usesPIN: Bool, handle: Bytes) { (self.usesPIN, self.handle) = (usesPIN, handle) }

    package func material(from credential: Credential, for slot: Slot, in environment: any KeystoreEnvironment) throws
        -> [SlotMaterial]
    {
        try credential.securityKeys?.material(for: self, of: slot.label).map { [$0] } ?? []
    }

    package func backupKeys(for credential: Credential, salt: Bytes) -> [PublicKey] { [] }

    /// A backup must outlast the key, and open with `age` or a passcode alone.
    package func backupRecipient(for key: PublicKey, salt: Bytes) -> (any AgeRecipient)? { nil }

    package func encode(to writer: inout BinaryWriter, common: (inout BinaryWriter) -> Void) {
        common(&writer)
        writer.flag(usesPIN)
        writer.counted(handle)
    }

    package init(from reader: inout BinaryReader, common: (inout BinaryReader) throws -> Void) throws {
        try common(&reader)
        (usesPIN, handle) = try (reader.flag(), reader.counted())
        guard handle.count <= Self.handleLimit else { throw reader.malformed }
    }
}

extension Slot {
    package var securityKey: SecurityKeyMethod? { method as? SecurityKeyMethod }
}
