import DBus
import SessionCipher
import VaultBasics

/// How secrets travel between the server and one client.
struct TransferSession {
    let number: Int
    /// It is nil for the algorithm `plain`.
    private let cipher: SessionCipher?

    /// Negotiates a session, and gives what the client needs to know of it.
    static func open(_ number: Int, algorithm: String, input: BusValue) throws -> (session: Self, output: BusValue) {
        if algorithm == "plain" { return (Self(number: number, cipher: nil), .string("")) }
        // Only this error makes clients fall back to `plain`.
        guard algorithm == SessionCipher.algorithm else { throw BusError.notSupported("that algorithm is not known") }
        do {
            let (cipher, answer) = try SessionCipher.agree(with: input.data())
            return (Self(number: number, cipher: cipher), .bytes(answer))
        } catch let error as VaultError where error.kind == .unsupported {
            throw BusError.notSupported(error.description)
        }
    }

    func pack(_ secret: SecretValue) throws -> BusValue {
        let (vector, value) = try cipher?.encrypt(secret.bytes) ?? ([], secret.bytes)
        return .structure([
            .path(ServiceObject.session(number).path), .bytes(vector), .bytes(value), .string(secret.contentType),
        ])
    }

    /// Reads a value of the type `(oayays)`, with the session that `find` gives for the path in it.
    static func unpack(_ value: BusValue, find: (String) throws -> Self) throws -> SecretValue {
        guard case .structure(let parts) = value, parts.count == 4 else {
            throw BusError.invalidArguments("a secret has four parts")
        }
        let (session, sent, contentType) = try (find(parts[0].text()), parts[2].data(), parts[3].text())
        let bytes = try session.cipher?.decrypt(sent, vector: parts[1].data()) ?? sent
        try Limits.check(bytes.count, upTo: Limits.secret, "bytes in a secret")
        try Limits.check(contentType.utf8.count, upTo: Limits.contentType, "bytes in a content type")
        return SecretValue(bytes: bytes, contentType: contentType)
    }
}
