import VaultBasics
import VaultCrypto
import VaultModel

/// One way into the vault: how to turn a credential into the key pair that the master key is sealed to.
package struct Slot: Equatable, Sendable {
    package static let countLimit = 32
    /// Every kind of slot that a keystore can hold.
    private static let methods: [any SlotMethod.Type] = [
        KeyMethod.self, PasscodeMethod.self, TPMPasscodeMethod.self, SecurityKeyMethod.self,
    ]

    package let label: Label
    package let method: any SlotMethod
    package let created: Timestamp
    let salt: Bytes

    /// The private keys that `credential` would have in this slot. Only opening the slot shows if one is right.
    func privateKeys(for credential: Credential, in environment: any KeystoreEnvironment) throws -> [Box<Key<X25519>>] {
        try explainingTPM { try method.material(from: credential, for: self, in: environment) }.map(privateKey)
    }

    func privateKey(from material: SlotMaterial) throws -> Box<Key<X25519>> {
        Box(try material.value.derive(.slot, salt: salt))
    }

    /// Throws unless this machine has the TPM that the slot is bound to. That costs no try of the passcode.
    package func check(_ hardware: any HardwareStore) throws {
        try explainingTPM { try hardware.check(storageKey: method.storageKey) }
    }

    private func explainingTPM<Value>(_ body: () throws -> Value) throws -> Value {
        do { return try body() } catch let error as VaultError where error.isTPMFailure {
            throw error.needed(
                by: "slot \(label.quoted)",
                ifOther: .advice(.rebindSlot),
                meanwhile: "the recovery key works without the TPM")
        }
    }

    func encode(to writer: inout BinaryWriter) {
        writer.text(label.description)
        writer.u8(type(of: method).code)
        method.encode(to: &writer) {
            $0.time(created)
            $0.raw(salt)
        }
    }

    package static func == (left: Self, right: Self) -> Bool {
        BinaryWriter.encode(left.encode) == BinaryWriter.encode(right.encode)
    }
}

extension Slot {
    init(from reader: inout BinaryReader) throws {
        label = try reader.label()
        let code = try reader.u8()
        guard let kind = Self.methods.first(where: { $0.code == code }) else { throw reader.malformed }
        var common = (created: Timestamp(seconds: 0), salt: Bytes())
        method = try kind.init(from: &reader) { common = try ($0.time(), $0.raw(Argon2Cost.saltSize)) }
        (created, salt) = common
    }
}
