import VaultBackup
import VaultBasics
import VaultCore
import VaultModel
import VaultSystem

struct RestoreCommand: Command {
    let name = "restore"

    private let newName = Option("as", value: "NEW", "restore the account given with --account under this name")
    private let only = Option("only", value: "PREFIX", repeats: true, "restore only the items at or below PREFIX")
    private let merge = Option("merge", "add to accounts that hold items")
    private let dryRun = Option("dry-run", "list what would be restored, and change nothing")

    var usage: Usage {
        Usage(
            summary: "Restore a backup, into a new vault or an existing one",
            operands: ["FILE"],
            options: [
                .identity, .signer, only, merge, dryRun, newName, .recoveryKeyFile, .kdfMemory, .kdfPasses, .tpm,
            ],
            details: """
                Where there is no vault, this makes one under the usual credential, as `init` would. That credential
                is also tried on the backup, unless `--identity` is given. `--account` restores one account alone.

                It changes nothing unless the whole backup is authentic. Everything gets new keys, and the backup's
                slots do not come with it.

                It touches an account that holds items only with `--merge`. Each current value in the backup that
                differs then becomes a new version, as by `put`, and no item is removed.
                """,
            examples: [
                "vaultctl --vault ~/restored restore backup.age --identity recovery.key",
                "vaultctl restore backup.age --account work --as work-old",
                "vaultctl restore backup.age --account work --only db/password --merge",
            ],
            exits: [
                .notFound: "the backup has no such account or item",
                .damaged: "the backup or the vault is damaged, or the signer is another",
                .conflict: "an account holds items, or the directory holds other files", .noVault: "",
                .denied: "denied by policy",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        try arguments.require(.account, for: newName)
        let account = try context.flaggedAccount()
        let renamed = try arguments[newName].map { try Label($0, as: "account name") }
        let (input, prefixes) = try (
            BackupInput(arguments.operands[0], arguments, in: context), arguments.all(only).map(Prefix.init)
        )
        let open = {
            var restore = try Restore(input.open(for: "restoring"), account: account, as: renamed)
            (restore.prefixes, restore.merges) = (prefixes, arguments.has(merge))
            return restore
        }

        var restore: Restore
        var facts: JSON = [:]
        let vault = try existingVault(arguments, in: context)
        try vault?.authenticate()
        if arguments.has(dryRun) {
            restore = try open()
            try restore.rehearse(in: vault)
        } else if let vault {
            restore = try open()
            try restore.add(to: vault)
        } else {
            let newVault = try NewVault(arguments, in: context)
            restore = try open()
            facts = try newVault.make { try restore.create(in: $0, slots: $1, environment: context.environment) }
            if context.credentials.wasTyped, !arguments.has(.identity), !arguments.has(.fido2) {
                context.console.note("the new vault opens with what you typed for the backup")
            }
        }
        let changed = restore.changes.filter { $0.outcome != .unchanged }
        let same = restore.changes.count - changed.count
        context.console.note(
            "\(arguments.has(dryRun) ? "would restore" : "restored") \(restore.tally.summary)\(same > 0 ? "; \(same) had the same value already" : "")"
        )
        if arguments.has(merge) || arguments.has(dryRun) {
            let listed = restore.changes.map {
                ["account": JSON($0.description), "name": JSON($1.description), "outcome": JSON($2.rawValue)] as JSON
            }
            facts = facts.adding(["dry_run": JSON(arguments.has(dryRun)), "changes": .array(listed)])
        }
        try context.console.result(restore.tally.json.adding(facts).adding(["backup": restore.origin.json])) {
            columns(changed.map { [$2.rawValue, $0.description, $1.description.printable] })
        }
    }

    private func existingVault(_ arguments: Arguments, in context: Context) throws -> OpenVault? {
        let vault: OpenVault
        do { vault = try context.openVault() } catch let error as VaultError where error.kind == .noVault { return nil }
        if let option = [Option.recoveryKeyFile, .kdfMemory, .kdfPasses, .tpm].first(where: arguments.has) {
            throw VaultError(
                .usage, "\(option.flag) is for a new vault, and there is one here already",
                remedy: "leave it out, or name a new directory with --vault")
        }
        return vault
    }
}
