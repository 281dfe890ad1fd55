import VaultBasics
import VaultCore
import VaultItems
import VaultModel

struct Revert: Command {
    let name = "revert"
    private let version = Option("version", value: "N", "the version to go back to, in place of the one before")

    var usage: Usage {
        Usage(
            summary: "Store an earlier version of an item as the newest",
            operands: ["NAME"],
            options: [version],
            details: """
                The new version has that one's value, fields and end of life, and syncs as any `put` does. So a second
                `revert` undoes the first. After `repair` has lost an item's newest version, this accepts the last
                that is left.
                """,
            examples: ["vaultctl revert mail", "vaultctl revert mail --version 2"],
            exits: [
                .notFound: "no such item, version or account", .conflict: "that version is the current one",
                .denied: "denied by policy",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let item = try ItemName(arguments.operands[0])
        let number = try arguments.integer(version, in: 1...Int.max)
        let (from, new) = try context.withAccount { try $0.items.revert(item, to: number) }
        context.console.note("stored version \(from) of \(item.quoted) again, as version \(new.number)")
        try context.console.result(new.json.adding(["reverted_to": JSON(from)]))
    }
}
