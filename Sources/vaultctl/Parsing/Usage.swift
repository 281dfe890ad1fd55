import VaultBasics

/// One thing that `vaultctl` does. It reads its arguments, calls the library and prints.
protocol Command: Sendable {
    /// One word, or two for a member of a group such as `account add`.
    var name: String { get }
    var usage: Usage { get }
    func run(_ arguments: Arguments, in context: Context) throws
}

/// How a command is called. The parser, the help and the manual pages all come from this.
struct Usage {
    /// One line, starting with a verb.
    var summary: String
    /// Names such as `NAME`, `[PREFIX]` if optional, or `NAME...` if repeatable.
    var operands: [String] = []
    var options: [Option] = []
    /// Sets of options of which at most one may be given.
    var exclusive: [[Option]] = []
    /// Whether the words after `--` are a command to run, rather than more operands.
    var takesCommand = false
    /// Whether it exits as that command did, so that any failure of its own must be `Exit.ownFailure`.
    var passesStatus = false
    /// The error for one operand too many, where that is a likely mistake.
    var surplus: VaultError?
    /// Paragraphs, with a blank line between them. Backquotes mark what is typed.
    var details = ""
    var examples: [String] = []
    /// What each status means for this command, beyond those that any command can give.
    var exits: KeyValuePairs<VaultError.Kind, String> = [:]
    /// Whether the command can need a credential.
    var unlocks = true
    /// Whether `--fido2` names a new slot in these arguments, and so may stand beside another credential.
    var addsSecurityKey: (Arguments) -> Bool = { _ in false }

    /// Every status that the command can exit with, in order.
    var exitStatuses: [(status: Int32, meaning: String)] {
        if passesStatus {
            return [
                (Exit.ownFailure, "vaultctl itself failed"), (Exit.notExecutable, "the command cannot be run"),
                (Exit.notFound, "the command was not found"),
            ]
        }
        let common: [VaultError.Kind] =
            [.failed, .usage, .damaged, .noVault, .unsupported] + (unlocks ? [.locked, .wrongCredential, .busy] : [])
        return [(0, "done")]
            + VaultError.Kind.allCases.compactMap { kind in
                let meaning = exits.first { $0.key == kind }?.value ?? (common.contains(kind) ? kind.meaning : "")
                return meaning.isEmpty ? nil : (kind.rawValue, meaning)
            }
    }
}

struct Option: Equatable, Sendable {
    /// The long spelling, without its dashes.
    let name: String
    var letter: Character?
    /// What the help calls the option's value, if it takes one.
    var value: String?
    var repeats = false
    /// The values that a shell offers, if there are only a few.
    var choices: [String] = []
    let help: String

    init(
        _ name: String, letter: Character? = nil, value: String? = nil, repeats: Bool = false, choices: [String] = [],
        _ help: String
    ) {
        self.name = name
        self.letter = letter
        self.value = value
        self.repeats = repeats
        self.choices = choices
        self.help = help
    }

    var flag: String { "--" + name }
    /// The option as the help lists it: `-o, --output PATH`.
    var synopsis: String { (letter.map { "-\($0), " } ?? "") + flag + (value.map { " " + $0 } ?? "") }
}

extension Option {
    static let vault = Option("vault", value: "DIR", "the vault's directory")
    static let account = Option("account", letter: "a", value: "NAME", "the account to use")
    static let passcodeFile = Option("passcode-file", value: "PATH", "read the passcode or key from a file")
    static let passcodeCommand = Option("passcode-command", value: "CMD", "the passcode or key is what CMD prints")
    static let fido2 = Option("fido2", "the credential is a touch of a security key")
    static let grantFile = Option("grant-file", value: "PATH", "read by the grant in a file, with no vault")
    static let json = Option("json", "print one JSON document")
    static let quiet = Option("quiet", letter: "q", "print no notes or progress")
    static let noInput = Option("no-input", "never prompt")
    static let help = Option("help", letter: "h", "show help")

    /// The options that every command takes, before or after its name.
    static let global: [Option] = [
        vault, account, passcodeFile, passcodeCommand, fido2, grantFile, json, quiet, noInput, help,
    ]

    static let force = Option("force", "replace the file if it exists")
    static let clip = Option("clip", "copy it to the clipboard for 45 seconds, and print nothing")
    static let setField = Option("field", value: "K=V", repeats: true, "set a field that is no secret")
    static let fieldFile = Option("field-file", value: "K=PATH", repeats: true, "set a field to a file's text")
    static let removeField = Option("remove-field", value: "K", repeats: true, "remove a field")
    static let toAccount = Option("to-account", value: "NAME", "the account that NEW is in")
    static let kdfMemory = Option("kdf-memory", value: "MIB", "memory for Argon2id, 19 to 4096 (default 256)")
    static let kdfPasses = Option("kdf-passes", value: "N", "passes of Argon2id, 2 to 64 (default 3)")
    static let newPasscodeFile = Option("new-passcode-file", value: "PATH", "read the new passcode or key from a file")
    static let recoveryKeyFile = Option("recovery-key-file", value: "PATH", "make a recovery key and write it to PATH")
    static let tpm = Option("tpm", "bind the passcode to this machine's TPM")
    static let identity = Option(
        "identity", value: "PATH", repeats: true, "open the backup with the key, old passcode or passphrase in PATH")
}

extension VaultError.Kind {
    var meaning: String {
        switch self {
        case .failed: "other failure, such as an I/O error or a full disk"
        case .usage: "bad usage or input"
        case .notFound: "no such item, version, field or account"
        case .locked: "locked: no credential was given"
        case .wrongCredential: "wrong credential"
        case .damaged: "damaged or tampered with"
        case .busy: "try later"
        case .conflict: "exists, conflicts or differs"
        case .denied: "denied by policy, or sign-in needed"
        case .noVault: "no vault here: never made, or wiped"
        case .unsupported: "needs a newer vaultctl"
        }
    }
}
