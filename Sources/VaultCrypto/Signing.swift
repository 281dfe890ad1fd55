import CVaultSodium
import VaultBasics

/// The role of the seed of an Ed25519 key pair.
package enum Signing {}

/// The public half of an Ed25519 key pair.
package struct VerifyingKey: Hashable, Sendable {
    package static let size = 32
    package static let signatureSize = 64
    package let bytes: Bytes

    package init?(hex text: String) {
        guard let bytes = Bytes(hex: text), bytes.count == Self.size else { return nil }
        self.bytes = bytes
    }

    fileprivate init(bytes: Bytes) { self.bytes = bytes }

    package func accepts(_ signature: Bytes, of message: Bytes) -> Bool {
        Sodium.start()
        return unsafe signature.count == Self.signatureSize
            && crypto_sign_verify_detached(signature, message, UInt64(message.count), bytes) == 0
    }
}

/// An Ed25519 key pair, whose private half is in protected memory.
package final class Signer {
    package let publicKey: VerifyingKey
    private let privateKey: Secret

    package init(seed: consuming Key<Signing>) throws {
        var bytes = Bytes(zeros: VerifyingKey.size)
        let storage = unsafe seed.storage
        privateKey = try unsafe Secret(capacity: 64) {
            unsafe crypto_sign_seed_keypair(&bytes, $0.start, storage)
            return $0.count
        }
        extendLifetime(seed)
        publicKey = VerifyingKey(bytes: bytes)
    }

    package func sign(_ message: Bytes) -> Bytes {
        var signature = Bytes(zeros: VerifyingKey.signatureSize)
        _ = unsafe privateKey.withUnsafeBytes {
            unsafe crypto_sign_detached(&signature, nil, message, UInt64(message.count), $0.start)
        }
        return signature
    }
}

extension BinaryReader {
    package mutating func verifyingKey() throws -> VerifyingKey { VerifyingKey(bytes: try raw(VerifyingKey.size)) }
}
