import SignIn
import VaultBasics
import VaultCore
import VaultCrypto
import VaultKeystore
import VaultModel
import VaultPolicy
import VaultSystem

/// What a command gets from the general options and the environment.
final class Context {
    let console: Console
    let credentials: Credentials
    private let command: String
    private let arguments: Arguments

    init(_ command: String, _ arguments: Arguments, console: Console) {
        self.command = command
        self.arguments = arguments
        self.console = console
        credentials = Credentials(arguments, console: console)
    }

    /// A context like this one that knows no credential yet, and may be barred from asking for one.
    func renewed(allowsPrompt: Bool = true) -> Context {
        var arguments = arguments
        if !allowsPrompt { arguments.values[Option.noInput.name] = [] }
        return Context(command, arguments, console: console)
    }

    /// A context like this one, for a command to which `--fido2` names a new slot and not the credential.
    func withoutFIDO2() -> Context {
        var arguments = arguments
        arguments.values[Option.fido2.name] = nil
        let context = Context(command, arguments, console: console)
        context.credentials.suggestsFIDO2 = false
        return context
    }

    var environment: Environment {
        var environment = Environment()
        environment.progress = console.progress
        environment.command = command
        environment.postponesIdleLock = command != SyncCommand().name && command != BackupRun().name
        environment.warn = console.alert
        environment.refresh = { [environment] in try Session($0, environment: environment).refresh() }
        return environment
    }

    var usesGrant: Bool { Values.usesGrant(arguments) }

    /// The vault's directory. A grant takes the vault's place, so that a job cannot change one by mistake.
    func vaultPath() throws -> String {
        guard !usesGrant else {
            throw VaultError(
                .denied, "a grant serves only `get`, `list`, `run` and `inject`",
                remedy: "to use a vault, leave out the grant, or name the vault with --vault", reason: "grant")
        }
        if let path = try arguments[.vault] ?? setting("VAULTCTL_DIR") { return path }
        if let data = Process.variable("XDG_DATA_HOME"), Path.isAbsolute(data) { return Path.join(data, "vaultctl") }
        guard let home = Process.homeDirectory else {
            throw VaultError(
                .usage, "there is no home directory to keep a vault in", remedy: "name a directory with --vault")
        }
        return Path.join(home, ".local/share/vaultctl")
    }

    func openVault() throws -> OpenVault {
        weak var opened: OpenVault?
        let source = CredentialSource(given: credentials.given) { [credentials, command] protection in
            let isUnlocked =
                command != Unlock().name && (try? opened.flatMap { try AgentControl($0).status() })?.isUnlocked == true
            return try credentials.ask(
                for: protection == .presence
                    ? .presence
                    : isUnlocked
                        ? .evenWhileUnlocked : .locked(suggestsUnlock: Program.servedByAgent.contains(command)),
                slots: (try? opened?.keystore().slots) ?? [])
        }
        let vault = try OpenVault(
            in: OpenVault.directory(at: vaultPath()), credentials: source, environment: environment)
        opened = vault
        return vault
    }

    /// The account named by `--account` itself. What acts on every account pays no heed to the variable.
    func flaggedAccount() throws -> Label? { try arguments[.account].map { try Label($0, as: "account name") } }

    /// The account named by the option or the variable, if either is set.
    func chosenAccount() throws -> Label? {
        try flaggedAccount() ?? setting("VAULTCTL_ACCOUNT").map { try Label($0, as: "account name") }
    }

    /// With `authenticating` it takes a credential, as neither the agent nor the device secret will do.
    func openAccount(authenticating: Bool = false) throws -> OpenAccount {
        let name = try chosenAccount()
        let vault = try openVault()
        let account = try vault.account(name)
        if authenticating { try vault.authenticate() }
        return account
    }

    /// Runs `body` on the chosen account. If it names an item that is not there, the error suggests one that is.
    func withAccount<Result>(_ body: (OpenAccount) throws -> Result) throws -> Result {
        let account = try openAccount()
        return try NearMiss.advising(in: account) { try body(account) }
    }

    func openSession() throws -> Session { try Session(openAccount(), environment: environment) }

    /// Starts a progress bar that follows the reading of `source`.
    func track(_ source: any ByteSource, _ activity: String, total: Int?) -> any ByteSource {
        console.progress?.begin(activity, total: total)
        return environment.progress.observing(source)
    }

    /// The Argon2id settings that the options ask for, with `base` for whatever they leave out.
    func cost(from base: Argon2Cost = .standard) throws -> Argon2Cost {
        try Argon2Cost(
            mebibytes: arguments.integer(.kdfMemory, in: Argon2Cost.memoryRange) ?? base.mebibytes,
            passes: arguments.integer(.kdfPasses, in: Argon2Cost.passRange) ?? base.passes) ?? base
    }

    /// A variable that is set but empty is a script's mistake, and falling back could reach the wrong data.
    private func setting(_ name: String) throws -> String? {
        try Process.withVariable(name) { bytes in
            guard let text = String(utf8: bytes), !text.isEmpty else {
                throw VaultError(.usage, "\(name) is empty or not UTF-8 text", remedy: "give it a value, or unset it")
            }
            return text
        }
    }
}
