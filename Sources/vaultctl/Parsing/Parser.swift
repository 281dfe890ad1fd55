import VaultBasics

/// Reads a command line against the table of commands.
struct Parser {
    enum Request {
        case run(any Command, Arguments)
        /// Help on a command or a group, or on everything if the topic is empty.
        case help(String)
        case version
    }

    private var rest: ArraySlice<Bytes>
    private var arguments = Arguments()
    /// The words of the command's name so far.
    private var topic = ""
    private var found: Found?

    private struct Found {
        let command: any Command
        let usage: Usage
    }

    private static let versionOption = Option("version", "show the version")

    static func parse(_ words: [Bytes]) throws -> Request {
        var parser = Parser(rest: words[...])
        return try parser.parse()
    }

    /// The one-word command that a line was meant for, even if what comes before its name is wrong.
    static func intendedCommand(_ words: [Bytes]) -> (any Command)? {
        let spellings = Option.global.filter { $0.value != nil }.flatMap { [$0.flag, $0.letter.map { "-\($0)" }] }
        let words = words.map { String(decoding: $0, as: UTF8.self) }.prefix { $0 != "--" }
        let names = Self.words(after: "")
        let name = zip([""] + words, words).first { !spellings.contains($0) && names.contains($1) }?.1
        return Program.commands.first { $0.name == name }
    }

    private var options: [Option] { (found?.usage.options ?? [Self.versionOption]) + Option.global }
    private var seeHelp: String { "see `vaultctl help\(topic.isEmpty ? "" : " " + topic)`" }

    private mutating func parse() throws -> Request {
        while let word = try next() {
            if word == "--", let usage = found?.usage {
                // Words that are exactly the missing operands are those, as in `put -- -name`.
                let isCommand = usage.takesCommand && arguments.operands.count + rest.count != usage.operands.count
                if isCommand { arguments.command = Array(rest) }
                while !isCommand, let operand = try next() { arguments.operands.append(operand) }
                break
            } else if word.utf8.count > 1, word.utf8.first == UInt8(ascii: "-") {
                try readOption(word)
                if arguments.has(.help) && (found != nil || rest.isEmpty) { return .help(topic) }
                if found == nil, arguments.has(Self.versionOption) { return .version }
            } else if found == nil {
                try readName(word)
            } else {
                arguments.operands.append(word)
            }
        }
        if arguments.has(.help) { return .help(topic) }
        guard let command = found?.command, let usage = found?.usage else {
            let members = Self.words(after: topic).joined(separator: ", ")
            throw topic.isEmpty
                ? VaultError(
                    .usage, "no command was given", remedy: "`vaultctl help` lists them; start with `vaultctl init`")
                : VaultError(.usage, "`\(topic)` needs a subcommand", remedy: "use one of: \(members)")
        }
        try check(usage)
        return .run(command, arguments)
    }

    private mutating func next() throws -> String? {
        try rest.popFirst().map { word in
            guard let text = String(utf8: word) else {
                throw VaultError(
                    .usage, "an argument is not UTF-8 text",
                    remedy: "check the locale; give a file with such a name as `- < FILE`")
            }
            return text
        }
    }

    private mutating func readName(_ word: String) throws {
        let name = topic.isEmpty ? word : topic + " " + word
        found =
            word.utf8.contains(.space)
            ? nil : Program.commands.first { $0.name == name }.map { Found(command: $0, usage: $0.usage) }
        guard found != nil || Self.words(after: topic).contains(word) else {
            throw Self.unknownCommand(word, after: topic)
        }
        topic = name
    }

    /// The words that can follow `topic` in a command's name.
    static func words(after topic: String) -> [String] {
        let stem = topic.isEmpty ? "" : topic + " "
        var words: [String] = []
        for command in Program.commands where command.name.utf8.starts(with: stem.utf8) {
            let word = String(decoding: command.name.utf8.dropFirst(stem.utf8.count).prefix { $0 != 32 }, as: UTF8.self)
            if !words.contains(word) { words.append(word) }
        }
        return words
    }

    static func unknownCommand(_ word: String, after topic: String) -> VaultError {
        let stem = topic.isEmpty ? "" : topic + " "
        let guess = Spelling.nearest(to: word, among: words(after: topic))
        return VaultError(
            .usage, "there is no command \((stem + word).quoted)",
            remedy: guess.map { "did you mean `vaultctl \(stem)\($0)`?" }
                ?? "`vaultctl help\(topic.isEmpty ? "" : " " + topic)` lists the commands")
    }

