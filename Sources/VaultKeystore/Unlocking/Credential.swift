import VaultAge
import VaultBasics
import VaultCrypto

/// What opens a vault: a passcode, a key as `age-keygen` makes one, or a security key.
public final class Credential: Sendable {
    /// The most that a file or command may yield, which leaves room for a key file's comments.
    package static let sizeLimit = 64 << 10
    package static let passcodeLimit = 4096

    /// The keys, if that is what this is.
    package let keys: [X25519Identity]
    /// The text as it was given. age does not normalize a passphrase.
    package let verbatim: Box<Secret>
    /// The passcode in NFC, if that is what this is.
    package let passcode: Box<Secret>?
    package let securityKeys: (any SecurityKeys)?

    /// Takes `text` exactly as it is.
    package init(_ text: consuming Secret) throws {
        verbatim = Box(text)
        keys = try X25519Identity.parse(verbatim.value)
        passcode = keys.isEmpty ? try Self.normalize(verbatim) : nil
        securityKeys = nil
    }

    /// Stands for a touch of whichever of `securityKeys` opens a slot.
    package init(_ securityKeys: any SecurityKeys) throws {
        (verbatim, keys, passcode) = (Box(try Secret(copying: Bytes())), [], nil)
        self.securityKeys = securityKeys
    }

    /// Takes what a file or a command holds, without a leading byte-order mark and one final line ending.
    package convenience init(fileContents text: borrowing Secret) throws {
        guard text.count <= Self.sizeLimit else { throw Self.invalid("is longer than 64 KiB", "check the path") }
        try self.init(Secret(copying: text.bytes.asTyped))
    }

    /// A new random key.
    package static func generateKey() throws -> Credential { try Credential(X25519Identity.generate().encoded()) }

    package var isKey: Bool { !keys.isEmpty }
    package var isPasscode: Bool { passcode != nil }

    /// Every way in which this credential might open a backup, the cheapest first.
    package var backupIdentities: [any AgeIdentity] {
        guard let passcode else { return keys }
        let spellings = passcode === verbatim ? [passcode] : [verbatim, passcode]
        return [PasscodeIdentity(passcode: passcode)] + spellings.map { ScryptIdentity(passphrase: $0) }
    }

    private static func normalize(_ text: Box<Secret>) throws -> Box<Secret> {
        let count = text.value.count
        guard count > 0 else { throw invalid("is empty", "give a passcode or a key") }
        if count >= 2, [[0xff, 0xfe], [0xfe, 0xff]].contains([text.value[0], text.value[1]]) {
            throw invalid("is in UTF-16", "save it as UTF-8")
        }
        guard count <= passcodeLimit else {
            throw invalid("is no key, and too long for a passcode", "use at most 4,096 bytes")
        }
        if text.value.bytes.allSatisfy({ $0 < 0x80 }) { return text }
        // The standard library normalizes only strings, so a passcode beyond ASCII passes through ordinary memory.
        guard let string = String(utf8: text.value.bytes) else {
            throw invalid("is not UTF-8 text", "save it as UTF-8")
        }
        let normal = Box(try Secret(copying: string.nfc.utf8))
        return normal.value.equals(text.value) ? text : normal
    }

    private static func invalid(_ flaw: String, _ remedy: String) -> VaultError {
        VaultError(.usage, "the credential \(flaw)", remedy: remedy)
    }
}
