import VaultBasics
import VaultSystem

/// The functions of libcrypto that a session needs. libsodium has neither this group nor CBC.
final class CryptoLibrary: Sendable {
    typealias Handle = OpaquePointer?
    typealias Maker = @convention(c) () -> Handle
    typealias Release = @convention(c) (Handle) -> Void
    typealias Size = UnsafeMutablePointer<Int32>

    static let shared = Result { try CryptoLibrary() }

    let number: @convention(c) (UnsafeRawPointer, Int32, Handle) -> Handle
    let writeNumber: @convention(c) (Handle, UnsafeMutableRawPointer, Int32) -> Int32
    let freeNumber: Release
    let oakleyPrime: @convention(c) (Handle) -> Handle

    let newExchange: Maker
    let freeExchange: Release
    let setGroup: @convention(c) (Handle, Handle, Handle, Handle) -> Int32
    let generateKey: @convention(c) (Handle) -> Int32
    let publicKey: @convention(c) (Handle) -> Handle
    let checkPublicKey: @convention(c) (Handle, Handle, Size) -> Int32
    let sharedSecret: @convention(c) (UnsafeMutableRawPointer?, Handle, Handle) -> Int32

    let aes128CBC: Maker
    let newCipher: Maker
    let freeCipher: Release
    let startCipher: @convention(c) (Handle, Handle, Handle, UnsafeRawPointer?, UnsafeRawPointer, Int32) -> Int32
    let updateCipher: @convention(c) (Handle, UnsafeMutableRawPointer?, Size, UnsafeRawPointer, Int32) -> Int32
    let finishCipher: @convention(c) (Handle, UnsafeMutableRawPointer?, Size) -> Int32

    private init() throws {
        let missing = VaultError(
            .unsupported, "the keychain needs OpenSSL's libcrypto", remedy: "install the package libssl3")
        guard let library = SharedLibrary("libcrypto.so.3") ?? SharedLibrary("libcrypto.so.1.1") else { throw missing }
        func load<Function>(_ name: String) throws -> Function { try library.function(name, or: missing) }
        number = try load("BN_bin2bn")
        writeNumber = try load("BN_bn2binpad")
        freeNumber = try load("BN_free")
        oakleyPrime = try load("BN_get_rfc2409_prime_1024")
        newExchange = try load("DH_new")
        freeExchange = try load("DH_free")
        setGroup = try load("DH_set0_pqg")
        generateKey = try load("DH_generate_key")
        publicKey = try load("DH_get0_pub_key")
        checkPublicKey = try load("DH_check_pub_key")
        sharedSecret = try load("DH_compute_key_padded")
        aes128CBC = try load("EVP_aes_128_cbc")
        newCipher = try load("EVP_CIPHER_CTX_new")
        freeCipher = try load("EVP_CIPHER_CTX_free")
        startCipher = try load("EVP_CipherInit_ex")
        updateCipher = try load("EVP_CipherUpdate")
        finishCipher = try load("EVP_CipherFinal_ex")
    }

    static let refusal = VaultError(
        .unsupported, "libcrypto refused to encrypt the session", remedy: "check what OpenSSL's configuration allows")
}
