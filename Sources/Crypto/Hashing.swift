import Basics
import CSodium

extension SecretBytes where Self: ~Copyable {
    /// Derives a key with HKDF-SHA-256 (RFC 5869), taking this secret as the input key material.
    package func derive<Role>(_ info: String, salt: Bytes = []) throws -> Key<Role> {
        let extracted = try Key<Authenticating> { output in
            salt.withUnsafeBytes { salt in withUnsafeBytes { hmacSHA256(key: salt, message: $0, into: output) } }
        }
        // One block of the expansion is a whole key.
        return try Key { output in
            (info.bytes + [1]).withUnsafeBytes { block in
                extracted.withUnsafeBytes { hmacSHA256(key: $0, message: block, into: output) }
            }
        }
    }
}

extension Key where Role == Authenticating {
    /// HMAC-SHA-256 of `message`.
    package func hmac(_ message: Bytes) -> Bytes {
        var tag = Bytes(zeros: 32)
        tag.withUnsafeMutableBytes { tag in
            message.withUnsafeBytes { message in withUnsafeBytes { hmacSHA256(key: $0, message: message, into: tag) } }
        }
        return tag
    }

    /// Whether `tag` is the HMAC-SHA-256 of `message`, compared in constant time.
    package func verifyHMAC(_ tag: Bytes, of message: Bytes) -> Bool {
        tag.count == 32 && sodium_memcmp(hmac(message), tag, 32) == 0
    }

    /// Keyed BLAKE2b of `message`, with an output of `size` bytes.
    package func hash(_ message: Bytes, size: Int) -> Bytes {
        var digest = Bytes(zeros: size)
        crypto_generichash(&digest, size, message, UInt64(message.count), storage, Self.size)
        return digest
    }
}

/// Computes the BLAKE2b-256 hash of whatever is written to it.
package final class StreamHash: ByteSink {
    private let state: UnsafeMutableRawPointer

    package init() {
        Sodium.start()
        state = .allocate(byteCount: crypto_generichash_statebytes(), alignment: 64)
        crypto_generichash_init(OpaquePointer(state), nil, 0, 32)
    }

    deinit {
        sodium_memzero(state, crypto_generichash_statebytes())
        state.deallocate()
    }

    package func write(_ bytes: ArraySlice<UInt8>) {
        _ = bytes.withUnsafeBytes { crypto_generichash_update(OpaquePointer(state), $0.start, UInt64($0.count)) }
    }

    package func finish() -> Bytes {
        var digest = Bytes(zeros: 32)
        crypto_generichash_final(OpaquePointer(state), &digest, 32)
        return digest
    }
}

private func hmacSHA256(
    key: UnsafeRawBufferPointer, message: UnsafeRawBufferPointer, into tag: UnsafeMutableRawBufferPointer
) {
    var state = crypto_auth_hmacsha256_state()
    crypto_auth_hmacsha256_init(&state, key.start, key.count)
    crypto_auth_hmacsha256_update(&state, message.start, UInt64(message.count))
    crypto_auth_hmacsha256_final(&state, tag.start)
    sodium_memzero(&state, MemoryLayout.size(ofValue: state))
}
