import SecretService
import SignIn
import VaultBasics
import VaultCore
import VaultModel
import VaultSystem

struct KeychainServe: Command {
    let name = "keychain serve"

    private static let commandVariable = Credentials.variablePrefix + "_COMMAND"

    var usage: Usage {
        Usage(
            summary: "Be the system's keychain, which other programs use",
            details: """
                This is the Secret Service on the session bus, where `secret-tool`, `gh`, git and Python's `keyring`
                keep their secrets. It serves one account: `keychain`, or the one that `--account` names.
                `VAULTCTL_ACCOUNT` does not count. Any program on the bus can read and change all of that account
                while it is unlocked.

                It follows the vault's lock, and takes no credential. A program that finds the vault locked waits
                for `vaultctl unlock`: a prompt for a minute, and a search for 20 seconds. With `--passcode-command`
                that command is asked, and the vault is unlocked with what it prints. With `--no-input` no program
                waits for `vaultctl unlock`.

                It never displaces another keychain. It exits 0 on SIGTERM or Ctrl-C, and when the bus closes.
                """,
            examples: [
                "vaultctl account add keychain", "vaultctl keychain serve &",
                "vaultctl keychain serve --passcode-command 'zenity --password'",
            ],
            exits: [
                .notFound: "no such account", .conflict: "the bus has a Secret Service already",
                .unsupported: "needs libsystemd, libcrypto or a newer vaultctl",
            ],
            unlocks: false)
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        try refuseCredentials(arguments, in: context)
        try KeychainServer.requireLibraries()
        let path = Path.resolved(try context.vaultPath())
        // The variable stays set for a whole shell, and would offer someone's main account to every program.
        let label = try context.flaggedAccount() ?? Label("keychain", as: "account name")
        let log = ServerLog()
        let account: ServedAccount
        do {
            account = try ServedAccount(label, inVaultAt: path, environment: environment(in: context, log: log))
        } catch let error as VaultError where error.kind == .notFound {
            throw error.advising("make it with `vaultctl account add \(label)`, or name another with --account")
        }
        let command = arguments[.passcodeCommand] ?? Process.variable(Self.commandVariable)
        let unlocker = Unlocker(
            waitsForPerson: !arguments.has(.noInput), tell: context.console.isQuiet ? { _ in } : log.say,
            start: command.map { command in { try Self.startUnlock(of: path, asking: command) } })
        let server = try KeychainServer(serving: account, unlocker: unlocker) { log.say("error: \($0)") }
        context.console.note(
            "serving account \(label.quoted), which any program on the bus can read while it is unlocked")
        try context.console.result(["account": JSON(label.description), "name": JSON(KeychainServer.busName)])
        // A signal is how a server is meant to end.
        do { try server.run() } catch is Interruption {}
        throw Exit(status: 0)
    }

    /// A credential that the server kept would open the account after `vaultctl lock`.
    private func refuseCredentials(_ arguments: Arguments, in context: Context) throws {
        guard !arguments.has(.passcodeFile), !arguments.has(.fido2) else {
            throw VaultError(
                .usage, "the keychain follows the vault's lock, and keeps no credential",
                remedy: "give it to `vaultctl unlock`, or use --passcode-command")
        }
        for name in [Credentials.variablePrefix, Credentials.variablePrefix + "_FILE"]
        where FreedMemory.eraseVariable(name) {
            context.console.warn("\(name) is not used, as the keychain follows the vault's lock")
        }
    }

    /// The console remembers every warning, which a process that runs for months must not.
    private func environment(in context: Context, log: ServerLog) -> Environment {
        var environment = context.environment
        (environment.progress, environment.refresh) = (nil, nil)
        environment.warn = { log.say("warning: " + $0) }
        environment.refresh = { [environment] in try Session($0, environment: environment).refresh() }
        return environment
    }

    private static func startUnlock(of vault: String, asking command: String) throws -> BackgroundCommand {
        try BackgroundCommand(
            ["/proc/self/exe", Unlock().name, "--vault", vault, "--quiet", "--no-input"], name: "`vaultctl unlock`",
            environment: Credentials.childEnvironment + ["\(commandVariable)=\(command)".bytes])
    }
}

/// Writes to standard error, but not what it wrote last, until a minute has passed. Clients may ask without end.
private final class ServerLog {
    private var last: (text: String, time: Duration)?

    func say(_ text: String) {
        let now = Clock.uptime()
        if let last, last.text == text, now - last.time < .seconds(60) { return }
        last = (text, now)
        Channel.standardError.say("vaultctl: \(text.printable)\n")
    }
}
