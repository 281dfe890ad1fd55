import VaultAge
import VaultBackup
import VaultBasics
import VaultCrypto
import VaultSystem

extension Option {
    static let recipient = Option(
        "recipient", value: "KEY|PATH", repeats: true, "seal it to this age or SSH public key, or those in a file")
    static let signer = Option("signer", value: "KEY", "refuse a backup that this vault's key has not signed")
}

enum Recipients {
    /// What `--recipient` names, each as one line of text.
    static func texts(in arguments: Arguments) throws -> [String] {
        try arguments.all(.recipient).flatMap { text in
            let isLiteral =
                ["age1", "age-secret-key-", "age-plugin-", "ssh-", "ecdsa-", "sk-"].contains(
                    where: text.lowercased().hasPrefix) && FileStatus(path: text) == nil
            if isLiteral { return [try X25519Recipient.checked(text.bytes)] }
            let contents = try Channel.reading(text).read(upTo: (1 << 20) + 1)
            guard contents.count <= 1 << 20 else {
                throw VaultError(
                    .usage, "\(text.quoted) is too large for a list of recipients", remedy: "check the path")
            }
            return try concerning(text.quoted) { try X25519Recipient.texts(inFile: contents) }
        }
    }
}

/// A backup that a command reads, and who must have signed it.
struct BackupInput {
    private let file: Channel
    private let signer: VerifyingKey?
    private let context: Context

    init(_ path: String, _ arguments: Arguments, in context: Context) throws {
        signer = try arguments[.signer].map { text in
            // A script could pass anything here, so the error does not repeat it.
            guard let key = VerifyingKey(hex: text.lowercased()) else {
                throw VaultError(
                    .usage, "--signer takes 64 hexadecimal digits",
                    remedy: "give the `signer` of `vaultctl export --json`, or of `backup list --json`")
            }
            return key
        }
        (file, self.context) = (try Channel.reading(path), context)
    }

    /// Starts to read it, with the credentials that the options give for it.
    func open(for activity: String) throws -> BackupReader {
        guard !file.isTerminal else {
            throw VaultError(.usage, "a backup cannot be read from a terminal", remedy: "name its file, or pipe it in")
        }
        let (credentials, foreign) = try context.credentials.forBackup()
        return try BackupReader(
            context.track(file, activity, total: file.size), credentials: credentials, foreignKeys: foreign,
            signer: signer)
    }

    /// Says where a backup that has been read whole came from.
    func describe(_ origin: BackupOrigin) {
        let maker =
            "vault \(origin.vault?.description ?? "unknown")\(origin.plan.map { ", by plan \($0)," } ?? "") at \(origin.created?.description ?? "an unknown time")"
        context.console.note(
            origin.signer != nil
                ? "it is from \(maker)"
                : origin.isSigned
                    ? "it says that it is from \(maker); --signer would prove that"
                    : "it is unsigned, and says that it is from \(maker)")
    }
}

extension BackupOrigin {
    var json: JSON {
        [
            "vault_id": JSON(vault?.description), "created": JSON(created), "signed": JSON(isSigned),
            "signer": JSON(signer?.bytes.hex),
            "plan": JSON(plan?.description),
        ]
    }
}
