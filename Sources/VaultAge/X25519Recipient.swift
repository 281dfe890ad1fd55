import VaultBasics
import VaultCrypto

/// An ordinary age public key: `age1…`.
package struct X25519Recipient: AgeRecipient, Hashable, CustomStringConvertible {
    static let type = "X25519"
    private static let prefix = "age"

    package let publicKey: PublicKey

    package init(_ publicKey: PublicKey) { self.publicKey = publicKey }

    /// No error shows `text`, which may be a secret given by mistake.
    package init(parsing text: String) throws { try self.init(text: Bytes(text.bytes.trimmed)) }

    /// Reads a recipients file, which must name at least one.
    package static func parse(file: Bytes) throws -> [X25519Recipient] { try lines(of: file) { try Self(text: $0) } }

    /// The same, but it also takes the kinds that only the `age` program handles, and returns each as text.
    package static func texts(inFile file: Bytes) throws -> [String] { try lines(of: file, checked) }

    /// `text` without white space around it, if it is a recipient of any kind.
    package static func checked(_ text: Bytes) throws -> String {
        let text = Bytes(text.trimmed)
        guard unsupportedKind(of: text) != nil, let foreign = String(utf8: text),
            !foreign.unicodeScalars.contains(where: \.isControl)
        else { return try Self(text: text).description }
        return foreign
    }

    private static func lines<Line>(of file: Bytes, _ parse: (Bytes) throws -> Line) throws -> [Line] {
        let lines = file.keyLines
        guard (1...Header.stanzaLimit).contains(lines.count) else {
            throw VaultError(
                .usage, "the file holds \(lines.isEmpty ? "no" : "more than \(Header.stanzaLimit)") recipients",
                remedy: "list from 1 to \(Header.stanzaLimit) recipients (age1...), one a line")
        }
        return try lines.map { line in
            do {
                return try parse(Bytes(line.text))
            } catch let error as VaultError {
                throw error.about("line \(line.number)")
            }
        }
    }

    package var description: String { Bech32.encode(publicKey.bytes, prefix: Self.prefix) }

    package func wrap(_ fileKey: borrowing Secret) throws -> Stanza {
        let (share, body) = try agreement.wrap(fileKey)
        return Stanza(arguments: [Self.type, Stanza.argument(share.bytes)], body: body)
    }

    var agreement: KeyAgreement { KeyAgreement(info: "age-encryption.org/v1/X25519", recipient: publicKey) }

    private init(text: Bytes) throws {
        guard let key = Bech32.decode(text, prefix: Self.prefix).flatMap(PublicKey.init) else {
            throw Self.refusal(of: text)
        }
        publicKey = key
    }

    private static func refusal(of text: Bytes) -> VaultError {
        if text.startsInAnyCase(with: X25519Identity.prefix) || text.startsInAnyCase(with: "age-plugin-") {
            return VaultError(
                .usage, "a secret key was given where a recipient belongs",
                remedy: "give its public half, which `age-keygen -y KEYFILE` prints")
        }
        if let kind = unsupportedKind(of: text) {
            return VaultError(
                .usage, "\(kind) recipients are not supported",
                remedy: "use an X25519 recipient (age1...), as `age-keygen` makes")
        }
        return VaultError(
            .usage, text.startsInAnyCase(with: "age1") ? "the recipient is mistyped or cut" : "not an age recipient",
            remedy: "a recipient is 62 characters that start with age1; copy it again")
    }

    private static func unsupportedKind(of text: Bytes) -> String? {
        if ["ssh-", "ecdsa-", "sk-"].contains(where: text.startsInAnyCase) { return "SSH" }
        if text.startsInAnyCase(with: "age1pq1") { return "post-quantum" }
        // A plugin's recipient is age1NAME1…. Only the checksum distinguishes a mistyped ordinary one.
        guard text.startsInAnyCase(with: "age1"), let separator = text.lastIndex(of: UInt8(ascii: "1")), separator > 3
        else { return nil }
        let prefix = String(decoding: text[..<separator].map(\.lowerCased), as: UTF8.self)
        return Bech32.decode(text, prefix: prefix) == nil ? nil : "plugin"
    }
}
