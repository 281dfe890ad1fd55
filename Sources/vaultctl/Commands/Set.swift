import VaultBasics
import VaultCore
import VaultModel
import VaultSystem

struct SetFields: Command {
    let name = "set"

    var usage: Usage {
        Usage(
            summary: "Change an item's fields, and keep its value",
            operands: ["NAME"],
            options: FieldChanges.options,
            surplus: Self.nothingToSet,
            details: """
                It adds a version with the same value and lifetime, unless the fields stay as they are. Earlier
                versions keep their fields.

                Other processes and the shell's history can read an argument. Give a secret with `--field-file K=-`,
                which reads standard input, or asks with a hidden prompt if that is a terminal.
                """,
            examples: [
                "vaultctl set mail --field url=https://mail.example.com", "vaultctl set mail --field-file totp=-",
                "vaultctl set mail --remove-field pin",
            ],
            exits: [
                .notFound: "no such item, field or account", .conflict: "the item is in conflict, or changed meanwhile",
                .denied: "denied by policy",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        guard FieldChanges.options.contains(where: arguments.has) else { throw Self.nothingToSet }
        let item = try ItemName(arguments.operands[0])
        let changes = try FieldChanges(arguments) { try read(field: $0, in: context) }
        let version = try context.withAccount { account in
            try account.items.changeFields(of: item) { fields in
                // A mistyped key must not pass for a secret that was removed.
                for key in changes.removed { _ = try fields.text(key, of: item) }
                for key in changes.removed { fields.remove(key) }
                for (key, text) in changes.added.sorted { try fields.set(key, to: text) }
            }
        }
        try context.console.reportChange(to: item, version)
    }

    private func read(field key: String, in context: Context) throws -> String {
        let text: String?
        if Channel.standardInput.isTerminal, let terminal = context.credentials.terminal() {
            text = try String(
                utf8: terminal.confirmedSecret("Field \(key.quoted): ", noun: "texts", limit: Value.inlineLimit).exposed
            )
        } else {
            text = Channel.standardInput.isTerminal ? nil : try FieldChanges.read("-")
        }
        // An empty pipe is most often a producer that failed.
        guard let text, !text.isEmpty else {
            throw VaultError(
                .usage, "no text was given for the field \(key.quoted)",
                remedy: "type it or pipe it in; --field K= makes a field empty")
        }
        return text
    }

    private static let nothingToSet = VaultError(
        .usage, "`set` takes a name, and --field, --field-file or --remove-field",
        remedy: "`vaultctl put NAME` changes the value")
}
