import Basics
import System

/// Files that cut or pinned work left behind. None of them holds anything that can still be opened and is wanted.
extension Vault {
    /// Clears away what it can without waiting. A write must not fail because of someone else's leftovers.
    func clearLeftovers(of account: Account) {
        guard let names = try? account.directory.entries() else { return }
        let hasOtherGeneration = names.contains(where: account.record.isOtherGeneration)
        if hasOtherGeneration || (try? strays(in: keystore()).isEmpty) == false {
            try? tryLock(LockByte.administration, .exclusive)?.hold(removeLeftovers)
        }
        if names.contains(where: Layout.isMarker) { try? Interruption.postponed { try sweepBlobs(of: account) } }
    }

    /// Removes drafts of the keystore, and the accounts and databases that it does not name.
    ///
    /// The caller holds the administration lock, so none of them is work in progress.
    func removeLeftovers() throws {
        let keystore = try settledKeystore()
        let strays = try strays(in: keystore)
        if strays.contains(where: Layout.drafts.contains) { try roll().discardDrafts() }
        let accounts = try directory.openDirectory(Layout.accounts)
        var eraser = Eraser()
        for name in strays where Layout.isID(name) { eraser.eraseAccount(name, in: accounts) }
        for record in keystore.accounts {
            guard let home = try? accounts.openDirectory(record.id.description), let names = try? home.entries(),
                // If the current database is missing, another may be all that is left of the account.
                names.contains(Layout.database(generation: record.generation))
            else { continue }
            for name in names where record.isOtherGeneration(name) {
                try ifPresent { try home.remove(name) }
            }
        }
    }

    /// Removes the blobs that no row names, unless another process may still need one.
    func sweepBlobs(of account: Account) throws {
        let locks = try [account.locks.writer, account.locks.staging, account.locks.pin].map {
            try tryLock($0, .exclusive)
        }
        defer { extendLifetime(locks) }
        guard !locks.contains(where: { $0 == nil }) else { return }
        _ = try settledKeystore()
        let blobs = try account.blobs()
        var orphans = try blobs.all().subtracting(Inbox(in: account.directory)?.tickets().map(\.id) ?? [])
        try account.read { tables in
            let named = try tables.largeValues().map(\.blob)
            // A database that lacks a blob may be an older copy, and the others may belong to the real one.
            guard try orphans.isSubset(of: named) || blobs.all().isSuperset(of: named) else {
                throw VaultError.damaged("the file of a large value is missing")
            }
            orphans.subtract(named)
            // Rows that only seem to be missing, because a page is from another time, must not cost their blobs.
            if !orphans.isEmpty { try tables.scan { if let blob = $0.blob { orphans.remove(blob) } } }
        }
        // A writer that was killed may have committed without making that durable.
        try account.directory.sync()
        for blob in orphans { try blobs.remove(blob) }
        try blobs.directory.sync()
        for name in try account.directory.entries() where Layout.isMarker(name) { try account.directory.remove(name) }
    }

    /// The drafts and account directories that `keystore` does not account for.
    func strays(in keystore: Keystore) throws -> [String] {
        let known = Set(keystore.accounts.map(\.id.description))
        let drafts = try directory.entries().filter(Layout.drafts.contains)
        let homes = try directory.openDirectory(Layout.accounts).entries().filter(Layout.isID)
        return (drafts + homes).filter { !known.contains($0) }
    }
}
