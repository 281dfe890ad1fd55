import VaultBasics
import VaultItems
import VaultModel

/// One write to an account, which may bring large values and drop others.
package final class PendingWrite {
    private let account: OpenAccount
    private let database: AccountDatabase
    private let purpose: Purpose
    private let gate: PolicyGate
    private let work: BlobWork

    init(to account: OpenAccount, database: AccountDatabase, for purpose: Purpose) {
        (self.account, self.database, self.purpose) = (account, database, purpose)
        gate = PolicyGate(account, for: purpose)
        work = BlobWork(in: account.files.directory, of: account.record.id, locks: account.vault.locks)
        Leftovers(account.vault).clear(of: account)
    }

    /// Reads `source` to its end and encrypts it. This holds no lock that a reader or writer needs.
    package func stage(_ source: any ByteSource) throws -> Value {
        try account.files.explaining { try work.stage(source) }
    }

    /// Looks at the account as part of this write: under the same policy decision, and with no entry of its own in the log.
    func peek<Result>(_ body: (ReadTransaction) throws -> Result) throws -> Result {
        try gate.retrying {
            try database.read { transaction in
                try gate.check(transaction.settings)
                return try body(transaction)
            }
        }
    }

    /// Takes a durable file from among the blobs as a new one.
    func adopt(_ file: String) throws -> BlobID { try work.adopt(file) }

    /// Runs `body` as one transaction, which is durable when this returns. It may be started more than once.
    @discardableResult package func commit<Result>(_ body: (WriteTransaction) throws -> Result) throws -> Result {
        try account.files.explaining(work.sync)
        // What waits in the inbox was written earlier, and must not end up on top.
        if !purpose.isRaw { try InboxDrain(account: account).run() }
        return try gate.retrying { try attempt(body) }
    }

    private func attempt<Result>(_ body: (WriteTransaction) throws -> Result) throws -> Result {
        do {
            let (result, effects) = try database.write { transaction in
                try gate.check(transaction.settings)
                if !purpose.isRaw { try Remover.destroyExpired(in: transaction) }
                let result = try body(transaction)
                if purpose.capability == .write { try transaction.checkRole() }
                try transaction.finish()
                let effects = transaction.effects
                try account.log.recordWrite(
                    (purpose.activity.map { [$0] } ?? []) + effects.activity, in: transaction.settings)
                try work.prepareToName(effects.adoptedBlobs, isReleasing: !effects.releasedBlobs.isEmpty)
                try account.willCommit?(transaction.settings.stateMark())
                return (result, effects)
            }
            work.finish(removing: effects.releasedBlobs)
            if !purpose.isRaw, !purpose.usesReserve { Reserve(account.vault).refill() }
            effects.warnings.forEach(account.vault.environment.warn)
            return result
        } catch {
            if work.abandonIfCommitting() { Leftovers(account.vault).clear(of: account) }
            throw error
        }
    }
}
