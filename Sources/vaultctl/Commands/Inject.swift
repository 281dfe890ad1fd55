import Interchange
import VaultBasics
import VaultSystem

struct Inject: Command {
    let name = "inject"

    private let input = Option("input", letter: "i", value: "TEMPLATE", "the template (default: standard input)")
    private let output = Option("output", letter: "o", value: "PATH", "write to a new file that only you can read")
    /// The most that the values may add up to. All are read before a byte is written.
    private let valueLimit = 256 << 20

    var usage: Usage {
        Usage(
            summary: "Fill a template with secrets",
            options: [input, output, .force, .base, .maxAge],
            details: """
                Each `{{ vault:NAME }}` becomes the item's value, and each `{{ vault:NAME#FIELD }}` that field. Values
                go in exactly, with no quoting, and one that looks like a reference stays text. Everything else is
                copied as it is. The last `#` starts the field, so a name that holds a `#` needs another after it.

                `{{ vault:./NAME }}` is below `--base`, so one template serves each environment.
                `{{ vault://ACCOUNT/NAME }}` is in that account, under its policy and in its log. A grant has no
                accounts.

                The items of one account are read at one moment, and nothing is written unless every one is found. A
                template has up to 64 MiB and 100,000 references, and its values up to 256 MiB. With `--json`, `-o` is
                needed.
                """,
            examples: [
                "vaultctl inject -i app.conf.in -o /run/app/app.conf",
                "vaultctl inject -i secret.yaml | kubectl apply -f -",
                "vaultctl inject -i app.conf.in --base shop/staging",
            ],
            exits: [
                .denied: "denied by policy", .notFound: "no such item, field or account; nothing was written",
                .conflict: "the file exists",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let path = arguments[output] ?? "-"
        guard path != "-" || !context.console.isJSON else {
            throw VaultError(.usage, "a filled template is not JSON", remedy: "add -o PATH, or leave out --json")
        }
        guard arguments.has(input) || !Channel.standardInput.isTerminal else {
            throw VaultError(.usage, "there is no template to fill", remedy: "pipe it in, or use -i TEMPLATE")
        }
        let names = try NameResolver(arguments)
        let source = try Channel.reading(arguments[input] ?? "-")
        let file = try context.output(path, replacing: arguments.has(.force))
        let text = try source.read(upTo: Template.sizeLimit + 1)
        let template = try concerning(source.name) { try Template(text) }
        let wanted = try template.references.map { try names.item($0, in: source.name) }
        names.warnIfBaseIsUnused(on: context.console)

        let values = try wanted.isEmpty ? [] : read(wanted, from: AccountReader(arguments, in: context))
        if file.channel.isTerminal, let index = values.firstIndex(where: { !$0.suitsTerminal }) {
            throw VaultError(
                .usage, "\(wanted[index]) is binary, or holds control characters, and could upset the terminal",
                remedy: "write to a file with -o PATH, or pipe it to another command")
        }
        let sink = BufferedSink(file)
        try template.fill(with: values, to: sink)
        try sink.flush()
        try file.commit()

        if wanted.isEmpty { context.console.warn("\(source.name) holds no {{ vault:NAME }}, and was copied as it is") }
        try context.console.result(["path": JSON(path), "references": JSON(wanted.count)])
    }

    private func read(_ references: [ItemReference], from accounts: AccountReader) throws -> [Bytes] {
        var reader = ReferenceReader(limit: valueLimit)
        var values = [Bytes](repeating: [], count: references.count)
        try accounts.forEach(in: accounts.groups(of: references)) { entry, source in
            values[entry.index] = try reader.read(entry.reference, in: source)
        }
        return values
    }
}
