import HTTP
import VaultBasics
import VaultCrypto
import VaultSystem

/// An access key, which signs requests by AWS Signature Version 4.
package struct S3Credentials: Sendable {
    private static let salt = "AWS4".bytes
    private static let sizeLimit = 16 << 10

    private let keyID: String
    /// The secret after `salt`, which is how the signature takes it.
    private let secret: Box<Secret>
    private let sessionToken: String
    /// Whether these came from the vault, in which case the `AWS_*` variables were not read.
    private var wereKept = false

    package init(keyID: String, secret: Bytes, sessionToken: String = "") throws {
        // The id and the token go into headers.
        guard !keyID.isEmpty, !secret.isEmpty,
            keyID.utf8.count + secret.count + sessionToken.utf8.count <= Self.sizeLimit,
            (keyID + sessionToken).utf8.allSatisfy({ (0x21...0x7e).contains($0) })
        else {
            throw VaultError(
                .usage, "the S3 credentials are empty, too long, or hold a space or a line break",
                remedy: "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN")
        }
        (self.keyID, self.sessionToken) = (keyID, sessionToken)
        self.secret = Box(try Secret(copying: Self.salt + secret))
    }

    package static func required() throws -> Self {
        guard let credentials = try fromEnvironment() else {
            throw VaultError(.denied, "there are no credentials for the bucket", remedy: howToSupply)
        }
        return credentials
    }

    /// Reads the `AWS_*` variables, and nothing else: no file, and no metadata service.
    package static func fromEnvironment() throws -> S3Credentials? {
        let keyID = Process.variable("AWS_ACCESS_KEY_ID")
        let secret = unsafe Process.withVariable("AWS_SECRET_ACCESS_KEY") { unsafe Bytes($0) } ?? []
        if keyID == nil, secret.isEmpty { return nil }
        guard let keyID, !secret.isEmpty else {
            throw VaultError(
                .usage, "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set", remedy: "set both, or neither"
            )
        }
        return try Self(keyID: keyID, secret: secret, sessionToken: Process.variable("AWS_SESSION_TOKEN") ?? "")
    }

    /// How to supply credentials. Whoever has set up another source for Amazon's own tools is told that it is not read.
    package static var howToSupply: String {
        let others = [
            "AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE",
            "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        ]
        let advice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, with AWS_SESSION_TOKEN for a temporary key"
        let unread = others.first { Process.variable($0) != nil } ?? "~/.aws"
        return
            "\(advice); \(unread) is not read, but `eval \"$(aws configure export-credentials --format env)\"` sets them"
    }

    /// Whether these have a session token, and so will expire.
    package var areTemporary: Bool { !sessionToken.isEmpty }

    /// Whether a denial may mean that these have expired or been replaced, rather than that they lack a permission.
    var mayBeStale: Bool { wereKept || areTemporary }

    /// What to do when the store refuses these.
    var howToReplace: String {
        guard wereKept else { return (areTemporary ? "the session token may have expired: " : "") + Self.howToSupply }
        return "the kept credentials\(areTemporary ? " are temporary, and" : "") take the place of AWS_*: run "
            + "`vaultctl remote add URL` with --keep-credentials to replace them, or with --forget-credentials"
    }

    /// A server's message without these credentials. A long key id is hidden too, as it may be a misplaced secret.
    func hidden(in message: String) -> String {
        let secretKey = String(decoding: secret.value.exposed.dropFirst(Self.salt.count), as: UTF8.self)
        return message.hiding([sessionToken, secretKey, keyID.utf8.count < 16 ? "" : keyID])
    }

    /// The credentials in the clear, for the caller to seal.
    package var encoded: Bytes {
        BinaryWriter.encode {
            $0.text(keyID)
            $0.counted(secret.value.exposed.dropFirst(Self.salt.count))
            $0.text(sessionToken)
        }
    }

    package init(encoded: Bytes) throws {
        self = try BinaryReader.decode(encoded, of: "the record of S3 credentials") {
            let (keyID, secret, token) = try ($0.text(), $0.counted(), $0.text())
            do { return try Self(keyID: keyID, secret: secret, sessionToken: token) } catch let error as VaultError
                where error.kind == .usage
            {
                throw $0.malformed
            }
        }
        wereKept = true
    }

    /// The headers that authenticate a request. The address must be in canonical form already.
    ///
    /// - Parameter extra: More headers to sign and send, with names in lower case.
    package func headers(
        _ method: String, _ url: URL, bodyHash: String, extra: [(String, String)] = [], region: String,
        at time: Timestamp
    ) throws -> [String] {
        let stamp = time.description.filter { $0 != "-" && $0 != ":" }
        let scope = [String(stamp.prefix(8)), region, "s3", "aws4_request"]
        var signed = [("host", url.authority), ("x-amz-content-sha256", bodyHash), ("x-amz-date", stamp)] + extra
        if areTemporary { signed.append(("x-amz-security-token", sessionToken)) }
        signed.sort { $0.0 < $1.0 }
        let (names, target) = (signed.map(\.0).joined(separator: ";"), url.target.pieces(between: "?", atMost: 2))
        let canonical =
            [method, target[0], target.count > 1 ? target[1] : ""] + signed.map { "\($0):\($1)" } + [
                "", names, bodyHash,
            ]
        let statement = [
            "AWS4-HMAC-SHA256", stamp, scope.joined(separator: "/"),
            SHA256.hash(canonical.joined(separator: "\n").bytes).hex,
        ]
        var key = try secret.value.hmacKey(scope[0].bytes)
        for part in scope.dropFirst() { key = try key.hmacKey(part.bytes) }
        let signature = key.hmac(statement.joined(separator: "\n").bytes).hex
        return signed.map { "\($0): \($1)" } + [
            "Authorization: \(statement[0]) Credential=\(keyID)/\(statement[2]), SignedHeaders=\(names), Signature=\(signature)"
        ]
    }
}
