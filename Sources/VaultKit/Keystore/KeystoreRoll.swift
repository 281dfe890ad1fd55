import Basics
import Crypto
import System

/// The right to replace the keystore, held for as long as this object lives.
///
/// Every replacement is sealed under a new effaceable secret, and the old secret is then destroyed, so an old
/// keystore that survives in free blocks is dead.
final class KeystoreRoll {
    private let source: KeystoreFile
    private let effaceable: Effaceable
    private let lock: ByteLock?
    /// Whether this roll goes ahead of a process that holds the lock and does not move.
    private let isForced: Bool

    private var directory: any Directory { source.directory }
    private var draftName: String { isForced ? Layout.forcedDraft : Layout.draft }

    /// Waits for the lock. With `forcing`, which only a wipe may use, it then goes ahead without.
    init(_ source: KeystoreFile, patience: Duration, forcing: Bool = false) throws {
        self.source = source
        do {
            effaceable = Effaceable(file: try source.directory.open(Layout.effaceable, .write))
        } catch let error as VaultError where error.isAbsence {
            _ = try source.load()
            throw error
        }
        let held = try ByteLock(effaceable.file, byte: LockByte.roll, .exclusive, patience: patience)
        isForced = held == nil
        if isForced {
            guard forcing else { throw VaultError.busy("the keystore") }
            lock = try ByteLock(effaceable.file, byte: LockByte.forcing, .exclusive)
            // Only a lock on the whole file, which none of ours is, may keep us from that one.
            guard try lock != nil || effaceable.file.foreignLock(on: LockByte.forcing)?.lowerBound == 0 else {
                throw VaultError.busy("the keystore")
            }
            // From here on the lock's holder cannot replace the keystore: either it has made its draft, which now
            // goes, or it has yet to, and will then find our lock or our work.
            try ifPresent { try source.directory.remove(Layout.draft) }
        } else {
            lock = held
            var backoff = Backoff(patience: patience)
            while try isOvertaken() {
                guard try backoff.pause() else { throw VaultError.busy("the keystore") }
            }
        }
    }

    /// Finishes a roll that was cut, so that the keystore that is returned is durable and the only one alive.
    @discardableResult func settle() throws -> KeystoreFile.State {
        let state = try source.load()
        guard !state.staleSectors.isEmpty else { return state }
        // A forced roll could reuse a sector that another left, and must not while this process may yet zero it.
        let isExposed = !isForced && state.staleSectors.contains(where: Effaceable.isForcedSector)
        let shield = isExposed ? try ByteLock(effaceable.file, byte: LockByte.forcing, .exclusive) : nil
        defer { extendLifetime(shield) }
        guard shield != nil || !isExposed else { throw VaultError.busy("the keystore") }
        // What was read is stale only if no wipe was halfway through a roll of its own.
        guard try !isOvertaken(), try source.readKeystore() == state.bytes else {
            throw VaultError.busy("the keystore")
        }
        try directory.open(Layout.keystore, .read).sync()
        try directory.sync()
        try effaceable.zero(state.staleSectors)
        return try source.load()
    }

    /// Removes the drafts that cut rolls left.
    func discardDrafts() throws {
        for name in Layout.drafts {
            try ifPresent { try directory.remove(name) }
        }
    }

    /// Replaces the keystore with what `change` makes of it, once `prove` has accepted the copy on disk.
    func replace(_ change: (inout Keystore) throws -> Void, prove: (Keystore) throws -> Void = { _ in }) throws {
        let old = try settle()
        var keystore = old.keystore
        try change(&keystore)
        let spare = Effaceable.spareSector(live: old.liveSector)
        guard let sector = isForced ? Effaceable.forcedSector(live: old.liveSector, avoiding: old.cells) : spare else {
            throw VaultError.busy("the keystore")
        }
        let secret = Shared(try Key<EffaceableSecret>.random())
        let sealed = try Envelope.seal(keystore, under: secret.value)

        do {
            try effaceable.store(secret, in: sector)
            try ifPresent { try directory.remove(draftName) }
            let draft = try directory.open(draftName, .create)
            try confirm(old, stillHolds: secret, in: sector)
            try draft.write(sealed, at: 0)
            try draft.sync()
            guard let reread = try Envelope(draft.read(sealed.count, at: 0)).open(with: secret.value),
                reread == keystore
            else {
                throw VaultError(.failed, "the new keystore did not read back as written", remedy: "check the disk")
            }
            try prove(reread)
        } catch {
            abandon(sector)
            throw explain(error)
        }

        do {
            try directory.rename(draftName, to: Layout.keystore)
        } catch {
            // A rename can report failure and have happened, on NFS for one.
            if let current = try? source.readKeystore(), current == old.bytes { abandon(sector) }
            throw explain(error)
        }
        do {
            try directory.sync()
            try effaceable.zero([old.liveSector])
        } catch let error as VaultError {
            throw error.advising("the change was made, but a power cut could still undo it; check the disk")
        }
        try removeIfWiped()
    }

    /// Whether a wipe is rolling without the lock. A foreign lock on the whole file is no such sign.
    private func isOvertaken() throws -> Bool {
        try effaceable.file.foreignLock(on: LockByte.forcing)?.lowerBound == LockByte.forcing
    }

    /// Checks that no wipe has gone ahead while this process stood still.
    private func confirm(_ old: KeystoreFile.State, stillHolds secret: Shared<Key<EffaceableSecret>>, in sector: Int)
        throws
    {
        guard try !isOvertaken(), case let cells = try effaceable.read(), cells.holds(secret, in: sector),
            cells.holds(old.cells.secrets[old.liveSector], in: old.liveSector), try source.readKeystore() == old.bytes
        else { throw VaultError.busy("the keystore") }
    }

    private func abandon(_ sector: Int) {
        try? directory.remove(draftName)
        try? effaceable.zero([sector])
    }

    /// A wipe that went ahead shows as some other failure, and is the better thing to report.
    private func explain(_ error: any Error) -> any Error {
        do { _ = try source.load() } catch let cause as VaultError where cause.kind == .noVault { return cause } catch {
        }
        return (error as? VaultError)?.isAbsence == true ? VaultError.busy("the keystore") : error
    }

    /// A keystore that landed after a wipe is dead, since its secret is, but would be left lying.
    private func removeIfWiped() throws {
        do {
            _ = try source.load()
        } catch let error as VaultError {
            guard let cells = try? effaceable.read(), cells.isWhole, cells.secrets.isEmpty, error.kind != .failed else {
                return
            }
            try? directory.remove(Layout.keystore)
            throw VaultError.noVault(at: directory.path)
        }
    }
}
