import VaultBasics
import VaultInbox
import VaultItems
import VaultKeystore
import VaultModel
import VaultSystem

/// Clears away the files that interrupted work left, or that a snapshot kept alive. None holds anything that is wanted.
struct Leftovers {
    private let vault: OpenVault

    init(_ vault: OpenVault) { self.vault = vault }

    /// Clears away what it can without waiting. A write must not fail because of someone else's leftovers.
    func clear(of account: OpenAccount) {
        guard let names = try? account.files.directory.entries() else { return }
        if names.contains(Layout.discardMark)
            || names.contains(Layout.unfinished(generation: account.record.generation))
        {
            try? keepForGood(account.record.id)
        }
        let hasOtherGeneration = names.contains(where: account.record.isOtherGeneration)
        if hasOtherGeneration || (try? strays(in: vault.keystore()).isEmpty) == false { _ = try? removeUnlessBusy() }
        if names.contains(where: Layout.isMarker) { try? Interruption.postponed { try sweepBlobs(of: account) } }
    }

    /// Takes the marks off an account that the keystore has, so that no older keystore can have its files deleted.
    func keepForGood(_ id: AccountID) throws {
        try vault.liveKeystore.durable().account(id).map { try Generations(of: $0, in: vault).keepCurrent() }
    }

    /// Leaves a marker, which has a later write look for blobs that no row names.
    static func askForSweep(in home: any Directory) throws {
        _ = try home.open(Layout.newMarker(), .create)
        try home.sync()
    }

    /// Calls `remove` unless another process has the administration lock, and returns whether it did.
    func removeUnlessBusy() throws -> Bool {
        try vault.locks.tryLock(LockByte.administration, .exclusive)?.hold(remove) != nil
    }

    /// Removes drafts of the keystore, the accounts that were being discarded, and the databases of old keys.
    ///
    /// The caller holds the administration lock, so none of them is work in progress.
    func remove() throws {
        let keystore = try vault.liveKeystore.durable()
        let strays = try strays(in: keystore)
        if strays.contains(where: Layout.drafts.contains) { try vault.liveKeystore.discardDrafts() }
        let accounts = try vault.directory.openDirectory(Layout.accounts)
        var eraser = Eraser()
        for name in strays where Layout.isID(name) { eraser.eraseAccount(name, in: accounts) }
        for record in keystore.accounts {
            guard let generations = try? Generations(of: record, in: vault) else { continue }
            try generations.keepCurrent()
            try generations.removeOthers()
        }
    }

    /// Deletes the damaged files that `repair` kept and the blobs that nothing names, and returns the count of the first.
    func discardKeptFiles(of record: AccountRecord) throws -> Int {
        let home = try vault.home(of: record)
        let count = try KeptFiles(in: home).discard()
        if try home.entries().contains(where: Layout.isMarker) { try? vault.account(withID: record.id).map(sweepBlobs) }
        return count
    }

    /// Removes the blobs that no row names, unless another process may still need one, or another database may name it.
    func sweepBlobs(of account: OpenAccount) throws {
        let (home, bytes) = (account.files.directory, account.files.lockBytes)
        let locks = try [bytes.writer, bytes.staging, bytes.pin].map { try vault.locks.tryLock($0, .exclusive) }
        defer { extendLifetime(locks) }
        guard !locks.contains(where: { $0 == nil }), try KeptFiles(in: home).all().isEmpty,
            try Generations(of: account.record, in: vault).newerDatabase() == nil
        else { return }
        _ = try vault.liveKeystore.durable()
        let blobs = try Blobs(in: home)
        var orphans = try blobs.all().subtracting(Inbox(in: home)?.tickets().map(\.id) ?? [])
        try account.read(for: .raw) { transaction in
            let named = try transaction.largeValues().map(\.blob)
            // A database that names a missing blob may be an older copy, and the orphans may belong to the real one.
            guard try orphans.isSubset(of: named) || blobs.all().isSuperset(of: named) else {
                throw VaultError.damaged("the file of a large value is missing")
            }
            orphans.subtract(named)
            // If a page is from another time, rows may only seem to be missing. The scan then throws, and their blobs stay.
            if !orphans.isEmpty { try transaction.scan { if let blob = $0.blob { orphans.remove(blob) } } }
        }
        // A writer that was killed may have committed without making that durable.
        try home.sync()
        for blob in orphans { try blobs.remove(blob) }
        try blobs.directory.sync()
        for name in try home.entries() where Layout.isMarker(name) { try home.remove(name) }
    }

    /// The drafts, and the directories of accounts whose wipe or making was interrupted.
    func strays(in keystore: Keystore) throws -> [String] {
        try vault.directory.entries().filter(Layout.drafts.contains) + unknownAccounts(in: keystore, discarded: true)
    }

    /// The account directories that `keystore` lacks, and that are, or are not, on record as `discarded`.
    func unknownAccounts(in keystore: Keystore, discarded: Bool) throws -> [String] {
        let known = Set(keystore.accounts.map(\.id.description))
        let accounts = try vault.directory.openDirectory(Layout.accounts)
        return try accounts.entries().filter { name in
            guard Layout.isID(name), !known.contains(name), let home = try? accounts.openDirectory(name) else {
                return false
            }
            return (try? DiscardMark(in: home).allowsDeleting()) == discarded
        }
    }
}
