import VaultBasics
import VaultCore

struct Rotate: Command {
    let name = "rotate"

    private let scope = Option(
        "scope", value: "SCOPE", choices: RotationScope.allCases.map(\.rawValue), "master, keys or all (the default)")

    var usage: Usage {
        Usage(
            summary: "Replace the vault's keys",
            options: [scope],
            details: """
                Scope `master` replaces the master and class keys. Scope `keys` also replaces each account's keys
                and encrypts its database anew. Scope `all` also encrypts every value anew. It always covers every
                account, and revokes no credential: `passcode` and `slot remove` do that. In a shared account of
                format 2, this device also gets new sync keys, which take over at its next sync.

                Scopes `keys` and `all` leave nothing of what was removed on this device: they destroy what `rm` put
                in the trash, and the damaged files that `repair` kept. What another device removed stays in the trash.

                The keys change in one step, so a crash leaves the old ones or the new. Values of more than 64 KiB
                follow one at a time. If that is interrupted, `status` says so and the next rotation of any scope finishes
                it. Reads go on throughout, and writes wait while the databases are copied.
                """,
            examples: ["vaultctl rotate", "vaultctl rotate --scope master"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let chosen = try arguments.choice(scope, of: RotationScope.allCases, name: \.rawValue) ?? .all
        let vault = try context.openVault()
        let report = try Rotation(vault, scope: chosen).run()
        let shared = try context.replaceSyncKeys(in: vault)
        let replaced =
            switch chosen {
            case .master: "the master and class keys"
            case .keys: "the master, class and account keys"
            case .all: "every key\(shared.isEmpty ? "" : " but the sync keys"), and encrypted every value anew"
            }
        context.console.note("replaced \(replaced)")
        if report.destroyedRemovals > 0 {
            context.console.note(
                "destroyed \(report.destroyedRemovals.counting("item")) that `rm` had put in the trash")
        }
        if report.keptRemovals > 0 {
            context.console.note(
                "the trash keeps \(report.keptRemovals.counting("item")) that a sync or an expiry put there")
        }
        if report.discardedFiles > 0 {
            context.console.note("deleted \(report.discardedFiles.counting("damaged file")) that `repair` had kept")
        }
        try context.console.result([
            "destroyed_in_trash": JSON(report.destroyedRemovals), "discarded_files": JSON(report.discardedFiles),
            "kept_sync_keys": JSON(shared.map(\.description)),
            "scope": JSON(chosen.rawValue), "key_generation": JSON(try? vault.keystore().generation),
        ])
    }
}
