import VaultBasics
import VaultItems
import VaultModel
import VaultSystem

struct Get: Command {
    let name = "get"

    private let output = Option("output", letter: "o", value: "PATH", "write to a new file that only you can read")
    private let field = Option("field", value: "K", "print this field in place of the value")
    private let version = Option("version", value: "N", "read an earlier version")
    private let recursive = Option("recursive", letter: "r", "write each item below NAME to a file below -o DIR")

    var usage: Usage {
        Usage(
            summary: "Print a value, or write it to a file",
            operands: ["NAME"],
            options: [output, .force, field, version, .clip, recursive, .maxAge],
            exclusive: [[output, .clip], [recursive, field], [recursive, version]],
            details: """
                The bytes come out exactly as they went in. Only on a terminal is a newline added, and binary data
                refused. A file appears whole or not at all; a pipe may get the start of a large value before damage
                is found, so check the exit code. `--force` replaces the file that a symbolic link leads to, and never
                the passcode file, the device secret or a file of the vault.

                `--clip` uses wl-copy, xclip or xsel on a desktop, and else the terminal's clipboard in tmux or over
                SSH. It takes text of up to 64 KiB, and drops the newline that ends a single line.

                `--recursive` is the inverse of importing a directory, and writes no fields. It writes nothing if a
                file is in the way, and takes its new files away again if it fails.

                With `--json`, the result has the fields too, and `encoding` says whether `value` is `utf-8` or
                `base64`. A value of more than 4 MiB needs `-o` there.
                """,
            examples: [
                "vaultctl get mail", "vaultctl get mail --field username", "vaultctl get ssh/id_ed25519 -o id_ed25519",
                "vaultctl get mail --clip", "vaultctl get certs --recursive -o /run/app/certs",
            ],
            exits: [
                .notFound: "no such item, version, field or account",
                .conflict: "the item is in conflict, or the file exists",
                .denied: "denied by policy, or the grant has ended",
                .unsupported: "there is no clipboard, or the vault needs a newer vaultctl",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        try arguments.require(output, for: recursive)
        if arguments.has(recursive), let path = arguments[output] {
            return try TreeWriter(to: path, replacing: arguments.has(.force), in: context)
                .write(arguments.prefixes()[0], from: Values(arguments, in: context))
        }
        let name = try ItemName(arguments.operands[0])
        let clip = try Clip(arguments, in: context)
        let number = try arguments.integer(version, in: 1...Int.max)
        let file = try arguments[output].flatMap {
            $0 == "-" ? nil : try context.output($0, replacing: arguments.has(.force))
        }
        let item =
            try Values(arguments, in: context).read { transaction in
                try arguments[field].map { try transaction.field($0, of: name, version: number) }
                    ?? transaction.get(name, version: number)
            }
        var facts: JSON { item.version.json.adding(["fields": item.fields.json]) }

        if let clip {
            let subject = arguments[field].map { "field \($0.quoted) of \(name.quoted)" } ?? name.quoted
            let copied = try clip.copy(item.content, as: subject)
            try context.console.result(item.version.json.adding(copied))
        } else if let file {
            try context.track(item.content, "writing", total: item.version.size).copy(to: file)
            try file.commit()
            try context.console.result(facts.adding(["path": JSON(arguments[output])]))
        } else if context.console.isJSON {
            let bytes = try load(item, for: "JSON")
            try context.console.result(facts.adding(bytes.valueJSON))
        } else if Channel.standardOutput.isTerminal {
            try show(load(item, for: "a terminal"), of: name)
        } else {
            // Whatever reads the pipe may be drawing on the terminal itself.
            let isFile = Channel.standardOutput.size != nil
            try (isFile ? context.track(item.content, "writing", total: item.version.size) : item.content).copy(
                to: Channel.standardOutput)
        }
    }

    private func load(_ item: Item, for purpose: String) throws -> Bytes {
        let bytes = try item.content.read(upTo: Bytes.shownLimit + 1)
        guard bytes.count <= Bytes.shownLimit else {
            throw VaultError(
                .usage, "\(item.version.name.quoted) is too large for \(purpose)",
                remedy: "write it to a file with -o PATH")
        }
        return bytes
    }

    private func show(_ bytes: Bytes, of name: ItemName) throws {
        guard bytes.suitsTerminal else {
            throw VaultError(
                .usage, "\(name.quoted) is binary, or holds control characters, and could upset the terminal",
                remedy: "write it to a file with -o PATH, or pipe it to another command")
        }
        try Channel.standardOutput.write(bytes.last == 10 ? bytes : bytes + [10])
    }
}