    private mutating func readOption(_ word: String) throws {
        let bytes = word.bytes
        if bytes[1] == UInt8(ascii: "-") {
            let end = bytes.firstIndex(of: UInt8(ascii: "="))
            let name = String(decoding: bytes[2..<(end ?? bytes.count)], as: UTF8.self)
            guard let option = options.first(where: { $0.name == name }) else { throw unknownOption(name) }
            return try record(option, attached: end.map { String(decoding: bytes[($0 + 1)...], as: UTF8.self) })
        }
        for index in 1..<bytes.count {
            guard let option = options.first(where: { $0.letter?.asciiValue == bytes[index] }) else {
                throw unknownOption(String(word.dropFirst().prefix { $0 != "=" }), isShort: true)
            }
            let attached = option.value == nil || index + 1 == bytes.count ? nil : bytes[(index + 1)...]
            try record(option, attached: attached.map { String(decoding: $0, as: UTF8.self) })
            if option.value != nil { return }
        }
    }

    private mutating func record(_ option: Option, attached: String?) throws {
        guard let placeholder = option.value else {
            guard attached == nil else { throw VaultError(.usage, "\(option.flag) takes no value", remedy: seeHelp) }
            return arguments.values[option.name] = []
        }
        // An option in the place of a value is far more often an empty shell variable than a value.
        let isOptionNext = rest.first.map { $0.count >= 2 && $0[0] == UInt8(ascii: "-") && $0[1] == $0[0] } ?? false
        guard let value = try attached ?? (isOptionNext ? nil : next()), !value.isEmpty else {
            throw VaultError(.usage, "\(option.flag) needs a value", remedy: "write \(option.flag) \(placeholder)")
        }
        guard option.repeats || !arguments.has(option) else {
            throw VaultError(.usage, "\(option.flag) was given twice", remedy: "give it once")
        }
        arguments.values[option.name, default: []].append(value)
        arguments.sequence.append((option, value))
    }

    /// A word that resembles no option may be a secret that starts with a dash, so it is not repeated.
    private func unknownOption(_ name: String, isShort: Bool = false) -> VaultError {
        if name == "passcode" || name == "password" {
            return VaultError(
                .usage, "a passcode is never an argument, since other processes can read those",
                remedy: "use --passcode-file, --passcode-command or the prompt")
        }
        // In `run ls -l` the option is the command's own, and what is missing is the `--`.
        if let usage = found?.usage, usage.passesStatus, !arguments.operands.isEmpty, let surplus = usage.surplus {
            return surplus
        }
        let guess = Spelling.nearest(to: name, among: options.map(\.name))
        if guess == nil, let usage = found?.usage, let surplus = usage.surplus,
            arguments.operands.count == usage.operands.count,
            isShort ? name.count > 1 : !name.allSatisfy({ $0.isLowercase || $0 == "-" })
        {
            return surplus
        }
        let subject = found == nil ? "there is no general option" : "`\(topic)` has no option"
        return VaultError(
            .usage, "\(subject) \(((isShort ? "-" : "--") + name).quoted)",
            remedy: guess.map { "did you mean --\($0)?" } ?? seeHelp)
    }

    private func check(_ usage: Usage) throws {
        var synopsis: String { "usage: vaultctl \(([topic] + usage.operands).joined(separator: " ")); \(seeHelp)" }
        let required = usage.operands.filter { $0.utf8.first != UInt8(ascii: "[") }
        guard arguments.operands.count >= required.count else {
            throw VaultError(
                .usage, "`\(topic)` needs \(required[arguments.operands.count].filter { $0 != "." })", remedy: synopsis)
        }
        guard arguments.operands.count <= usage.operands.count || usage.operands.last?.contains(".") == true else {
            throw usage.surplus ?? VaultError(.usage, "`\(topic)` was given too many arguments", remedy: synopsis)
        }
        let credentials: [Option] =
            [.passcodeFile, .passcodeCommand] + (usage.addsSecurityKey(arguments) ? [] : [.fido2])
        for group in usage.exclusive + [credentials] {
            let given = group.filter(arguments.has)
            guard given.count <= 1 else {
                throw VaultError(
                    .usage, "\(given[0].flag) and \(given[1].flag) cannot go together", remedy: "choose one")
            }
        }
    }
}
