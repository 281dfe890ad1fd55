import VaultAge
import VaultBackup
import VaultBasics
import VaultCrypto
import VaultFIDO2
import VaultKeystore
import VaultSystem

/// Gets credentials from options, variables and the terminal.
final class Credentials {
    /// What the names of the variables that carry a credential start with. No child process inherits them.
    static let variablePrefix = "VAULTCTL_PASSCODE"
    static var childEnvironment: [Bytes] { Process.environment(without: variablePrefix, Values.variablePrefix) }

    private let arguments: Arguments
    private let console: Console
    /// A pipe can be read only once, and nobody should be asked twice.
    private var known: Credential?
    /// The security keys, once they have been chosen.
    private var touch: SingleTouch?
    /// False where `--fido2` names a new slot, and so cannot be advised as a way to give the credential.
    var suggestsFIDO2 = true
    private(set) var wasTyped = false

    init(_ arguments: Arguments, console: Console) {
        self.arguments = arguments
        self.console = console
    }

    /// The terminal, if prompts are allowed and there is one on which someone could answer.
    func terminal() -> Terminal? { Self.terminal(arguments, console: console) }

    var securityKeys: FIDO2Keys {
        FIDO2Keys(
            holder: SecurityKeyPrompts(console: console) { [arguments, console] in
                Self.terminal(arguments, console: console)
            })
    }

    /// The paths that options and variables give for a credential, a grant or the TPM's password, whichever of them is used.
    var files: [String] {
        let variables = ["_FILE", "_TPM_OWNER_FILE"].map { Process.variable(Self.variablePrefix + $0) }
        return ([arguments[.passcodeFile], Values.grantFile(arguments)] + variables).compactMap(\.self)
    }

    /// The credential from an option or a variable, if there is one.
    func given() throws -> Credential? {
        if let touch, touch.hasAnswered || arguments.has(.fido2) { return try Credential(touch) }
        return try arguments.has(.fido2) ? chooseSecurityKeys() : givenText()
    }

    /// Whether an option or a variable gives a credential, which this does not read.
    var isGiven: Bool {
        [Option.fido2, .passcodeFile, .passcodeCommand].contains(where: arguments.has)
            || ["", "_FILE", "_COMMAND"].contains {
                Process.withVariable(Self.variablePrefix + $0) { !$0.isEmpty } == true
            }
    }

    private func givenText() throws -> Credential? {
        if known == nil { known = try readGiven() }
        return known
    }

    /// Why a vault needs a credential. Someone who has just unlocked it must be told.
    enum Need {
        case locked(suggestsUnlock: Bool)
        case evenWhileUnlocked, presence
    }

    /// Asks for the credential of a vault that has those `slots`.
    func ask(for need: Need, slots: [Slot]) throws -> Credential {
        let securityKeyCount = slots.count { $0.securityKey != nil }
        let ways =
            securityKeyCount > 0 && suggestsFIDO2 ? "use --fido2, " + Self.ways.dropFirst("use ".count) : Self.ways
        let (lead, problem) =
            switch need {
            case .locked(let suggestsUnlock):
                (
                    suggestsUnlock && !console.isQuiet ? "To be asked only once, run `vaultctl unlock`.\n" : "",
                    "the vault is locked"
                )
            case .evenWhileUnlocked:
                (
                    "This needs the credential even while the vault is unlocked.\n",
                    "this needs the credential even while the vault is unlocked"
                )
            case .presence:
                (
                    "An account of class presence needs a credential each time.\n",
                    "an account of class presence needs a credential each time"
                )
            }
        let start = if case .locked = need { "run `vaultctl unlock`" } else { "run it" }
        let refusal = VaultError(.locked, problem, remedy: "\(start) on a terminal, or \(ways)")
        guard securityKeyCount > 0 else { return try ask(lead + "Passcode or key: ", orThrow: refusal) }
        guard let terminal = terminal() else { throw refusal }
        guard securityKeyCount < slots.count else { return try chooseSecurityKeys() }
        let prompt = lead + "Passcode or key, or Enter for a security key: "
        guard let typed = try terminal.secret(prompt, limit: Credential.passcodeLimit) else { throw refusal }
        return try typed.count == 0 ? chooseSecurityKeys() : remember(Credential(typed))
    }

    private func ask(_ prompt: String, orThrow refusal: VaultError) throws -> Credential {
        guard let typed = try terminal()?.secret(prompt, limit: Credential.passcodeLimit) else { throw refusal }
        return try remember(Credential(typed))
    }

    private func remember(_ credential: Credential) -> Credential {
        known = credential
        return credential
    }

    private func chooseSecurityKeys() throws -> Credential {
        let keys = SingleTouch(securityKeys)
        touch = keys
        return try Credential(keys)
    }

    private static func terminal(_ arguments: Arguments, console: Console) -> Terminal? {
        console.clearProgress()
        return arguments.has(.noInput) ? nil : Terminal().flatMap { $0.waitForForeground() ? $0 : nil }
    }

