import VaultBasics
import VaultItems
import VaultKeystore
import VaultModel
import VaultSystem

/// How far down the hierarchy a rotation replaces keys.
public enum RotationScope: String, CaseIterable, Sendable {
    /// The master and class keys.
    case master
    /// Those, and each account's keys: its database is encrypted anew, and its item keys wrapped anew.
    case keys
    /// Those, and every item key: each value is encrypted anew.
    case all
}

/// What a rotation did beside replacing keys.
package struct RotationReport {
    /// How many of this device's own removals it destroyed in the trash.
    package internal(set) var destroyedRemovals = 0
    /// How many removals the trash still holds.
    package internal(set) var keptRemovals = 0
    /// How many of the damaged files that `repair` had kept it deleted.
    package internal(set) var discardedFiles = 0
    /// The accounts that were too damaged to get new keys.
    var unchanged: [Damage] = []
}

/// Replaces keys, all at once or not at all.
///
/// Each account's database is copied under new keys while its writers wait. One roll of the keystore then switches
/// every key, and any change of slots with them. Before that roll the copies are leftovers; after it, the originals.
/// Large values follow a few at a time, in transactions of their own, so that they need little spare disk.
package struct Rotation {
    private let vault: OpenVault
    private let scope: RotationScope
    /// The roll, with whatever else is to change in it.
    var replacement: KeyReplacement
    /// The one account to give new keys, and the class that it gets with them.
    var reclassed: (id: AccountID, protection: Protection)?

    /// A disk that fails one read may manage the next, so a revocation starts again before it counts that as damage.
    private struct FailedRead: Error {}
    private var isSecondTry = false

    package init(_ vault: OpenVault, scope: RotationScope = .all) {
        (self.vault, self.scope) = (vault, scope)
        replacement = KeyReplacement(vault.liveKeystore, keyring: vault.keyring)
    }

    /// Replaces the keys, and finishes any rotation that was interrupted.
    ///
    /// With an account's keys goes all that could bring back what was removed on this device: that part of the trash,
    /// and the damaged files that `repair` kept.
    @discardableResult package func run() throws -> RotationReport { try run(forgetting: scope != .master) }

    /// The same for a change that needs new keys, and was not asked to destroy anything.
    func runKeepingTrash() throws { _ = try run(forgetting: false) }

    /// Rotates to revoke a credential. The switch comes last, so that a failure leaves the old credential working.
    ///
    /// Damage must not keep a leaked credential alive. It returns the accounts that keep their keys because of some.
    func revoke(_ revocation: KeyReplacement.Revocation) throws -> [Damage] {
        try vault.authenticate()
        var rotation = self
        rotation.replacement.revocation = revocation
        while true {
            do {
                return try Administration(vault).run { _ in
                    _ = try VaultModel.damage { try ValueRotation(vault: vault).finish() }
                    return try rotation.switchKeys(of: vault.liveKeystore.durable(), forgetting: false).unchanged
                }
            } catch is FailedRead {
                rotation.isSecondTry = true
            }
        }
    }

    private func run(forgetting: Bool) throws -> RotationReport {
        try vault.authenticate()
        let report = try Administration(vault).run { keystore in
            let report = try switchKeys(of: keystore, forgetting: forgetting)
            if reclassed == nil { try ValueRotation(vault: vault).finish() }
            return report
        }
        if scope == .master { AccountLog.recordCommand(in: vault) }
        return report
    }

    private func switchKeys(of keystore: Keystore, forgetting: Bool) throws -> RotationReport {
        var report = RotationReport()
        var locks: [ByteLock] = []
        var copies: [AccountID: KeyedAccount] = [:]
        let chosen = keystore.accounts.filter { record in
            reclassed.map { $0.id == record.id } ?? (scope != .master || record.awaitsNewKeys)
        }
        func step(_ record: AccountRecord, _ body: (OpenAccount) throws -> Void) throws {
            guard let found = try damage(to: record, in: body) else { return }
            var marked = record
            marked.pendingGeneration = record.generation + 1
            copies[record.id] = (marked, try vault.keyring.keys(of: record, in: keystore))
            report.unchanged.append(Damage(account: record.name, problem: found.problem))
        }
        if !chosen.isEmpty { try VaultStatus(vault).warnOfOlderKeystore() }
        let sharing = try vault.locks.sharingOneDescriptor()
        for record in chosen {
            try step(record) { account in
                locks.append(try sharing { try account.files.lockForWriting() })
                // The inbox's key is about to go, and what has expired should not get a new one.
                try InboxDrain(account: account).run(evenIfEmpty: true)
                if try account.read(for: .raw, { try $0.hasExpired() }) {
                    try account.write(for: .unrestricted()) { _ in }
                }
                copies[record.id] = try copy(account, forgetting: forgetting, into: &report)
            }
        }
        // Reads wait for the log's lock, so the logs come last.
        for record in chosen {
            guard let copy = copies[record.id], !copy.record.awaitsNewKeys else { continue }
            try step(record) { account in locks.append(try sharing { try account.log.copy(to: copy) }) }
        }
        try Interruption.check()
        let rolled = try replacement.commit(accounts: copies) { new, keys in
            guard vault.agent?.offer(keys, of: new, replacing: keystore) == false else { return }
            vault.environment.warn("the revoked credential had unlocked the vault, so that is now locked")
        }
        locks.removeAll()
        vault.agent?.keepOnly(rolled)
        // The old files have no key any more, and a later write clears away any that stay.
        try? Leftovers(vault).remove()
        for record in chosen where forgetting {
            report.discardedFiles += (try? Leftovers(vault).discardKeptFiles(of: record)) ?? 0
        }
        for record in chosen where replacement.revocation != nil { KeptFiles.warnOfOldKeys(in: record, of: vault) }
        return report
    }

    /// Copies the account's database under new keys, and reads the copy back.
    private func copy(_ account: OpenAccount, forgetting: Bool, into report: inout RotationReport) throws
        -> KeyedAccount
    {
        let (home, device) = (account.files.directory, vault.keyring.device)
        var record = account.record.next(
            at: vault.environment.now(), protection: reclassed?.protection ?? account.record.protection)
        var inboxMAC = account.files.keys.inboxMAC
        if let protection = reclassed?.protection {
            inboxMAC = protection == .unlessOpen ? try device.inboxKey(for: record.id, creating: true) : nil
        }
        let keys = try AccountKeys(inboxMAC: inboxMAC)
        let context = AccountContext(
            (record, keys), in: home, of: vault.id, device: device, environment: vault.environment)
        try Generations(of: account.record, in: vault).beginNext()
        try account.read(for: .raw) { old in
            Rekeying.begin(old)
            try ItemDatabase.create(context) { new in
                let removals = try Rekeying.copy(old, to: new, encryptingValues: scope == .all, forgetting: forgetting)
                report.destroyedRemovals += removals.dropped
                report.keptRemovals += removals.kept
                if !new.effects.releasedBlobs.isEmpty { try Leftovers.askForSweep(in: home) }
                if reclassed != nil {
                    try PolicyFile(in: home, of: record.id, inboxMAC: inboxMAC).tighten(to: old.settings.policyState())
                }
                if scope == .all {
                    record.pendingGeneration = new.effects.adoptedBlobs.isEmpty ? nil : record.generation
                }
            }
        }
        try AccountDatabase.check((record, keys), in: vault)
        return (record, keys)
    }

    /// Runs `body` on an account, unless that has been wiped. Damage is thrown, except by a revocation.
    private func damage(to record: AccountRecord, in body: (OpenAccount) throws -> Void) throws -> VaultError? {
        do {
            try vault.account(withID: record.id).map(body)
            return nil
        } catch let error as VaultError {
            guard try vault.keystore().account(record.id) != nil else { return nil }
            guard error.kind == .damaged || error.isUnreadableMedium, !error.isTPMFailure else { throw error }
            if replacement.revocation != nil {
                guard isSecondTry || !error.isUnreadableMedium else { throw FailedRead() }
                return error
            }
            if error.cause == .olderKeystore { throw error }
            throw error.about("account \(record.name.quoted)").advising(
                "no key was changed; \(Advice.repairThenRotate)")
        }
    }
}
