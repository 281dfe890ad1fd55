import VaultBasics
import VaultItems
import VaultKeystore
import VaultModel

/// Adds accounts to a vault, and changes what the keystore says of them.
package struct AccountManager {
    private let vault: OpenVault
    private let administration: Administration

    package init(_ vault: OpenVault) { (self.vault, administration) = (vault, Administration(vault)) }

    /// Adds an empty account, whose trash keeps things for the period `trash`, or which for nil has none.
    package func add(
        _ name: Label, protection: Protection = .complete, keep: Int? = nil, trash: Period? = SettingsTable.defaultTrash
    ) throws {
        let refuseExisting = { (keystore: Keystore) in
            guard !keystore.accounts.contains(where: { $0.name == name }) else {
                throw VaultError(.conflict, "account \(name.quoted) exists already", remedy: "choose another name")
            }
        }
        try name.checkVisible()
        try refuseExisting(vault.keystore())
        try administration.editor.prepareToAdd(protection)
        try administration.run { keystore in
            try refuseExisting(keystore)
            let builder = try AccountBuilder(for: vault, replacing: false)
            try builder.add(name, protection: protection) { loader in
                if let keep { try loader.settings.setKeep(keep) }
                try loader.settings.setTrashPeriod(trash)
            }
            try builder.commit(to: vault)
        }
    }

    /// Adds the accounts that `populate` builds, all or none, which takes a credential. Each may replace an empty one.
    package func install(_ populate: (AccountBuilder) throws -> Void) throws {
        try vault.authenticate()
        let added = try administration.run { _ in
            let builder = try AccountBuilder(for: vault, replacing: true)
            try populate(builder)
            if !builder.accounts.isEmpty { try builder.commit(to: vault) }
            return builder.accounts.map(\.record)
        }
        AccountLog.recordCommand(in: vault, accounts: added)
    }

    /// Moves an account to another class, or its class to this machine. That takes a credential, and gives it new keys.
    package func setProtection(of name: Label, to protection: Protection) throws {
        var rotation = Rotation(vault, scope: .keys)
        rotation.reclassed = (try vault.keystore().account(named: name).id, protection)
        rotation.replacement.enrollsDevice = protection == .device
        try rotation.runKeepingTrash()
    }

    /// Makes `name` the account that commands use unless told otherwise.
    package func use(_ name: Label) throws {
        try administration.editor.prepareToSetDefault(name)
        try administration.edit { try $0.setDefault(name) }
    }
}
