import VaultBasics

/// The table of commands as the completion scripts look things up in it.
///
/// | Key | Entries |
/// |---|---|
/// | `words:TOPIC` | the words that can follow the start of a command's name |
/// | `options:TOPIC` | its options; those of every command are under `global` |
/// | `value:TOPIC:FLAG` | the kind of the option's value, if it takes one |
/// | `operands:TOPIC` | the kind of each operand, the last standing for any more |
/// | `runs:TOPIC` | something, if a command follows `--` |
///
/// A kind is `item`, `account`, `topic`, `file`, `directory` or `none`; `=item` or `=file` for what follows an equals
/// sign; or choices, each after a comma.
enum CompletionTable {
    typealias Entry = (word: String, help: String?)

    static var rows: [(key: String, entries: [Entry])] {
        var rows = [("words:", words(after: "")), ("options:", [("--version", "show the version")])]
        rows += describe(Option.global, of: "global")
        for group in Parser.words(after: "") { rows.append(("words:\(group)", words(after: group))) }
        for command in Program.commands {
            let (topic, usage) = (command.name, command.usage)
            var kinds = usage.operands.map { kind(ofOperand: $0, of: topic) }
            if usage.operands.last?.contains(".") != true { kinds.append("none") }
            rows += describe(usage.options, of: topic) + [("operands:\(topic)", kinds.map { ($0, nil) })]
            if usage.takesCommand { rows.append(("runs:\(topic)", [("yes", nil)])) }
        }
        return rows.filter { !$0.1.isEmpty }
    }

    /// Runs vaultctl with no way to a credential. A passcode command could prompt, and a stale passcode would be
    /// counted as a failed attempt at each press of Tab.
    static var query: String {
        let variables = HelpText.variables.map(\.name).filter { $0.hasPrefix(Credentials.variablePrefix) }
        return "env \(variables.map { "-u " + $0 }.joined(separator: " ")) vaultctl --no-input"
    }

    /// The table as a function for bash or zsh, which leaves a key's entries in `reply`.
    static func function(spelling: (Entry) -> String) -> String {
        func quote(_ text: String) -> String { "'" + text.map { $0 == "'" ? #"'\''"# : String($0) }.joined() + "'" }
        let cases = rows.map {
            "        \(quote($0.key))) reply=(\($0.entries.map { quote(spelling($0)) }.joined(separator: " "))) ;;"
        }
        return
            (["_vaultctl_table() {", "    case $1 in"] + cases + ["        *) reply=(); return 1 ;;", "    esac", "}"])
            .joined(separator: "\n")
    }

    private static func words(after topic: String) -> [Entry] {
        Parser.words(after: topic).map { word in
            let name = topic.isEmpty ? word : topic + " " + word
            let summary = Program.commands.first { $0.name == name }?.usage.summary
            return (word, summary ?? Parser.words(after: name).joined(separator: ", "))
        }
    }

    private static func describe(_ options: [Option], of topic: String) -> [(String, [Entry])] {
        [("options:\(topic)", options.map { ($0.flag, $0.help) })]
            + options.filter { $0.value != nil }.flatMap { option in
                ([option.flag] + [option.letter].compactMap { $0.map { "-\($0)" } }).map {
                    ("value:\(topic):\($0)", [(kind(of: option), nil)])
                }
            }
    }

    private static func kind(of option: Option) -> String {
        if !option.choices.isEmpty { return option.choices.map { "," + $0 }.joined() }
        return option == .account || option == .toAccount ? "account" : kind(ofPlaceholder: option.value ?? "")
    }

    private static func kind(ofOperand operand: String, of topic: String) -> String {
        let kind = kind(ofPlaceholder: operand.filter { !"[].".contains($0) })
        return kind == "item" && topic.hasPrefix("account ") ? (topic == "account add" ? "none" : "account") : kind
    }

    private static func kind(ofPlaceholder name: String) -> String {
        switch name {
        case "NAME", "OLD", "NEW", "PREFIX", "P": "item"
        case "COMMAND": "topic"
        case "DIR": "directory"
        case "VAR=NAME": "=item"
        case "K=PATH": "=file"
        case "FILE", "TEMPLATE": "file"
        case _ where name.hasSuffix("PATH"): "file"
        case _ where name.contains("|"): name.split(separator: "|").map { "," + $0 }.joined()
        default: "none"
        }
    }
}
