import VaultBasics
import VaultCrypto

/// An ordinary age private key: `AGE-SECRET-KEY-1…`.
package final class X25519Identity: AgeIdentity, Sendable {
    static let prefix = "age-secret-key-"
    private static let keyLimit = 64
    /// Keys that are passed over where the file also has an X25519 key, and refused where it has none.
    private static let unsupportedKinds = [prefix + "pq-": "post-quantum", "age-plugin-": "plugin"]

    package let key: Key<X25519>

    package init(key: consuming Key<X25519>) { self.key = key }

    package var recipient: X25519Recipient { X25519Recipient(key.publicKey) }

    package static func generate() throws -> X25519Identity { X25519Identity(key: try .random()) }

    /// The keys in a bare key or a key file, whose other lines are ignored. Empty if the text is not a key.
    package static func parse(_ text: borrowing Secret) throws -> [X25519Identity] {
        var identities: [X25519Identity] = []
        var unsupported: String?
        for line in text.bytes.keyLines {
            if let kind = unsupportedKinds.first(where: { line.text.startsInAnyCase(with: $0.key) }) {
                unsupported = kind.value
                continue
            }
            guard let identity = try parse(line: line.text) else { continue }
            guard identities.count < keyLimit else {
                throw VaultError(
                    .usage, "the key file holds more than \(keyLimit) keys",
                    remedy: "put the key that you need in a file of its own")
            }
            identities.append(identity)
        }
        if identities.isEmpty, let unsupported {
            throw VaultError(
                .usage, "\(unsupported) age keys are not supported",
                remedy: "use an X25519 key (AGE-SECRET-KEY-1...), as `age-keygen` makes")
        }
        // Otherwise a key in quotes, or in a file whose lines end in CR alone, would pass for a passcode.
        guard !identities.isEmpty || !text.bytes.containsInAnyCase(prefix + "1") else {
            throw VaultError(
                .usage, "the key is not on a line of its own",
                remedy: "remove any quotes or other text around it, and end lines with LF or CRLF")
        }
        return identities
    }

    /// Whether `text` holds a key that only the `age` program can use: an SSH key, a plugin's or a post-quantum one.
    package static func holdsForeignKey(_ text: borrowing Secret) -> Bool {
        text.bytes.keyLines.contains { line in
            unsupportedKinds.keys.contains(where: line.text.startsInAnyCase)
                || line.text.startsInAnyCase(with: "-----begin ") && line.text.containsInAnyCase("private key-----")
        }
    }

    /// The key as text, with no line ending.
    package func encoded() throws -> Secret {
        try Bech32.encode(secret: .build(upTo: Key<X25519>.size) { $0.append(secret: key) }, prefix: Self.prefix)
    }

    /// The key in a file as `age-keygen` writes it.
    package func keyFile(created: Timestamp) throws -> Secret {
        let comments = "# created: \(created)\n# public key: \(recipient)\n".bytes
        let text = try encoded()
        return try Secret.build(upTo: comments.count + text.count + 1) { file in
            file.append(comments)
            file.append(secret: text)
            file.append(byte: .lineFeed)
        }
    }

    package func unwrap(_ stanzas: [Stanza]) throws -> Secret? {
        let agreement = recipient.agreement
        for stanza in stanzas where stanza.type == X25519Recipient.type {
            try stanza.requireShape(arguments: 1)
            if let fileKey = try agreement.unwrap(stanza, share: stanza.publicKey(at: 1), with: key) {
                return fileKey
            }
        }
        return nil
    }

    private static func parse(line: some Collection<UInt8>) throws -> X25519Identity? {
        guard line.startsInAnyCase(with: prefix) else { return nil }
        guard let bytes = try Bech32.decode(secret: line, prefix: prefix), bytes.count == Key<X25519>.size else {
            throw VaultError(
                .wrongCredential, "the key is mistyped or cut short",
                remedy: "a key is 74 characters on one line, with no 1, B, I or O after AGE-SECRET-KEY-1; check it")
        }
        return X25519Identity(key: try Key(copying: bytes))
    }
}
