import VaultBasics
import VaultCore
import VaultItems
import VaultKeystore
import VaultModel

/// The one account that is served. It is opened anew for each request and with no credential, so this process has its
/// keys only while a request lasts, and only if the agent or the device secret gives them.
package final class ServedAccount {
    /// Who wants the account, and what for.
    struct Use {
        /// The program, for the log. It is nil for the server's own looks at the account.
        var program: String?
        /// Whether a secret is read or changed. Nothing else keeps the vault from locking itself.
        var isActivity = false
    }

    let name: Label
    private let path: String
    private let environment: Environment
    /// Whether the account could not be opened when that was last tried.
    private(set) var wasLocked = true
    /// It is there from the first search until the account is locked.
    private(set) var index: ItemIndex?

    /// Throws unless the vault at `path` has an account called `name`.
    package init(_ name: Label, inVaultAt path: String, environment: Environment) throws {
        (self.name, self.path, self.environment) = (name, path, environment)
        try Self.refusePresence(record(), as: .usage)
    }

    var now: Timestamp { environment.now() }
    var uptime: Duration { environment.uptime() }

    /// What is known of the account even while it is locked.
    func record() throws -> AccountRecord { try vault(for: Use()).keystore().account(named: name) }

    /// How many wrong passcodes the vault has counted, from wherever they came.
    func wrongPasscodes() throws -> Int { try VaultStatus(vault(for: Use())).failures().count }

    func isLocked() throws -> Bool { try openIfUnlocked() == nil }

    /// Throws a failure of kind `locked` if the account needs a credential.
    func open(for use: Use) throws -> (account: OpenAccount, index: ItemIndex) {
        let account = try account(for: use)
        let index = index ?? ItemIndex()
        self.index = index
        return (account, index)
    }

    /// Runs `body` in a transaction, with an index that is true to it.
    func read<Result>(for use: Use, _ purpose: Purpose, _ body: (ReadTransaction, ItemIndex) throws -> Result) throws
        -> Result
    {
        let (account, index) = try open(for: use)
        return try account.read(for: purpose) { transaction in
            try index.refresh(from: transaction)
            return try body(transaction, index)
        }
    }

    /// Notices a lock, and what other processes have changed, although no client asks.
    func review() throws {
        guard let account = try openIfUnlocked(), let index, try account.stateMark() != index.mark else { return }
        do {
            try account.read(for: .list(), index.refresh)
        } catch let error as VaultError where error.kind == .busy {
            throw error
        } catch {
            // Trying again each time would fill the log with denials. The next request meets the failure itself.
            self.index = nil
        }
    }

    /// Does what `vaultctl lock` does, unless that would leave this account open.
    func lock() throws {
        guard try ![.afterFirstUnlock, .device].contains(record().protection) else { return }
        try AgentControl.lock(OpenVault.directory(at: path), everything: false)
    }

    private func openIfUnlocked() throws -> OpenAccount? {
        try unless(.locked) { try account(for: Use()) }
    }

    private func account(for use: Use) throws -> OpenAccount {
        do {
            let vault = try vault(for: use)
            let account: OpenAccount
            do { account = try vault.account(name) } catch let error as VaultError where error.kind == .locked {
                try Self.refusePresence(vault.keystore().account(named: name), as: .denied)
                throw error
            }
            wasLocked = false
            return account
        } catch let error as VaultError where error.kind != .busy {
            (wasLocked, index) = (true, nil)
            throw error
        }
    }

    /// Clients would otherwise have the whole vault unlocked again and again, and this account would still not open.
    private static func refusePresence(_ record: AccountRecord, as kind: VaultError.Kind) throws {
        guard record.protection == .presence else { return }
        throw VaultError(
            kind, "account \(record.name.quoted) has class presence, which no unlock opens",
            remedy: "serve another account, or change its class")
    }

    private func vault(for use: Use) throws -> OpenVault {
        var environment = environment
        environment.postponesIdleLock = use.isActivity
        if let program = use.program {
            environment.command += " (\(program))"
        } else {
            // Nobody waits for the answer, so it is not worth keeping clients waiting for a lock or the network.
            (environment.timeout, environment.refresh) = (.milliseconds(100), nil)
        }
        return try OpenVault(
            in: OpenVault.directory(at: path), credentials: CredentialSource(nil), environment: environment)
    }
}
