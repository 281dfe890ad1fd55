import VaultBasics
import VaultCrypto

/// Encrypts secrets on their way over the bus, as the Secret Service's `dh-ietf1024-sha256-aes128-cbc-pkcs7` says.
///
/// That keeps them out of the bus's memory and traces. It authenticates nobody, and protects nothing that is stored.
package final class SessionCipher {
    package static let algorithm = "dh-ietf1024-sha256-aes128-cbc-pkcs7"
    private static let blockSize = 16
    /// The size of the prime of RFC 2409's second group.
    private static let numberSize = 128

    private let library: CryptoLibrary
    /// AES-128 takes the first half.
    private let key: Key<Sealing>

    /// Throws unless this machine has the library that a session needs.
    package static func requireLibrary() throws { _ = try CryptoLibrary.shared.get() }

    /// Agrees on a key with whoever has the public value `peer`, and returns the public value to answer with.
    package static func agree(with peer: Bytes) throws -> (cipher: SessionCipher, answer: Bytes) {
        let library = try CryptoLibrary.shared.get()
        let invalid = VaultError(.usage, "the public value is not one of the group", remedy: "make a new key")
        // Some clients put a zero in front, for the sign.
        guard peer.count <= numberSize + 1 else { throw invalid }
        let (exchange, theirs) = (library.newExchange(), library.number(peer, Int32(peer.count), nil))
        defer {
            library.freeExchange(exchange)
            library.freeNumber(theirs)
        }
        guard exchange != nil, theirs != nil,
            library.setGroup(exchange, library.oakleyPrime(nil), nil, library.number([UInt8(2)], 1, nil)) == 1
        else { throw CryptoLibrary.refusal }
        // This refuses all but 2 to p - 2. The prime is a safe one, so that leaves no small subgroup.
        var flaws: Int32 = 0
        guard library.checkPublicKey(exchange, theirs, &flaws) == 1, flaws == 0 else { throw invalid }

        var answer = Bytes(zeros: numberSize)
        guard library.generateKey(exchange) == 1,
            library.writeNumber(library.publicKey(exchange), &answer, Int32(numberSize)) == numberSize
        else { throw CryptoLibrary.refusal }
        let shared = try Secret(capacity: numberSize) {
            guard library.sharedSecret($0.baseAddress, theirs, exchange) == numberSize else {
                throw CryptoLibrary.refusal
            }
            return numberSize
        }
        return (SessionCipher(key: try shared.hkdf(info: ""), library: library), answer)
    }

    private init(key: consuming Key<Sealing>, library: CryptoLibrary) {
        self.key = key
        self.library = library
    }

    package func encrypt(_ plaintext: Bytes) throws -> (vector: Bytes, ciphertext: Bytes) {
        let vector = Random.bytes(Self.blockSize)
        guard let ciphertext = run(on: plaintext, vector: vector, isEncrypting: true) else {
            throw CryptoLibrary.refusal
        }
        return (vector, ciphertext)
    }

    package func decrypt(_ ciphertext: Bytes, vector: Bytes) throws -> Bytes {
        guard vector.count == Self.blockSize, !ciphertext.isEmpty,
            let plaintext = run(on: ciphertext, vector: vector, isEncrypting: false)
        else { throw VaultError(.usage, "the secret is not encrypted for this session", remedy: "open a new session") }
        return plaintext
    }

    private func run(on input: Bytes, vector: Bytes, isEncrypting: Bool) -> Bytes? {
        guard let size = Int32(exactly: input.count), let cipher = library.newCipher() else { return nil }
        defer { library.freeCipher(cipher) }
        let started = key.withUnsafeBytes {
            library.startCipher(cipher, library.aes128CBC(), nil, $0.baseAddress, vector, isEncrypting ? 1 : 0)
        }
        var output = Bytes(zeros: input.count + 2 * Self.blockSize)
        var (most, rest): (Int32, Int32) = (0, 0)
        let isDone = output.withUnsafeMutableBytes {
            started == 1 && library.updateCipher(cipher, $0.baseAddress, &most, input, size) == 1
                && library.finishCipher(cipher, $0.baseAddress?.advanced(by: Int(most)), &rest) == 1
        }
        output.removeLast(output.count - Int(most + rest))
        return isDone ? output : nil
    }
}
