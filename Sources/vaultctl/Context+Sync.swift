import Sync
import VaultBasics
import VaultCore
import VaultModel

extension Context {
    /// An account as sync sees it. `label` starts each piece of news of its devices.
    func shared(_ account: OpenAccount, label: String = "") -> SharedAccount {
        var shared = SharedAccount(account)
        shared.announce = { [console] in console.note(label + $0) }
        return shared
    }

    /// Gives this device new sync keys in each shared account, or `only` one, and returns the names of those that keep theirs.
    func replaceSyncKeys(in vault: OpenVault, only: Label? = nil) throws -> [Label] {
        try vault.keystore().accounts(only: only).map(\.name).filter { name in
            guard let account = try? shared(vault.account(name)), (try? account.address()) != nil else { return false }
            var wayOut = "revoke the device and join again"
            do {
                if try account.replaceKeys() {
                    console.note(
                        "account \(name.quoted) has new sync keys, which take over at its next `vaultctl sync`")
                    return false
                }
                wayOut =
                    try account.summary().format == 1
                    ? "run `vaultctl remote upgrade`, and `vaultctl rotate`" : "sync, and run `vaultctl rotate`"
            } catch let error as VaultError {
                console.warn(error.problem)
            }
            console.warn(
                "account \(name.quoted) keeps its sync keys, so a copy of this vault can still sync as this device; to stop that, \(wayOut)"
            )
            return true
        }
    }
}
