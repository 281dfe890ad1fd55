import VaultBackup
import VaultBasics
import VaultItems
import VaultModel
import VaultSystem

struct List: Command {
    let name = "list"

    private let long = Option("long", letter: "l", "also show the version, size and time of the last change")
    private let tree = Option("tree", "indent each name below its folders")
    private let backup = Option("backup", value: "FILE", "list a backup in place of the vault")

    var usage: Usage {
        Usage(
            summary: "List the names of items",
            operands: ["[PREFIX]"],
            options: [long, tree, backup, .identity, .signer, .maxAge],
            exclusive: [[backup, .maxAge], [long, tree]],
            details: """
                Names come one a line, sorted by their bytes. A prefix matches whole parts: `db` covers `db` and
                `db/user` but not `dbx`, and `db/` covers only what is below `db`.

                With `--backup` it needs no vault, and prints nothing unless the whole backup is authentic. It lists the
                account given with `--account`, or else the one that was in use.
                """,
            examples: ["vaultctl list --tree", "vaultctl list work/db --long"],
            exits: [.notFound: "no such account", .denied: "denied by policy"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let prefix = try Prefix(arguments.operands.first ?? "")
        for option in [Option.identity, .signer] { try arguments.require(backup, for: option) }
        let output = Listing(isJSON: context.console.isJSON)
        let isLong = context.console.isJSON || arguments.has(long)
        let line = arguments.has(tree) ? output.branch : output.shown
        let show = { (version: Version) in
            try output.add(version.json) {
                let facts =
                    "\(version.created)  \("v\(version.number)".padded(to: 5)) \(version.size.asSize.padded(to: 10))  "
                return (isLong ? facts.bytes : []) + line(version.name)
            }
        }
        if let path = arguments[backup] {
            let reader = try BackupInput(path, arguments, in: context).open(for: "reading")
            try reader.currentVersions(below: prefix, in: context.flaggedAccount()).forEach(show)
        } else if let grant = try Values(arguments, in: context).grant() {
            try grant.versions(prefix).forEach(show)
        } else if isLong {
            try context.openAccount().items.forEachItem(prefix, show)
        } else {
            try context.openAccount().items.forEachName(prefix) { name in try output.add(.null) { line(name) } }
        }
        try output.finish()
    }
}

struct ListAlias: Command {
    let name = "ls"

    var usage: Usage {
        var usage = List().usage
        (usage.summary, usage.details, usage.examples) = ("Do the same as `list`", "", ["vaultctl ls --tree"])
        return usage
    }

    func run(_ arguments: Arguments, in context: Context) throws { try List().run(arguments, in: context) }
}
