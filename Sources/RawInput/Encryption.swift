import VaultBasics

/// Another tool's way of encrypting, recognized by the marks that it leaves.
///
/// If ciphertext were imported as a secret, the user might delete the source and lose the real secret.
package struct Encryption: Sendable {
    /// How much of a file is searched for marks.
    package static let searchLimit = 256 << 10

    /// What such a file is called in a message.
    let kind: String
    let remedy: String
    /// How such a file starts.
    private var starts: [Bytes] = []
    /// How an encrypted value starts, in a file that is otherwise text.
    private var values: [String] = []
    /// Keys that all occur in the tool's JSON.
    private var keys: [String] = []
    /// False where a plaintext file may hold the mark too. Such a file is imported, with a warning.
    package private(set) var isConclusive = true

    package var error: VaultError { VaultError(.usage, "this is \(kind), which cannot be imported", remedy: remedy) }
    package var explanation: String { "\(isConclusive ? "it is" : "it looks like") \(kind); \(remedy)" }

    /// The tool whose files start as `head` does.
    package static func starting(_ head: Bytes) -> Self? {
        let text = head.withoutByteOrderMark.drop(while: \.isWhitespace)
        // Password Safe's mark could start a variable's name too, but the numbers that follow it are not text.
        if head.starts(with: "PWS3".utf8), head.prefix(152).contains(where: { $0 < 9 }) { return passwordSafe }
        return isOpenPGPMessage(head) ? openPGP : all.first { $0.starts.contains { text.starts(with: $0) } }
    }

    /// The tool that encrypted `value`.
    package static func ofValue(_ value: Bytes) -> Self? {
        guard value.count >= 8, valueInitials.contains(value[0]) else { return nil }
        return all.first { $0.values.contains { value.starts(with: $0.utf8) } }
    }

    /// Throws if `value` shows that a tool has encrypted the whole dotenv or JSON file that it is in.
    package static func refuse(value: Bytes) throws {
        if let tool = ofValue(value), tool.isConclusive { throw tool.error }
    }

    /// The tool whose keys are in `head`, if that is JSON. A quote inside a string is escaped, so no text can match.
    package static func ofJSON(_ head: Bytes) -> Self? {
        guard head.withoutByteOrderMark.trimmed.first == UInt8(ascii: "{") else { return nil }
        return all.first { !$0.keys.isEmpty && $0.keys.allSatisfy { head.holds("\"\($0)\"") } }
    }

    /// The tool that encrypted all or part of a file that is not parsed, such as YAML.
    package static func ofFile(_ head: Bytes, named name: String) -> Self? {
        starting(head) ?? ofJSON(head) ?? (head.contains(0) ? nil : ofAnyValue(in: head)) ?? suggested(by: name)
    }

    package static func suggested(by fileName: String) -> Self? {
        let suffix = fileName.utf8.split(separator: UInt8(ascii: ".")).dropFirst().last?.string.lowercased()
        return ["aes", "age", "crypt", "enc", "encrypted", "gpg", "pgp"].contains(suffix) ? unknown : nil
    }

    /// Looks at what follows each `=`, `:` and `- `, which is where the formats of configuration put a value.
    private static func ofAnyValue(in text: Bytes) -> Self? {
        var found: Self?
        for index in text.indices where text[index] == .equals || text[index] == .colon || text[index] == .hyphen {
            let value = text[(index + 1)...].drop { $0.isWhitespace || #""'|>"#.utf8.contains($0) }
            guard let tool = ofValue(Bytes(value.prefix(40))) ?? (value.starts(with: "!vault".utf8) ? inline : nil)
            else { continue }
            if tool.isConclusive { return tool }
            found = found ?? tool
        }
        return found
    }

    /// Binary OpenPGP has no magic number. A message is a packet with a session key, then another or the encrypted data
    /// (RFC 9580, sections 4.2 and 10.3). Checking both keeps a random key from being taken for one.
    private static func isOpenPGPMessage(_ bytes: Bytes) -> Bool {
        func type(_ byte: UInt8) -> UInt8 { byte < 0x80 ? 0 : byte >= 0xc0 ? byte & 0x3f : byte >> 2 & 0xf }
        guard bytes.count > 4, [0x84, 0x85, 0x8c, 0xc1, 0xc3].contains(bytes[0]) else { return false }
        var (body, length) = (2, Int(bytes[1]))
        if bytes[0] == 0x85 { (body, length) = (3, length << 8 + Int(bytes[2])) }
        if bytes[0] >= 0xc0, length >= 192 { (body, length) = (3, (length - 192) << 8 + Int(bytes[2]) + 192) }
        let versions: [UInt8] = type(bytes[0]) == 1 ? [3, 6] : [4, 5, 6]
        return versions.contains(bytes[body]) && body + length < bytes.count
            && [1, 3, 9, 18, 20].contains(type(bytes[body + length]))
    }
}

extension Encryption {
    private static func piping(_ command: String) -> String { "decrypt it, as in `\(command) | vaultctl import -`" }

    private static let valueInitials = all.flatMap(\.values).compactMap(\.utf8.first)
    private static let byItsTool = "decrypt it with the tool that made it, and import the result"

    package static let unknown = Self(kind: "an encrypted file", remedy: byItsTool, isConclusive: false)
    private static let openPGP = Self(
        kind: "a file encrypted with OpenPGP", remedy: piping("gpg -d FILE"), starts: ["-----BEGIN PGP MESSAGE".bytes])
    private static let passwordSafe = Self(
        kind: "an encrypted Password Safe database", remedy: "export it from there as text")
    package static let dotenvVault = Self(
        kind: "a file encrypted with dotenv-vault", remedy: piping("dotenv-vault decrypt KEY"),
        starts: ["#/-------------------.env.vault".bytes])
    package static let sops = Self(
        kind: "a file encrypted with sops", remedy: piping("sops -d --output-type json FILE"),
        values: ["ENC[AES256_GCM,"], keys: ["sops", "lastmodified", "mac"])
    private static let inline = Self(
        kind: "a file with values encrypted by ansible-vault", remedy: "decrypt each with `ansible-vault decrypt`",
        isConclusive: false)

    private static let all: [Self] = [
        openPGP, dotenvVault, sops,
        Self(kind: "a file encrypted with dotenvx", remedy: piping("dotenvx get -f FILE"), values: ["encrypted:B"]),
        Self(kind: "a file encrypted with ejson", remedy: piping("ejson decrypt FILE"), values: ["EJ[1:"]),
        Self(
            kind: "a file encrypted with age",
            remedy: piping("age -d -i KEY FILE") + "; `vaultctl put NAME` takes a single secret, "
                + "and `vaultctl restore` reads a backup",
            starts: ["age-encryption.org/".bytes, "-----BEGIN AGE".bytes]),
        Self(
            kind: "a file encrypted with ansible-vault", remedy: "decrypt it with `ansible-vault view FILE`",
            starts: ["$ANSIBLE_VAULT;".bytes]),
        Self(
            kind: "a file encrypted with git-crypt", remedy: "decrypt it with `git-crypt unlock` first",
            starts: ["\0GITCRYPT\0".bytes]),
        Self(
            kind: "a file encrypted with `openssl enc`",
            remedy: "docs/import.md shows how to decrypt it safely with `openssl enc -d`",
            starts: ["Salted__".bytes, "U2FsdGVkX1".bytes]),
        Self(
            kind: "a KeePass database", remedy: piping("keepassxc-cli export FILE"),
            starts: [[0x03, 0xd9, 0xa2, 0x9a]]),
        Self(
            kind: "an encrypted GNOME keyring", remedy: "read it with `secret-tool`",
            starts: ["GnomeKeyring\n\r\0\n".bytes]),
        Self(
            kind: "an encrypted rclone configuration", remedy: "decrypt it with `rclone config show`",
            starts: ["# Encrypted rclone configuration".bytes, "RCLONE_ENCRYPT_V".bytes]),
        Self(kind: "a file encrypted with Vim", remedy: "open it in Vim to decrypt it", starts: ["VimCrypt~".bytes]),
        Self(
            kind: "a file encrypted with Laravel", remedy: "decrypt it with `php artisan env:decrypt`",
            starts: ["eyJpdiI6".bytes]),
        Self(
            kind: "Bitwarden's encrypted export",
            remedy: "use its plain one, as in `bw export --format json --raw | vaultctl import -`",
            keys: ["encKeyValidation_DO_NOT_EDIT"]),
        Self(
            kind: "an encrypted export of Aegis", remedy: "export it without encryption", keys: ["slots", "key_params"]),
        Self(kind: "a file encrypted with SJCL", remedy: byItsTool, keys: ["cipher", "iv", "ct", "adata"]),
        Self(kind: "an encrypted data bag of Chef", remedy: byItsTool, keys: ["encrypted_data", "iv", "cipher"]),
        Self(kind: "an encrypted SealedSecret", remedy: byItsTool, keys: ["SealedSecret", "encryptedData"]),
        Self(kind: "an encrypted file", remedy: byItsTool, keys: ["ciphertext"], isConclusive: false),
        Self(kind: "an encrypted file", remedy: byItsTool, keys: ["encryptedData"], isConclusive: false),
        Self(kind: "an encrypted file", remedy: byItsTool, keys: ["encrypted_data"], isConclusive: false),
        // People keep such values among plain ones: eyaml, Jasypt, Spring, Vault's transit, and armored messages.
        Self(
            kind: "a file with encrypted values", remedy: byItsTool,
            values: [
                "ENC[", "ENC(", "{cipher}", "vault:v1:", "$ANSIBLE_VAULT;", "U2FsdGVkX1", "eyJpdiI6",
                "-----BEGIN AGE ENCRYPTED", "-----BEGIN PGP MESSAGE",
            ], isConclusive: false),
    ]
}
