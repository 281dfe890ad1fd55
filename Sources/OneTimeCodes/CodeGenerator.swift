import VaultBasics
import VaultSystem

/// Makes the time-based one-time codes of RFC 6238.
package struct CodeGenerator: Equatable {
    /// The raw value is how libcrypto and `otpauth://` name it, in lower case.
    package enum Hash: String { case sha1, sha256, sha512 }

    package var seed: Bytes
    package var hash = Hash.sha1
    package var digits = 6
    /// How many seconds each code lasts.
    package var period = 30

    /// The code for a moment, and when the next takes its place.
    package func code(at time: Timestamp) throws -> (text: String, end: Timestamp) {
        let step = time.seconds / period
        let tag = try hmac((0..<8).map { UInt8(truncatingIfNeeded: step >> (56 - 8 * $0)) })
        // RFC 4226, section 5.3: the tag's last four bits say where to take 31 bits from.
        let number = tag[Int(tag[tag.count - 1] & 15)...].prefix(4).reduce(0) { $0 << 8 | Int($1) } & 0x7fff_ffff
        return (String(number.padded(to: digits).suffix(digits)), Timestamp(seconds: (step + 1) * period))
    }

    /// libsodium has no SHA-1, so this is libcrypto's, which is loaded only here.
    private func hmac(_ message: Bytes) throws -> Bytes {
        typealias Method = @convention(c) () -> OpaquePointer?
        typealias HMAC =
            @convention(c) (
                OpaquePointer?, UnsafeRawPointer, Int32, UnsafeRawPointer, Int, UnsafeMutableRawPointer,
                UnsafeMutablePointer<UInt32>
            ) -> UnsafeRawPointer?
        let missing = VaultError(
            .unsupported, "one-time codes need OpenSSL's libcrypto", remedy: "install the package libssl3")
        guard let library = SharedLibrary("libcrypto.so.3") ?? SharedLibrary("libcrypto.so.1.1") else { throw missing }
        let method: Method = try library.function("EVP_\(hash)", or: missing)
        let compute: HMAC = try library.function("HMAC", or: missing)
        var (tag, size) = (Bytes(zeros: 64), UInt32(0))
        guard compute(method(), seed, Int32(seed.count), message, message.count, &tag, &size) != nil, size >= 20 else {
            throw VaultError(
                .unsupported, "libcrypto refused to compute the code",
                remedy: "check what OpenSSL's configuration allows")
        }
        return Bytes(tag.prefix(Int(size)))
    }
}
