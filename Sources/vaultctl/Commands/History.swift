import Sync
import VaultBasics
import VaultModel

struct History: Command {
    let name = "history"

    var usage: Usage {
        Usage(
            summary: "List the kept versions of an item",
            operands: ["NAME"],
            details: """
                The oldest comes first, and no value is shown. With `--json`, each has its `algorithm`, the
                `key_generation` of the account keys that protect it, and the `item_key_generation` in which its own
                key was made. Versions that other devices made at the same time are marked as in `conflict`.

                In a shared account, each names the device that signed it, or `?` if no record of that was kept.
                """,
            examples: ["vaultctl history mail", "vaultctl get mail --version 2"],
            exits: [.notFound: "no such item or account", .denied: "denied by policy"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let item = try ItemName(arguments.operands[0])
        let account = try context.openAccount()
        let history = try NearMiss.advising(in: account) { try account.items.history(of: item) }
        // Damage to sync's state must not hide the history.
        let authors = try? context.shared(account).authors(of: history.map(\.0))
        let versions = history.enumerated().map { index, entry in
            let (version, fields, isRival) = entry
            return JSON.object(version.members).adding([
                "id": JSON(version.id.description), "fields": JSON(fields),
                "algorithm": JSON(version.algorithm.description),
                "key_generation": JSON(account.record.generation), "item_key_generation": JSON(version.generation),
                "conflict": JSON(isRival), "device": JSON(authors?[index]?.id.description),
                "device_name": JSON(authors?[index]?.name),
            ])
        }
        try context.console.result(["name": JSON(item.description), "versions": .array(versions)]) {
            columns(
                history.enumerated().map { index, entry in
                    let (version, fields, isRival) = entry
                    let author = authors.map {
                        ["by " + ($0[index].map { "\($0.name?.printable ?? "-") (\($0.id.short))" } ?? "?")]
                    }
                    return ["v\(version.number)", version.created.description, version.size.asSize] + (author ?? [])
                        + [fields.joined(separator: ", "), isRival ? "in conflict" : ""]
                })
        }
    }
}
