import VaultBasics
import VaultInbox
import VaultItems
import VaultKeystore
import VaultModel
import VaultSystem

/// What can be learned of a vault with no credential. None of it is authenticated, and nothing is enforced by it.
package struct VaultStatus {
    private let vault: OpenVault

    package init(_ vault: OpenVault) { self.vault = vault }

    /// The wrong passcodes since the last right one.
    package func failures() throws -> Failures { try vault.keyring.attempts.read() }

    package func secretLocation() throws -> SecretLocation { try vault.liveKeystore.secretLocation() }

    /// The format of the vault's files, and whether the keystore or its secret has lost a copy.
    package func condition() throws -> (format: Int, lacksCopy: Bool) { try vault.liveKeystore.condition() }

    /// The paths of accounts and databases that the keystore has no keys for, though nothing says that they were to go.
    package func filesNewerThanKeystore() throws -> [String] {
        let (keystore, accounts) = (try vault.keystore(), Path.join(vault.directory.path, Layout.accounts))
        let unknown = (try? Leftovers(vault).unknownAccounts(in: keystore, discarded: false)) ?? []
        return unknown.map { Path.join(accounts, $0) }
            + keystore.accounts.compactMap { try? Generations(of: $0, in: vault).newerDatabase() }
    }

    func warnOfOlderKeystore() throws {
        guard let path = try filesNewerThanKeystore().first else { return }
        vault.environment.warn(
            "the keystore has no keys for \(path.quoted), which is kept, so it may be an older one; \(Advice.putKeystoreBack)"
        )
    }

    /// How many damaged files `repair` has kept in `record`'s account.
    package func keptFiles(of record: AccountRecord) -> Int {
        (try? KeptFiles(in: vault.home(of: record)).all().count) ?? 0
    }

    /// Throws if an account that opens without asking has a bad page in its database. It reads no item.
    package func checkPages(of record: AccountRecord) throws {
        if let problem = try openIfUnlocked(record)?.read(for: .raw, Verification.damagedPages) {
            throw VaultError.damaged(problem)
        }
    }

    /// Whether an account has a trash, or nil unless it opens without asking.
    package func hasTrash(_ record: AccountRecord) throws -> Bool? {
        try openIfUnlocked(record).map { try $0.trash.period() != nil }
    }

    /// Why this machine's device secret does not serve the class of `record`, or nil if it does or is not needed.
    package func deviceSecretFailure(of record: AccountRecord) throws -> VaultError? {
        try vault.keyring.device.failure(toServe: record, in: vault.keystore())
    }

    /// Whether a rotation has begun on `record`'s account and not ended, because it was interrupted or is still running.
    package func hasUnfinishedRotation(_ record: AccountRecord) -> Bool {
        let names = try? vault.home(of: record).entries()
        return record.pendingGeneration != nil
            || (names ?? []).contains(where: record.isOtherGeneration)
                && (try? Generations(of: record, in: vault).newerDatabase()) == nil
    }

    /// How many entries wait in the inbox of `record`'s account.
    package func waitingEntries(of record: AccountRecord) -> Int {
        record.protection == .unlessOpen ? (try? Inbox(in: vault.home(of: record))?.tickets().count) ?? 0 : 0
    }

    package func hasPolicyOrSignIn(_ record: AccountRecord) -> Bool {
        PolicyFile.exists(in: try vault.home(of: record))
    }

    /// An account's policy and sign-in, or nil unless it opens without asking.
    package func policyStatus(of record: AccountRecord) throws -> PolicyStatus? {
        try openIfUnlocked(record)?.policy.status()
    }

    /// An account, if it opens without asking. This does not keep the vault unlocked.
    package func openIfUnlocked(_ record: AccountRecord) throws -> OpenAccount? {
        let keystore = try vault.keystore()
        guard try vault.keyring.canOpen(record.protection, of: keystore, resetsIdleTimer: false) else { return nil }
        return try vault.account(withID: record.id, in: keystore)
    }
}
