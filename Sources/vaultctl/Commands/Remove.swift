import VaultBasics
import VaultCore
import VaultItems
import VaultModel

struct Remove: Command {
    let name = "rm"
    private let recursive = Option("recursive", letter: "r", "also remove everything below each name")
    private let purge = Option("purge", "destroy the items, and keep nothing of them in the trash")
    private let version = Option("version", value: "N", "destroy only that earlier version, on this device")

    var usage: Usage {
        Usage(
            summary: "Remove items, with all their versions",
            operands: ["NAME..."],
            options: [recursive, purge, version],
            exclusive: [[recursive, version]],
            details: """
                Either every name is removed or none is. They go to the account's trash, if it has one, and
                `trash restore` brings them back. Other devices put them in their own trash, even after `--purge`.
                """,
            examples: ["vaultctl rm mail", "vaultctl rm --recursive old/project", "vaultctl rm mail --version 2"],
            exits: [
                .notFound: "no such item, version or account; nothing was removed",
                .conflict: "that version is the current one", .denied: "denied by policy",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        if let number = try arguments.integer(version, in: 1...Int.max) {
            try arguments.requireOneOperand(for: version)
            return try destroy(version: number, of: ItemName(arguments.operands[0]), in: context)
        }
        let isPurge = arguments.has(purge)
        let removal: Removal
        if arguments.has(recursive) {
            let prefixes = try arguments.prefixes()
            removal = try context.openAccount().items.remove(covering: prefixes, purging: isPurge)
        } else {
            let names = try arguments.operands.map(ItemName.init)
            removal = try context.withAccount { try $0.items.remove(names, purging: isPurge) }
        }
        var text = "removed \(removal.count.counting("item"))"
        if let period = removal.period, removal.trashed > 0 {
            let words = try context.flaggedAccount().map { ["--account", $0.description] } ?? []
            let undo = words + (arguments.has(recursive) ? [recursive.flag] : []) + arguments.operandsToRetype
            text +=
                "; to undo that within \(period.seconds.asPeriod), run `vaultctl trash restore \(undo.joined(separator: " "))`"
        } else if removal.period == nil, !isPurge {
            text += " for good, as this account has no trash; `vaultctl account set NAME --trash 30d` gives it one"
        }
        context.console.note(text)
        try context.console.result(["removed": JSON(removal.count), "trashed": JSON(removal.trashed)])
    }

    private func destroy(version number: Int, of item: ItemName, in context: Context) throws {
        try context.openAccount().items.destroy(version: number, of: item)
        context.console.note("destroyed version \(number) of \(item.quoted)")
        try context.console.result(["name": JSON(item.description), "version": JSON(number), "removed": JSON(0)])
    }
}

extension Arguments {
    /// The operands as prefixes. An empty shell variable must not stand for everything.
    func prefixes() throws -> [Prefix] { try operands.map { try Prefix($0.isEmpty ? ItemName($0).description : $0) } }

    /// Throws if `option`, which can apply to only one name, came with several.
    func requireOneOperand(for option: Option) throws {
        guard has(option), operands.count > 1 else { return }
        throw VaultError(.usage, "\(option.flag) applies to one name", remedy: "run the command once for each")
    }

    /// The operands, if they are short and a shell takes them as they are, or else a placeholder.
    fileprivate var operandsToRetype: [String] {
        let isPlain = { (word: String) in
            word.first != "-" && word.allSatisfy { $0.isLetter || $0.isNumber || "/._-@+:,".contains($0) }
        }
        return operands.joined().utf8.count <= 200 && operands.allSatisfy(isPlain) ? operands : ["NAME"]
    }
}
