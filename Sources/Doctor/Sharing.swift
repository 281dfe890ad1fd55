import Sync
import VaultBasics
import VaultCore
import VaultModel

/// Looks at each shared account that opens without a credential.
struct Sharing {
    private var accounts: [(name: Label, status: SyncStatus)] = []
    /// The accounts that this device could make a paper key for.
    private var withoutPaperKey: [Label] = []

    init(in vault: OpenVault) throws {
        // Other checks report an account that is damaged.
        for record in try vault.keystore().accounts {
            guard let account = try? VaultStatus(vault).openIfUnlocked(record),
                let status = try? SyncStatus(of: account)
            else { continue }
            accounts.append((record.name, status))
            if (try? SharedAccount(account).needsPaperKey()) == true {
                withoutPaperKey.append(record.name)
            }
        }
    }

    var findings: [Finding] {
        accounts.flatMap { name, status in
            let problems = [
                status.isStale ? status.synced.map { "has not synced since \($0)" } : nil,
                status.conflicts.isEmpty ? nil : "has \(status.conflicts.count.counting("item")) in conflict",
                status.disputed.isEmpty
                    ? nil : "has \(status.disputed.count.counting("item")) with a revoked device's changes",
            ]
            return problems.compactMap(\.self).map {
                Finding(
                    check: .sync, problem: "account \(name.quoted) \($0)",
                    remedy: "run `vaultctl -a \(name) sync`, and follow what it says")
            }
        }
    }

    var suggestions: [Finding] {
        let unsent = accounts.filter { $0.status.queued > 0 }.map { name, status in
            Finding(
                check: .sync,
                problem: "account \(name.quoted) has \(status.queued.counting("change")) that no other device has",
                remedy: "run `vaultctl -a \(name) sync`")
        }
        return unsent
            + withoutPaperKey.map { name in
                Finding(
                    check: .recoveryKey,
                    problem:
                        "account \(name.quoted) has no paper key, so its store is of no use if every device is lost",
                    remedy: "run `vaultctl -a \(name) remote recovery-key --write-key PATH`, and print that file")
            }
    }
}