    /// The credential of a vault that is about to be made.
    func forNewVault() throws -> Credential {
        if let credential = try given() { return warningIfUntypable(credential) }
        guard let terminal = terminal() else {
            throw VaultError(
                .locked, "a new vault needs a passcode or key, and there is no terminal to ask on", remedy: Self.ways)
        }
        let credential = try Self.askTwice(on: terminal)
        (known, wasTyped) = (credential, true)
        return credential
    }

    /// A further credential for a vault, from `--new-passcode-file` or the terminal.
    func new() throws -> Credential {
        if let path = arguments[.newPasscodeFile] { return warningIfUntypable(try Self.read(file: path)) }
        guard let terminal = terminal() else {
            throw VaultError(
                .usage, "there is no terminal to ask for the new passcode on", remedy: "use --new-passcode-file PATH")
        }
        return try Self.askTwice(on: terminal)
    }

    /// What `--identity` names, or else the ordinary credential. Files with keys that only `age` can use come apart.
    func forBackup() throws -> (credentials: [Credential], foreign: ForeignKeys) {
        guard arguments.has(.identity) else {
            let refusal =
                touch == nil && !arguments.has(.fido2)
                ? Self.locked : VaultError(.locked, "no security key opens a backup", remedy: "add --identity PATH")
            if let credential = try givenText() { return ([credential], ForeignKeys()) }
            wasTyped = true
            return ([try ask("Passcode or key of the backup: ", orThrow: refusal)], ForeignKeys())
        }
        var (credentials, foreign) = ([Credential](), ForeignKeys())
        foreign.mayPrompt = !arguments.has(.noInput)
        for path in arguments.all(.identity) {
            let text = try Box(Self.contents(of: path))
            if X25519Identity.holdsForeignKey(text.value) {
                foreign.files.append(text)
                // The file may also hold an ordinary key, or have served as a passcode.
                if let native = try? Credential(fileContents: text.value) { credentials.append(native) }
            } else {
                credentials.append(try concerning(path.quoted) { try Credential(fileContents: text.value) })
            }
        }
        return (credentials, foreign)
    }

    static func read(file path: String) throws -> Credential {
        let text = try Box(contents(of: path))
        return try concerning(path.quoted) { try Credential(fileContents: text.value) }
    }

    private static func contents(of path: String) throws -> Secret {
        guard path != "-", Channel.inheritedDescriptor(path) != 0 else {
            throw VaultError(
                .usage, "a credential never comes from standard input",
                remedy: "use another descriptor, as in /dev/fd/3 3<FILE")
        }
        return try Channel.reading(path).readSecret(upTo: Credential.sizeLimit + 1)
    }

    private func readGiven() throws -> Credential? {
        if let path = arguments[.passcodeFile] { return try Self.read(file: path) }
        if let command = arguments[.passcodeCommand] { return try Self.read(command: command) }
        if let path = Process.variable("VAULTCTL_PASSCODE_FILE") { return try Self.read(file: path) }
        if let command = Process.variable("VAULTCTL_PASSCODE_COMMAND") { return try Self.read(command: command) }
        return try Process.withVariable("VAULTCTL_PASSCODE") { $0.isEmpty ? nil : try Credential(Secret(copying: $0)) }
            ?? nil
    }

    private static func read(command: String) throws -> Credential {
        let output = try CommandOutput(
            ["/bin/sh", "-c", command].map(\.bytes), name: "the passcode command",
            environment: childEnvironment, sharingInput: false)
        return try Credential(fileContents: Secret(upTo: Credential.sizeLimit + 1, read: output.read(into:)))
    }

    /// A blank line at the end of a file is easy to miss, and is part of the passcode.
    private func warningIfUntypable(_ credential: Credential) -> Credential {
        if credential.passcode?.value.bytes.contains(where: { $0 == 10 || $0 == 13 }) == true {
            console.warn("the new passcode holds a line break, so it cannot be typed at a prompt")
        }
        return credential
    }

    private static func askTwice(on terminal: Terminal) throws -> Credential {
        try Credential(terminal.confirmedSecret("New passcode: ", noun: "passcodes", limit: Credential.passcodeLimit))
    }

    private static let ways = "use --passcode-file PATH, --passcode-command CMD or VAULTCTL_PASSCODE"
    private static let locked = VaultError(
        .locked, "the vault is locked", remedy: "run `vaultctl unlock` on a terminal, or " + ways)
}

extension Terminal {
    /// A line typed without echo, or nil for Ctrl-D.
    func secret(_ prompt: String, limit: Int) throws -> Secret? {
        var length: Int?
        let secret = try Secret(capacity: limit + 1) {
            length = try askHidden(prompt, into: $0)
            return length ?? 0
        }
        guard length != nil else { return nil }
        return secret
    }

    /// A line typed twice without echo, since a slip in it could not be seen.
    func confirmedSecret(_ prompt: String, noun: String, limit: Int) throws -> Secret {
        let unanswered = VaultError(.usage, "nothing was typed", remedy: "try again; nothing was changed")
        guard let first = try secret(prompt, limit: limit), first.count > 0 else { throw unanswered }
        guard let second = try secret("Once more: ", limit: limit) else { throw unanswered }
        guard first.equals(second) else {
            throw VaultError(.usage, "the two \(noun) differ", remedy: "try again; nothing was changed")
        }
        return first
    }
}
