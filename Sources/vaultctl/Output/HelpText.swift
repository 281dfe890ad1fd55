import VaultBasics

/// The help that the terminal shows, 80 columns wide.
enum HelpText {
    static let tagline = "keep secrets and files encrypted, with real key rotation and an instant wipe"

    static let credentials = """
        A credential is a passcode or a key (`AGE-SECRET-KEY-1...`), and either works wherever the other does. \
        A security key opens a vault too, but no backup. \
        A credential comes from an option or a variable. Without one, a command uses the agent that `vaultctl unlock` starts, \
        or else prompts on the terminal. It never comes from standard input or an argument.
        """

    static let variables: [(name: String, meaning: String)] = [
        ("VAULTCTL_DIR", "as --vault; else $XDG_DATA_HOME/vaultctl, or ~/.local/share/vaultctl"),
        ("VAULTCTL_ACCOUNT", "as --account; else the one chosen by `account use`"),
        ("VAULTCTL_PASSCODE_FILE", "as --passcode-file"),
        ("VAULTCTL_PASSCODE_COMMAND", "as --passcode-command"),
        ("VAULTCTL_PASSCODE", "the credential itself"),
        ("VAULTCTL_PASSCODE_TPM_OWNER_FILE", "holds the TPM's owner password"),
        ("VAULTCTL_PASSCODE_TPM_OWNER_COMMAND", "prints the TPM's owner password"),
        ("VAULTCTL_FIDO2_DEVICE", "the path of the one security key to use"),
        ("VAULTCTL_GRANT_FILE", "as --grant-file, unless there is --vault"),
        ("VAULTCTL_GRANT", "the grant itself"),
        ("VISUAL, EDITOR", "the editor for `edit`"),
        ("NO_COLOR", "print no colours"),
    ]

    /// The commands that `topic` names: one, a group, or all if it is empty.
    static func commands(in topic: String) -> [any Command] {
        Program.commands.filter { topic.isEmpty || $0.name == topic || $0.name.hasPrefix(topic + " ") }
    }

    static func page(for topic: String) -> String {
        let sections = topic.isEmpty ? overview : commands(in: topic).flatMap(sections)
        return sections.filter { !$0.isEmpty }.map { $0.joined(separator: "\n") }.joined(separator: "\n\n") + "\n"
    }

    static func synopsis(of command: any Command) -> String {
        let usage = command.usage
        return
            ([command.name] + usage.operands + (usage.options.isEmpty ? [] : ["[OPTIONS]"])
            + (usage.takesCommand ? ["[-- CMD...]"] : []))
            .joined(separator: " ")
    }

    static func paragraphs(_ text: String) -> [String] {
        text.split(separator: "\n", omittingEmptySubsequences: false).split(whereSeparator: \.isEmpty).map {
            $0.joined(separator: " ")
        }
    }

    private static var commandTables: [[String]] {
        let width = Program.commands.map(\.name.count).max() ?? 0
        return Program.groups.map { title, commands in
            table(title + ":", commands.map { ($0.name.padded(to: width), $0.usage.summary) })
        }
    }

    private static var overview: [[String]] {
        [
            wrap("vaultctl: " + tagline),
            ["Usage: vaultctl COMMAND [OPTIONS]"],
        ] + commandTables + [
            table(
                "Options, before or after the command:",
                Option.global.map { ($0.synopsis, $0.help) } + [("--version", "show the version")]),
            wrap(credentials),
            table("Variables:", variables),
            ["Start with `vaultctl init`. `vaultctl help COMMAND` explains a command."],
        ]
    }

    private static func sections(of command: any Command) -> [[String]] {
        let usage = command.usage
        return [["Usage: vaultctl " + synopsis(of: command)], wrap(usage.summary + ".")]
            + paragraphs(usage.details).map { wrap($0) } + [
                table("Options:", usage.options.map { ($0.synopsis, $0.help + ($0.repeats ? " (repeatable)" : "")) }),
                usage.examples.isEmpty ? [] : ["Examples:"] + usage.examples.map { "  " + $0 },
                table("Exit codes:", usage.exitStatuses.map { (String($0.status), $0.meaning) }),
            ]
    }

    private static func table(_ title: String, _ rows: [(String, String)]) -> [String] {
        guard let widest = rows.map(\.0.count).max() else { return [] }
        return [title] + rows.flatMap { wrap($1, after: ("  " + $0).padded(to: widest + 4)) }
    }
}
