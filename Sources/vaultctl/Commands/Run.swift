import Interchange
import VaultBasics
import VaultSystem

struct Run: Command {
    let name = "run"

    private let env = Option(
        "env", letter: "e", value: "VAR=NAME", repeats: true, "set VAR to a value, or to NAME#FIELD")
    private let prefix = Option("prefix", value: "P", repeats: true, "set a variable for each item below P")
    private let file = Option("file", value: "VAR=NAME", repeats: true, "set VAR to the path of the value, in memory")
    private let envFile = Option("env-file", value: "PATH", repeats: true, "set a dotenv file's variables")
    private let override = Option("override", "let a later source of a variable win")
    private let keepCase = Option("keep-case", "keep the case of names that --prefix makes")
    private let mask = Option("mask", "show *** for each value in the command's output")

    var usage: Usage {
        Usage(
            summary: "Run a command with secrets in its environment",
            options: [env, prefix, file, envFile, override, keepCase, .base, mask, .maxAge],
            takesCommand: true, passesStatus: true,
            surplus: Self.noCommand,
            details: """
                `--prefix` names each variable after the rest of the item's name, with `_` for all but letters and
                digits, and in upper case unless there is `--keep-case`: below `app`, `app/db-url` is `DB_URL`. A prefix
                that covers nothing is an error. In an `--env-file`, `{{ vault:NAME }}` and `{{ vault:NAME#FIELD }}` are
                filled in as by `inject`. In `--env` and `--file`, the last `#` starts a field, unless an item has that
                whole name.

                Wherever a name or prefix goes, `./NAME` is below `--base`, and `//ACCOUNT/NAME` is in that account,
                under its policy and in its log. A grant has no accounts.

                Two sources for one variable are an error. With `--override`, the later on the command line wins, and
                the other is not read. Two items of one prefix for one variable are always an error.

                A variable holds up to 128 KiB and no NUL. `--file` takes any bytes, up to 1 GiB in all, and writes
                them to no file system. The command and its children can open the path while the command runs.

                The values of one account are read at one moment. The command inherits no `VAULTCTL_PASSCODE*` or
                `VAULTCTL_GRANT*` variable, nor the descriptor of such a file. It replaces vaultctl, so its signals and
                its exit status are its own.

                With `--mask`, vaultctl stays to filter the output, which is then a pipe. It passes signals on and
                exits as the command did. Masking guards against a slip: it does not hide a value that was encoded.
                A value of under 6 bytes gets a warning, since ordinary output that holds it is hidden too.
                """,
            examples: [
                "vaultctl run --env PGPASSWORD=db/password -- psql shop",
                "vaultctl run --prefix shop/production --mask -- ./deploy.sh",
                "vaultctl run --file KUBECONFIG=kube/config -- kubectl get pods",
                "vaultctl run --env-file .env -- npm start",
                "vaultctl run --override --prefix shop/defaults --prefix shop/test -- make",
                "vaultctl run --base shop/test -e PGUSER=./db#username -- psql shop",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        guard let program = arguments.command.first.map({ String(decoding: $0, as: UTF8.self) }) else {
            throw Self.noCommand
        }
        // A context of its own ends here with its credential, so none stays in memory while the command runs.
        let secrets = try load(arguments, in: context.renewed())
        var invocation = Invocation(
            arguments.command, inheriting: Credentials.childEnvironment)
        (invocation.variables, invocation.files) = (secrets.variables, secrets.files)
        invocation.withheld = [
            arguments[.passcodeFile], Process.variable("VAULTCTL_PASSCODE_FILE"), Values.grantFile(arguments),
        ]
        .compactMap { $0.flatMap(Channel.inheritedDescriptor) }
        secrets.maskingWarning.map(context.console.warn)
        context.console.finish()

        do {
            guard arguments.has(mask) else { try invocation.replaceProcess() }
            let masked = MaskedSecrets(values: secrets.values.map(\.bytes))
            throw Exit(status: try Supervisor.run(invocation) { Masker(masked) })
        } catch let failure as Invocation.Failure {
            guard !failure.isTooLarge else { throw secrets.tooLargeTogether }
            let error = failure.error(about: program)
            throw failure.isAbsence
                ? Exit(status: Exit.notFound, error: error.advising("check its name, and the PATH"))
                : Exit(status: Exit.notExecutable, error: error.advising("check that it is a program that you may run"))
        }
    }

    private func load(_ arguments: Arguments, in context: Context) throws -> CommandSecrets {
        let names = try NameResolver(arguments)
        var request = SecretsRequest()
        (request.allowsOverride, request.keepsCase) = (arguments.has(override), arguments.has(keepCase))
        request.isMasking = arguments.has(mask)
        for (option, text) in arguments.sequence {
            switch option {
            case env, file:
                let (variable, name) = try Arguments.pair(text, for: option)
                let item = try names.item(argument: name)
                try request.add(variable, option == env ? .value(item) : .file(item))
            case prefix: request.add(try names.prefix(text))
            case envFile: try request.add(envFile: text, names: names, warn: context.console.warn)
            default: break
            }
        }
        names.warnIfBaseIsUnused(on: context.console)
        let collector = try request.read(from: AccountReader(arguments, in: context))
        return try collector.finish()
    }

    private static let noCommand = VaultError(
        .usage, "`run` needs a command, after --",
        remedy: "write it last, as in `vaultctl run --env VAR=NAME -- CMD ARG`")
}
