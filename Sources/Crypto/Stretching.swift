import Basics
import CSodium

/// How much work Argon2id makes of each guess. No value of this type is outside the limits.
package struct Argon2Cost: Equatable, Sendable {
    package static let memoryRange = 19...4096
    package static let passRange = 2...64
    package static let standard = Argon2Cost(mebibytes: 256, passes: 3)!
    package static let saltSize = 16

    package let mebibytes: Int
    package let passes: Int

    package init?(mebibytes: Int, passes: Int) {
        guard Self.memoryRange.contains(mebibytes), Self.passRange.contains(passes) else { return nil }
        self.mebibytes = mebibytes
        self.passes = passes
    }
}

extension Secret {
    /// Argon2id, version 1.3, in one lane.
    package func argon2id<Role>(salt: Bytes, cost: Argon2Cost) throws -> Key<Role> {
        precondition(salt.count == Argon2Cost.saltSize)
        return try stretch("Argon2id", memory: cost.mebibytes << 20) { output, passcode in
            crypto_pwhash(
                output, 32, passcode, UInt64(count), salt, UInt64(cost.passes), cost.mebibytes << 20,
                crypto_pwhash_ALG_ARGON2ID13)
        }
    }

    /// scrypt with N = 2^`logN`, r = 8 and p = 1. The caller bounds `logN`.
    package func scrypt<Role>(salt: Bytes, logN: Int) throws -> Key<Role> {
        try stretch("scrypt", memory: 1024 << logN) { output, passcode in
            let bytes = UnsafeRawPointer(passcode).assumingMemoryBound(to: UInt8.self)
            return crypto_pwhash_scryptsalsa208sha256_ll(
                bytes, count, salt, salt.count, 1 << UInt64(logN), 8, 1, output, 32)
        }
    }

    private func stretch<Role>(
        _ name: String, memory: Int, _ body: (UnsafeMutablePointer<UInt8>, UnsafePointer<CChar>) -> Int32
    ) throws -> Key<Role> {
        try Key { output in
            let status = withUnsafeBytes {
                body(output.start, UnsafeRawPointer($0.start).assumingMemoryBound(to: CChar.self))
            }
            guard status == 0 else {
                throw VaultError(
                    .failed, "could not get the \(memory.asSize) of memory that \(name) needs",
                    remedy: "free some memory or raise its limit, or use a key, which needs none")
            }
        }
    }
}
