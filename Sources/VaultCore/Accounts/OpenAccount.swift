import VaultItems
import VaultKeystore

/// The only way to an account's items: a transaction that is opened for a `Purpose`.
///
/// Each one files the inbox first, checks policy inside the transaction, and is logged before the caller sees its
/// result. An account follows key rotations by other processes, and is for one thread at a time.
package final class OpenAccount {
    private let database: AccountDatabase
    /// The uptime at which a refresh that policy asked for last reached the server.
    var lastOnline: Duration?
    /// Is given the `stateMark` that each write is about to commit.
    package var willCommit: ((UInt128) -> Void)?

    init(_ database: AccountDatabase) { self.database = database }

    package var record: AccountRecord { database.record }
    package var items: Items { Items(account: self) }
    package var trash: Trash { Trash(account: self) }
    package var policy: PolicyStore { PolicyStore(account: self) }
    package var signIn: SignInStore { SignInStore(account: self) }
    package var log: AccountLog { AccountLog(account: self) }
    var vault: OpenVault { database.vault }
    /// The account's files and locks, through which no item can be reached.
    var files: AccountFiles { database.files }

    /// Runs `body` on the current state. Writers wait for it, so it must not wait for anything itself.
    package func read<Result>(for purpose: Purpose, _ body: (ReadTransaction) throws -> Result) throws -> Result {
        try read(for: purpose, through: PolicyGate(self, for: purpose), body)
    }

    /// Runs `body` on a copy of one moment, which it may take its time over without holding anyone up.
    package func snapshot<Result>(for purpose: Purpose, _ body: (Snapshot) throws -> Result) throws -> Result {
        let gate = PolicyGate(self, for: purpose)
        if !purpose.isRaw { try read(for: purpose, through: gate) { _ in } }
        // The policy may have changed since the purpose was logged, so the transaction that is copied checks it again.
        return try gate.retrying { try database.snapshot(checking: gate.check, body) }
    }

    /// Runs `body` as one transaction, which is durable when this returns.
    @discardableResult package func write<Result>(for purpose: Purpose, _ body: (WriteTransaction) throws -> Result)
        throws -> Result
    {
        guard purpose.usesReserve else { return try beginWrite(for: purpose).commit(body) }
        return try Reserve(vault).ifNeeded { try beginWrite(for: purpose).commit(body) }
    }

    /// Starts a write whose values are read and encrypted before its transaction, while no lock is held.
    package func beginWrite(for purpose: Purpose) -> PendingWrite {
        PendingWrite(to: self, database: database, for: purpose)
    }

    /// A number that changes whenever the account does. It tells nothing else, so it is neither gated nor logged.
    package func stateMark() throws -> UInt128 { try settings { try $0.stateMark() } }

    /// Reads the account's records other than items. No policy guards them, as the policy is one of them.
    func settings<Result>(_ body: (SettingsTable) throws -> Result) throws -> Result {
        try database.read { try body($0.settings) }
    }

    /// Changes those records in one durable transaction.
    func updateSettings<Result>(_ body: (SettingsTable) throws -> Result) throws -> Result {
        try database.write { try body($0.settings) }
    }

    /// Moves on to the account's current keys, and throws if it has been wiped.
    func reopenIfRotated() throws { try database.read { _ in } }

    /// Moves on to the account's current keys if another process has rotated them, and returns whether it had.
    func followRotation() throws -> Bool { try database.followRotation() }

    /// Files whatever waits in the inbox. Where that cannot be written, reads see it through a private copy.
    func fileInbox() { database.showsInbox = (try? InboxDrain(account: self).run()) == nil }

    /// Lets reads see what waits in the inbox, without writing anything.
    func showInbox() { database.showsInbox = true }

    private func read<Result>(
        for purpose: Purpose, through gate: PolicyGate, _ body: (ReadTransaction) throws -> Result
    ) throws -> Result {
        guard !purpose.isRaw else { return try database.read(body) }
        fileInbox()
        var activities = purpose.activity.map { [$0] } ?? []
        var (lastDurable, hasExpired) = (0, false)
        defer { if hasExpired { destroyExpiredSoon() } }
        func attempt(isLast: Bool) throws -> Result? {
            try gate.retrying {
                try database.read { transaction -> Result? in
                    try gate.check(transaction.settings)
                    // Damage to these must not keep a whole item from being read.
                    lastDurable = (try? transaction.settings.lastDurableEntry()) ?? 0
                    hasExpired = (try? transaction.hasExpired()) == true
                    if hasExpired, !isLast, (try? transaction.hasExpiredHead()) == true { return nil }
                    let result = try body(transaction)
                    activities += transaction.effects.activity.filter { $0.action == .read }
                    return .some(result)
                }
            }
        }
        var result = try attempt(isLast: false)
        if result == nil {
            // An expired version hides another that is now the item's value, and only a write can make that one current.
            destroyExpiredSoon()
            result = try attempt(isLast: true)
        }
        if !activities.isEmpty { try log.recordRead(activities, lastDurable: lastDurable) }
        return result!
    }

    /// A read does not wait long for this, since what has expired is hidden anyway and the next write destroys it.
    private func destroyExpiredSoon() {
        try? files.lockForWriting(timeout: min(vault.environment.timeout, .milliseconds(200))).hold {
            try write(for: .unrestricted()) { _ in }
        }
    }
}
