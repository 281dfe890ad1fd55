import Sync
import VaultBasics
import VaultCore
import VaultModel

/// Looks at each shared account that opens without a credential.
struct Sharing {
    private var accounts: [(name: Label, status: SyncStatus)] = []

    init(in vault: OpenVault) throws {
        // Other checks report an account that is damaged.
        for record in try vault.keystore().accounts {
            if let status = try? VaultStatus(vault).openIfUnlocked(record).flatMap(SyncStatus.init) {
                accounts.append((record.name, status))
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
        accounts.filter { $0.status.queued > 0 }.map { name, status in
            Finding(
                check: .sync,
                problem: "account \(name.quoted) has \(status.queued.counting("change")) that no other device has",
                remedy: "run `vaultctl -a \(name) sync`")
        }
    }
}
