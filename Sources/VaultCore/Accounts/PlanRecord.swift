import VaultBasics
import VaultItems
import VaultKeystore
import VaultModel
import VaultSystem

/// Where an account keeps the backup plans that may export it. Its own keys authenticate them.
package struct PlanRecord {
    private static let key = "backup-plans".bytes

    private let account: OpenAccount

    package init(of account: OpenAccount) { self.account = account }

    /// Whether an account may hold plans, as far as that shows while it is locked.
    package static func isMarked(_ record: AccountRecord, in vault: OpenVault) -> Bool {
        (try? vault.home(of: record).kind(of: Layout.plansMark)) == .file
    }

    package func read() throws -> Bytes? { try account.settings { try $0.value(Self.key) } }

    /// Changes the record in one transaction, where nil stands for none.
    package func update(_ change: (Bytes?) throws -> Bytes?) throws {
        let home = account.files.directory
        if try home.kind(of: Layout.plansMark) == nil {
            try home.open(Layout.plansMark, .create).sync()
            try home.sync()
        }
        let isEmpty = try account.write(for: .unrestricted(logging: Activity(.manage))) { transaction in
            let changed = try change(transaction.settings.value(Self.key))
            try transaction.settings.set(Self.key, to: changed)
            return changed == nil
        }
        if isEmpty { try ifPresent { try home.remove(Layout.plansMark) } }
    }
}
