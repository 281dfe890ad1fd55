import VaultBasics
import VaultInbox
import VaultItems
import VaultKeystore
import VaultModel
import VaultSystem

/// Builds the next generation of one damaged account beside the old, and switches to it in one roll of the keystore.
///
/// The old files are only read. So until that roll nothing has changed, and the new ones are leftovers.
struct AccountRepair {
    private let files: AccountFiles
    private let next: KeyedAccount
    /// Whether the old database is worth keeping, which it is not if the damage lay elsewhere.
    private let keepsDatabase: Bool

    private var vault: OpenVault { files.vault }
    private var home: any Directory { files.directory }
    private var oldDatabase: String { Layout.database(generation: files.record.generation) }

    init(of record: AccountRecord, in vault: OpenVault, keepsDatabase: Bool) throws {
        let keys = try vault.keyring.keys(of: record, in: vault.keystore())
        do { files = try AccountFiles(record, keys: keys, in: vault) } catch let error as VaultError
            where error.isAbsence || error.isWrongKind
        {
            throw Self.beyondRepair("the directory of account \(record.name.quoted) is missing")
        }
        next = (
            record.next(at: vault.environment.now(), protection: record.protection),
            try AccountKeys(inboxMAC: keys.inboxMAC)
        )
        self.keepsDatabase = keepsDatabase
        guard try home.kind(of: oldDatabase) == .file else {
            try Generations(of: record, in: vault).refuseOlderKeystore()
            throw Self.beyondRepair("the database of account \(record.name.quoted) is missing")
        }
    }

    /// Returns what was lost. The caller holds the administration lock.
    func run() throws -> [Damage] {
        let result = try files.lockForWriting().hold {
            if try home.kind(of: Layout.blobs) == nil { _ = try home.makeDirectory(Layout.blobs) }
            try Generations(of: files.record, in: vault).beginNext()
            let result = try build(with: ItemDatabase.create)
            try AccountDatabase.check(next, in: vault)
            let lost = Activity(.manage, names: Set(result.losses.compactMap(\.item)).sorted().map(\.description))
            let log = try files.copyLog(
                to: next, lastDurable: result.lastDurable, noting: result.activity + (lost.names.isEmpty ? [] : [lost]))
            try log.lock.hold {
                let database = try [oldDatabase, oldDatabase + "-journal"].filter {
                    try keepsDatabase && home.kind(of: $0) != nil
                }
                let oldLog = Layout.log(generation: files.record.generation)
                try KeptFiles(in: home).keep(
                    database + (log.wasDamaged && home.kind(of: oldLog) == .file ? [oldLog] : []))
                try Interruption.check()
                try Administration(vault).editor.advance(to: next)
            }
            return result
        }
        // The repair stands whatever happens now. A later write does the rest, or for a bad entry a later repair.
        try? Leftovers(vault).remove()
        if let inbox = try? Inbox(in: home)?.directory {
            for name in result.damagedEntries.map(\.description) { try? inbox.rename(name, to: Layout.damaged(name)) }
        }
        try? vault.account(withID: next.record.id).map { try InboxDrain(account: $0).run(evenIfEmpty: true) }
        return result.losses
    }

    /// Returns what would be lost.
    func rehearse() throws -> [Damage] {
        try files.lockForWriting().hold { try build(with: ItemDatabase.rehearse).losses }
    }

    private struct Outcome {
        var losses: [Damage] = []
        var damagedEntries: [InboxTicket] = []
        var activity: [Activity] = []
        var lastDurable = 0
    }

    private func build(with create: (AccountContext, (WriteTransaction) throws -> Void) throws -> Void) throws
        -> Outcome
    {
        let context = AccountContext(
            next, in: home, of: vault.id, device: vault.keyring.device, environment: vault.environment)
        let scanner = try Rebuild.scanner(for: files.context)
        var outcome = Outcome()
        try create(context) { transaction in
            let rebuild = try Rebuild(from: scanner, of: files.context, into: transaction)
            outcome = try Outcome(
                losses: rebuild.losses, damagedEntries: rebuild.damagedEntries, activity: transaction.effects.activity,
                lastDurable: transaction.settings.lastDurableEntry())
            if PolicyFile.exists(in: home), try rebuild.lacksSetting(SettingsTable.policyKey) {
                let problem = "its policy and sign-in are lost, so it has neither until they are set again"
                outcome.losses.append(Damage(account: files.record.name, problem: problem))
            }
        }
        return outcome
    }

    private static func beyondRepair(_ problem: String) -> VaultError {
        VaultError(.damaged, problem, remedy: "put the right files back; or wipe that account, and \(Advice.restore)")
    }
}
