import VaultBasics
import VaultCrypto
import VaultModel
import VaultSystem

@testable import VaultKeystore

/// The keystore's file and its contents, which anyone who can read `effaceable` can forge, and the records of keys in a TPM.
struct KeystoreTarget: FuzzTarget {
    private enum Input: UInt8, Mode { case file, contents, binding, slot, deviceSecret }

    private let secret: Box<Key<EffaceableSecret>>

    init() throws { secret = Box(try .fixed()) }

    func seeds() throws -> [Bytes] {
        let keystore = try withSampleVault { vault, _ in try vault.keystore() }
        let storageKey = Bytes(repeating: 1, count: 34)
        let sealed = storageKey + BinaryWriter.encode { $0.counted([2, 3]) }
        let binding = BinaryWriter.encode {
            $0.raw(TPMBinding.magic + storageKey)
            $0.u32(0x0180_0000)
            $0.raw(Bytes(zeros: 16))
            $0.text("/vault")
        }
        let slot = BinaryWriter.encode {
            $0.text("passcode")
            $0.u8(TPMPasscodeMethod.code)
            $0.u32(19)
            $0.u32(2)
            $0.time(Timestamp(seconds: 1))
            $0.raw(Bytes(zeros: Argon2Cost.saltSize) + sealed)
        }
        let securityKey = Slot(
            label: .securityKeySlot, method: SecurityKeyMethod(usesPIN: true, handle: Bytes(zeros: 80)),
            created: Timestamp(seconds: 1), salt: Bytes(zeros: Argon2Cost.saltSize))
        let deviceSecret: Bytes = "vaultdev".bytes + [0, 1, 2] + Bytes(zeros: 501)
        return [
            Input.file.seed(try Envelope.seal(keystore, under: secret.value)), Input.contents.seed(keystore.encoded),
            Input.binding.seed(binding), Input.slot.seed(slot),
            Input.slot.seed(BinaryWriter.encode(securityKey.encode)),
            Input.deviceSecret.seed(deviceSecret + sealed),
        ]
    }

    func run(_ input: Bytes) throws {
        let (mode, bytes) = Input.split(input)
        switch mode {
        case .file:
            let envelope = try Envelope(bytes)
            guard let keystore = try envelope.open(with: secret.value) else { throw Envelope.damage }
            require(keystore.id == envelope.vault, "the clear header is authenticated")
        case .contents:
            let keystore = try Keystore(decoding: bytes)
            let again = must("what was read can be written and read again") {
                try Envelope(Envelope.seal(keystore, under: secret.value)).open(with: secret.value)
            }
            require(again == keystore, "a roll changes nothing by itself")
        case .binding:
            // No mutation would find the checksum, so the input gets a true one.
            let hash = StreamHash()
            hash.write(bytes[...])
            let whole = bytes + hash.finish().prefix(16)
            guard let binding = TPMBinding(decoding: whole) else { throw Envelope.damage }
            require(TPMBinding(decoding: binding.encoded + [0]) == binding, "a binding can be written and read again")
        case .slot:
            let slot = try BinaryReader.decode(bytes, of: "a slot") { try Slot(from: &$0) }
            let again = must("a slot can be written and read again") {
                try BinaryReader.decode(BinaryWriter.encode(slot.encode), of: "a slot") { try Slot(from: &$0) }
            }
            require(again == slot, "it stays the same")
        case .deviceSecret:
            if case .sealed(let sealed, _) = try DeviceSecretFile.decode(Secret(copying: bytes), from: "file") {
                require(bytes.dropFirst(512).starts(with: BinaryWriter.encode(sealed.encode)), "it is read as stored")
            }
        }
    }
}
