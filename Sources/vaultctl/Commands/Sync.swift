import Sync
import VaultBasics
import VaultCore
import VaultKeystore

struct SyncCommand: Command {
    let name = "sync"

    private let all = Option("all", "sync every account that has a remote")
    private let vouch = Option("vouch", "pass on changes that a revoked device sent too late")

    var usage: Usage {
        Usage(
            summary: "Exchange changes with an account's other devices",
            options: [all, vouch],
            exclusive: [[all, .account], [all, vouch]],
            details: """
                Changes queue while you work, and travel only when you run this. It is safe to repeat and to
                interrupt: a large value goes on from where it stopped. It does all that it can, and then reports what
                is held up. It does not put off the idle lock, so a timer may run it. While an account is locked,
                it only checks for a wipe order, and exits 4.

                If an item was changed in different ways on two devices, both versions are kept, and `sync` and `get`
                exit 8 until `vaultctl resolve`. An edit beats a removal.
                """,
            examples: ["vaultctl sync", "vaultctl sync --all --quiet"],
            exits: [
                .notFound: "no such account, or it has no remote", .damaged: "damaged, or the store was rolled back",
                .busy: "the store cannot be reached, or has not caught up",
                .conflict: "a conflict, a deadlock, a move, or a copy of this vault",
                .denied: "denied by policy or the store, or this device was revoked or may only read",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        var outcome = SyncOutcome(console: context.console, namesAccounts: arguments.has(all))
        let chosen = try arguments.has(all) ? nil : context.chosenAccount()
        let vault = try context.openVault()
        let keystore = try vault.keystore()
        guard arguments.has(all) else {
            let record = try keystore.account(named: chosen ?? keystore.defaultAccount)
            let report = try watching([record], of: vault, in: context) {
                try context.shared(vault.account(record.name)).sync(vouching: arguments.has(vouch))
            }
            outcome.add(report, of: record.name)
            return try outcome.finish()
        }
        for (index, record) in keystore.accounts.enumerated() {
            // No unlock opens such an account, so one that is not shared would fail every run of a timer.
            if record.protection == .presence, !LockedReplica(record, in: vault).hasWatch,
                !context.credentials.isGiven, context.credentials.terminal() == nil
            {
                context.console.note("\(record.name): left out, as it has class presence and is not known to be shared")
                continue
            }
            do {
                try watching(Array(keystore.accounts[index...]), of: vault, in: context) {
                    let shared = try context.shared(vault.account(record.name), label: "\(record.name): ")
                    if try shared.address() != nil { try outcome.add(shared.sync(), of: record.name) }
                }
            } catch let error as VaultError where error.kind != .wrongCredential {
                outcome.add(error, of: record.name)
            }
        }
        try outcome.finish()
    }

    /// Runs `sync` for the first of `records`. If that account does not open, it still checks for a wipe order.
    private func watching<Result>(
        _ records: [AccountRecord], of vault: OpenVault, in context: Context, _ sync: () throws -> Result
    ) throws -> Result {
        do { return try sync() } catch let refusal as VaultError
            where refusal.kind == .locked || refusal.kind == .wrongCredential
        {
            // A wrong credential ends the command, so the accounts that follow are checked now.
            for (index, record) in records.prefix(refusal.kind == .locked ? 1 : .max).enumerated() {
                do { try Watch.check(LockedReplica(record, in: vault)) } catch let error as VaultError {
                    if error.cause == .remoteWipe, index == 0, records.count == 1 || refusal.kind == .locked {
                        throw error
                    }
                    context.console.warn(
                        error.cause == .remoteWipe
                            ? error.problem : "could not check for a wipe order, as \(error.problem)")
                }
            }
            throw refusal
        }
    }
}
