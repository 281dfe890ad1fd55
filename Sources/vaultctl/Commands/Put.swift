import VaultBasics
import VaultCore
import VaultCrypto
import VaultItems
import VaultModel
import VaultSystem

struct Put: Command {
    let name = "put"

    private let file = Option("file", value: "PATH", "read the value from a file")
    private let generate = Option("generate", "store random letters and digits")
    private let length = Option("length", value: "N", "how many to generate, 4 to 4096 (default 32)")
    private let symbols = Option("symbols", "generate with symbols too, and a character of each kind")
    private let words = Option("words", value: "N", "generate N made-up words of 16.6 bits each, 3 to 64")
    private let fromCommand = Option("from-command", "store what the command after -- prints, if it succeeds")
    private let trim = Option("trim", "drop the line endings at the end of the value")
    private let ifAbsent = Option("if-absent", "only if there is no such item")
    private let ifVersion = Option("if-version", value: "N", "only if N is the current version")
    private let ttl = Option("ttl", value: "DURATION", "destroy the item after 90s, 15m, 12h, 7d and so on")
    private let deviceOnly = Option("this-device-only", "let no other machine read it, and keep it out of backups")
    private let force = Option("force", "let empty input replace a value")

    var usage: Usage {
        Usage(
            summary: "Store a secret or a file",
            operands: ["NAME"],
            options: [
                file, generate, length, symbols, words, .clip, fromCommand, trim, .setField, .fieldFile, .removeField,
                ifAbsent, ifVersion, force,
                ttl, deviceOnly,
            ],
            exclusive: [[file, generate, fromCommand], [ifAbsent, ifVersion], [words, length], [words, symbols]],
            takesCommand: true,
            surplus: VaultError(
                .usage, "a value is never an argument, since other processes and the shell's history can read those",
                remedy: "run `vaultctl put NAME` and type it, pipe it in, or use --file PATH"),
            details: """
                The value is any bytes, of any size, and is kept exactly. Without an option it comes from standard
                input, or from a hidden prompt if that is a terminal.

                A name has up to 1,024 bytes, with `/` between its parts. Storing under an existing name adds a
                version, which inherits the fields. An item has up to 1,024 fields, of 1 MiB in all. `set` changes
                only the fields.

                When the current version's `--ttl` runs out, the item goes, and earlier versions that had no end go to the trash. `--this-device-only`
                binds every version, earlier and later, to this user on this machine.

                An account of class `unless-open` takes values while it is locked, without a prompt. They get their
                version numbers when it is next opened.
                """,
            examples: [
                "vaultctl put mail --field username=me@example.com",
                "vaultctl put ssh/id_ed25519 --file ~/.ssh/id_ed25519",
                "vaultctl put db/password --generate --length 40",
                "vaultctl put shop --generate --symbols --clip",
                "vaultctl put db/dump --from-command -- pg_dump shop",
            ],
            exits: [
                .notFound: "no such account", .conflict: "a condition failed, or empty input would replace a value",
                .denied: "denied by policy",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        for option in [length, symbols, words, .clip] { try arguments.require(generate, for: option) }
        guard arguments.has(fromCommand) != arguments.command.isEmpty else {
            throw arguments.has(fromCommand)
                ? VaultError(
                    .usage, "--from-command needs a command", remedy: "write it last, as in --from-command -- CMD ARG")
                : usage.surplus!
        }
        let item = try ItemName(arguments.operands[0])
        do {
            try store(item, arguments, in: context)
        } catch let error as VaultError where error == Self.noValue || error.cause == .emptyInput {
            // Whoever gave only such options meant to keep the value, which the usual advice would overwrite.
            let needsPut = [ttl, deviceOnly].contains(where: arguments.has)
            guard needsPut || FieldChanges.options.contains(where: arguments.has), !arguments.has(fromCommand) else {
                throw error
            }
            throw error.advising(
                needsPut
                    ? Self.adviceToKeepValue(of: item, arguments)
                    : "pipe a value in; to change only fields, use `vaultctl set` in place of `vaultctl put`")
        }
    }

    private func store(_ item: ItemName, _ arguments: Arguments, in context: Context) throws {
        let options = try options(arguments)
        let input = try arguments[file].map(Channel.reading)
        let generated = try arguments.has(generate) ? password(arguments) : nil
        let clip = try Clip(arguments, in: context)

        var endsInNewline = false
        let produce = { () -> any ByteSource in
            if let generated { return MemorySource(generated) }
            let source = try open(input, for: item, arguments, context)
            guard !arguments.has(trim) else { return TrimmedSource(source) }
            // A file was saved as it is meant to be, but `echo` and most commands add a newline unasked.
            guard input == nil, arguments.has(fromCommand) || Channel.standardInput.size == nil else { return source }
            let head = try source.read(upTo: Self.lineLimit)
            endsInNewline = head.count < Self.lineLimit && head.isOneEndedLine
            return MemorySource(head, then: source)
        }
        let (chosen, vault) = try (context.chosenAccount(), context.openVault())
        let size: Int
        var result: JSON
        if options.condition == .none, let inbox = try InboxWriter(chosen, in: vault) {
            size = try inbox.put(item, from: produce(), options: options)
            context.console.note("stored \(item) in the inbox, to be filed when the account is next opened")
            if options.lifetime != nil {
                context.console.warn("if \(item.quoted) has earlier versions, they go when this one expires")
            }
            result = ["name": JSON(item.description), "version": .null, "size": JSON(size), "queued": JSON(true)]
        } else {
            let account = try vault.account(chosen)
            try account.items.check(options.condition, for: item)
            if Channel.standardInput.isTerminal { try account.items.checkRole(for: item, options: options) }
            let version = try account.items.put(item, from: produce(), options: options)
            size = version.size
            context.console.note("stored \(item), version \(version.number)")
            result = version.json.adding(["queued": JSON(false)])
        }
        if endsInNewline { context.console.note("the value ends in a newline, which is kept; --trim would drop it") }
        if let clip, let generated {
            let failure = "\(item.quoted) was stored, but not copied"
            result = try result.adding(concerning(failure) { try clip.copy(MemorySource(generated), as: "it") })
        }
        try context.console.result(result)
        if size == 0 { context.console.warn("the value of \(item.quoted) is empty") }
    }

    private func open(_ input: Channel?, for item: ItemName, _ arguments: Arguments, _ context: Context) throws
        -> any ByteSource
    {
        if let program = arguments.command.first {
            // The command may be asking something on the terminal, so nothing is drawn there.
            return try CommandOutput(
                arguments.command, name: String(decoding: program, as: UTF8.self).quoted,
                environment: Credentials.childEnvironment, sharingInput: true)
        }
        if let channel = input ?? (Channel.standardInput.isTerminal ? nil : .standardInput) {
            return channel.isTerminal ? channel : context.track(channel, "storing", total: channel.size)
        }
        guard let terminal = context.credentials.terminal() else { throw Self.noValue }
        let typed = try terminal.confirmedSecret(
            "Value of \(item.description.printable): ", noun: "values", limit: Value.inlineLimit)
        return MemorySource(typed.exposed)
    }

    private func options(_ arguments: Arguments) throws -> PutOptions {
        var options = PutOptions()
        if arguments.has(ifAbsent) { options.condition = .absent }
        if let number = try arguments.integer(ifVersion, in: 1...Int.max) { options.condition = .version(number) }
        // An empty file was chosen; an empty pipe is more often a producer that failed.
        options.allowsEmptying =
            arguments.has(force) || arguments[file].map { FileStatus(path: $0)?.kind == .file } == true
        options.lifetime = try arguments.period(ttl)
        options.isDeviceOnly = arguments.has(deviceOnly)
        let changes = try FieldChanges(arguments) { _ in
            guard arguments.has(generate) || arguments[file] ?? "-" != "-" else {
                throw VaultError(
                    .usage, "standard input cannot give both a field and the value", remedy: "put one in a file")
            }
            return try FieldChanges.read("-")
        }
        (options.fields, options.removedFields) = (changes.added, changes.removed)
        return options
    }

    private func password(_ arguments: Arguments) throws -> Bytes {
        try arguments.integer(words, in: 3...64).map(PasswordGenerator.words)
            ?? PasswordGenerator.characters(
                arguments.integer(length, in: 4...4096) ?? 32, withSymbols: arguments.has(symbols))
    }

    /// The longest value that is looked at for a final newline.
    private static let lineLimit = 8192
    private static let noValue = VaultError(
        .usage, "there is no value to store", remedy: "pipe it in, or use --file or --generate")

    private static func adviceToKeepValue(of item: ItemName, _ arguments: Arguments) -> String {
        let word = { (text: String) in
            text.allSatisfy { $0.isLetter || $0.isNumber || "/._-@:".contains($0) }
                ? text : "'" + text.map { $0 == "'" ? #"'\''"# : String($0) }.joined() + "'"
        }
        let general = [Option.vault, .account].compactMap { option in
            arguments[option].map { " \(option.flag) \(word($0))" }
        }
        let (program, name) = ("vaultctl" + general.joined(), word(item.description))
        let (get, put) = name.hasPrefix("-") ? ("-- " + name, "OPTIONS -- " + name) : (name, name + " OPTIONS")
        return "pipe a value in; to keep the current one, run `\(program) get \(get) | \(program) put \(put)`"
    }
}
