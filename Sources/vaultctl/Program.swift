import Desktop
import VaultAgent
import VaultBasics
import VaultSystem

/// Takes a command line to an exit status. Nothing else maps errors to statuses.
enum Program {
    static let version = "0.1.0"

    /// Every command, as the help lists them.
    static let groups: [(title: String, commands: [any Command])] = [
        ("Every day", [Init(), Put(), Get(), Show(), Find(), List(), Edit(), OneTimeCode(), Remove()]),
        ("Organizing", [SetFields(), Copy(), Move(), History(), ListAlias()]),
        ("Undo and repair", [Revert(), TrashList(), TrashRestore(), TrashEmpty(), RepairCommand()]),
        ("Programs", [Run(), Inject(), CredentialGit(), CredentialDocker(), KeychainServe()]),
        (
            "Backups and other formats",
            [Export(), RestoreCommand(), Verify(), Import(), BackupAdd(), BackupRun(), BackupList(), BackupRemove()]
        ),
        ("Keys", [Unlock(), Lock(), Passcode(), SlotAdd(), SlotList(), SlotRemove(), Rotate(), WipeCommand()]),
        ("Accounts", [AccountAdd(), AccountSet(), AccountList(), AccountUse()]),
        (
            "Sync",
            [
                RemoteAdd(), RemoteShow(), RemoteRemove(), SyncCommand(), Resolve(),
                RemoteCompact(), RemoteMove(), RemoteUpgrade(), RelayServe(),
            ]
        ),
        (
            "Teams",
            [
                DeviceInvite(), DeviceJoin(), DeviceList(), DeviceRole(), DeviceRevoke(), DeviceExposure(),
                RemoteRecoveryKey(), RemoteRecover(),
            ]
        ),
        ("CI", [GrantAdd(), GrantList(), GrantRemove()]),
        ("Sign-in and policy", [Login(), Token(), Logout(), PolicySet(), PolicyShow(), PolicyCheck(), PolicyClear()]),
        ("Upkeep", [Status(), Log(), DoctorCommand(), ConfigGet(), ConfigSet(), ConfigList(), Completions(), Help()]),
    ]

    static let commands = groups.flatMap(\.commands)

    /// The commands that people run often, and for which `unlock` always spares the prompt.
    static var servedByAgent: [String] {
        (groups[0].commands + groups[1].commands + [Revert(), Run(), Inject()]).map(\.name)
    }

    static func run(_ words: [Bytes]) -> Int32 {
        Advice.setWording(\.hint)
        if words.first == AgentServer.processName.bytes { AgentProcess.run(words) }
        if words.first == ClipboardKeeper.processName.bytes {
            ClipboardKeeper.run(words, environment: Credentials.childEnvironment)
        }
        let words = impliedWords(program: words.first ?? []) + words.dropFirst()
        let console = Console(isJSON: words.prefix { $0 != "--".bytes }.contains("--json".bytes))
        defer { console.finish() }
        do {
            defer { console.clearProgress() }
            try dispatch(Parser.parse(words), console: console)
            // The work is done, but a shell stops its script at Ctrl-C only if the command dies of it.
            try Interruption.check()
            return 0
        } catch let interruption as Interruption {
            interruption.exit()
        } catch let exit as Exit {
            if let error = exit.error { console.report(error) }
            return exit.status
        } catch {
            let error =
                error as? VaultError
                ?? VaultError(.failed, "unexpected failure: \(type(of: error))", remedy: "report this")
            if error.isBrokenPipe { Interruption.brokenPipe.exit() }
            console.report(error)
            return Parser.intendedCommand(words)?.usage.passesStatus == true ? Exit.ownFailure : error.kind.rawValue
        }
    }

    /// Docker finds a credential helper by its name, and gives it only the action.
    private static func impliedWords(program: Bytes) -> [Bytes] {
        let name = Path.split(String(decoding: program, as: UTF8.self)).name
        return name == "docker-credential-vaultctl" ? ["credential".bytes, "docker".bytes] : []
    }

    private static func dispatch(_ request: Parser.Request, console: Console) throws {
        switch request {
        case .version:
            try console.result(VersionText.json) { [VersionText.line] }
        case .help(let topic):
            try Channel.standardOutput.write(HelpText.page(for: topic))
        case .run(let command, let arguments):
            console.isQuiet = arguments.has(.quiet)
            if let warning = AccountWarning.text(for: command.name, arguments) { console.alert(warning) }
            try command.run(arguments, in: Context(command.name, arguments, console: console))
        }
    }
}

/// Ends the program with a status that another program's convention sets, and not the kind of an error.
struct Exit: Error {
    // The statuses that `env` keeps for itself.
    static let ownFailure: Int32 = 125
    static let notExecutable: Int32 = 126
    static let notFound: Int32 = 127

    let status: Int32
    /// What to report first.
    var error: VaultError?
}
