import VaultBasics
import VaultCrypto
import VaultModel
import VaultSystem

/// The right to replace the keystore, held for as long as this object lives.
///
/// Every replacement is sealed under a new effaceable secret, and the old secret is then destroyed, so an old
/// keystore that survives in free blocks is dead. With the secret in a TPM, so is every copy of the vault. It is never
/// written in format 1, so any roll also migrates such a vault.
final class KeystoreRoll {
    private let keystoreFile: KeystoreFile
    private let effaceable: Effaceable
    private let lock: ByteLock?
    /// Whether this roll goes ahead of a process that holds the lock and does not move.
    private let isForced: Bool
    private let isWipe: Bool
    private let warn: (String) -> Void
    private let hardware: any HardwareStore
    /// Where the new secret goes, if not where the old one is.
    var storage: SecretStorage?

    private var directory: any Directory { keystoreFile.directory }
    private var draftName: String { isForced ? Layout.forcedDraft : Layout.draft }

    /// Waits for the lock. A roll that `isWipe` then goes ahead without.
    init(_ keystoreFile: KeystoreFile, environment: any KeystoreEnvironment, isWipe: Bool = false) throws {
        (self.keystoreFile, self.isWipe, warn, hardware) = (
            keystoreFile, isWipe, environment.warn, environment.hardware
        )
        let timeout = isWipe ? environment.wipeTimeout : environment.timeout
        do {
            effaceable = Effaceable(file: try keystoreFile.directory.open(Layout.effaceable, .write))
        } catch let error as VaultError where error.isAbsence {
            _ = try keystoreFile.load()
            throw error
        }
        let held = try ByteLock(effaceable.file, byte: LockByte.roll, .exclusive, timeout: timeout)
        isForced = held == nil
        if isForced {
            guard isWipe else { throw VaultError.busy("the keystore") }
            lock = try ByteLock(effaceable.file, byte: LockByte.forcing, .exclusive)
            // Only a lock on the whole file, which none of ours is, may keep us from that one.
            guard try lock != nil || effaceable.file.foreignLock(on: LockByte.forcing)?.lowerBound == 0 else {
                throw VaultError.busy("the keystore")
            }
            // From here on the lock's holder cannot replace the keystore: either it has made its draft, which now
            // goes, or it has yet to, and will then find our lock or our work.
            try ifPresent { try keystoreFile.directory.remove(Layout.draft) }
        } else {
            lock = held
            var backoff = Backoff(timeout: timeout)
            while try isOvertaken() {
                guard try backoff.pause() else { throw VaultError.busy("the keystore") }
            }
        }
    }

    /// Finishes a roll that was interrupted, so that the keystore that is returned is durable and the only one alive.
    ///
    /// With `endingOtherCopies`, the user has asked for every other copy to die, even if this directory has been moved.
    @discardableResult func finishInterrupted(endingOtherCopies: Bool = false) throws -> KeystoreFile.State {
        let state = try keystoreFile.load()
        guard !state.staleSectors.isEmpty else { return state }
        // This process may be about to zero a sector that a forced roll left. The lock keeps another from reusing it.
        let isExposed = !isForced && state.staleSectors.contains(where: Effaceable.isForcedSector)
        let shield = isExposed ? try ByteLock(effaceable.file, byte: LockByte.forcing, .exclusive) : nil
        defer { extendLifetime(shield) }
        guard shield != nil || !isExposed else { throw VaultError.busy("the keystore") }
        // If a wipe is in the middle of a forced roll, its new sector looks stale and must not be zeroed.
        guard try !isOvertaken(), try keystoreFile.readKeystore() == state.bytes else {
            throw VaultError.busy("the keystore")
        }
        try directory.open(Layout.keystore, .read).sync()
        try directory.sync()
        let needed = try state.staleBindings.filter {
            try !release($0, of: state, endingOtherCopies: endingOtherCopies)
        }
        let kept = state.staleSectors.filter { state.sectors.bindings[$0].map(needed.contains) == true }
        if case let exposed = kept.filter({ state.sectors.secrets[$0] != nil }), !exposed.isEmpty {
            try effaceable.zeroSecrets(in: exposed)
        }
        if kept != state.staleSectors { try effaceable.zero(state.staleSectors.filter { !kept.contains($0) }) }
        return try keystoreFile.load()
    }

    /// Removes the drafts that interrupted rolls left.
    func discardDrafts() throws {
        for name in Layout.drafts {
            try ifPresent { try directory.remove(name) }
        }
    }

    /// Replaces the keystore with what `change` makes of it, once `prove` has accepted the copy on disk.
    func replace(_ change: (inout Keystore) throws -> Void, prove: (Keystore) throws -> Void = { _ in }) throws {
        let old = try finishInterrupted(endingOtherCopies: isWipe || storage != nil)
        var keystore = old.keystore
        try change(&keystore)
        let spare = Effaceable.sparePair(live: old.liveSector, format: old.envelope.format)
        guard let pair = isForced ? Effaceable.forcedPair(live: old.liveSector, avoiding: old.sectors) : spare
        else {
            throw VaultError.busy("the keystore")
        }
        let binding = try successor(of: old.binding)
        let stored = Box(try Key<EffaceableSecret>.random())
        for block in old.sectors.badBlocks where block != Effaceable.block(of: old.liveSector) {
            try effaceable.zero(block: block)
        }
        try effaceable.vacate(pair: pair, in: old.sectors)

        do {
            try effaceable.store(stored, binding: binding, inPair: pair)
            let secret = try binding?.create(for: stored, in: hardware) ?? stored
            let sealed = try Envelope.seal(keystore, under: secret.value, in: binding == nil ? .file : .tpm)
            try ifPresent { try directory.remove(draftName) }
            let draft = try directory.open(draftName, .create)
            try confirm(old, stillHolds: stored, binding: binding, inPair: pair)
            try draft.write(sealed, at: 0)
            try draft.sync()
            guard let fetched = try binding.map({ try $0.complete(stored, from: hardware) }) ?? stored,
                case let envelope = try Envelope(draft.read(sealed.count, at: 0)), envelope.isWhole,
                let reread = try envelope.open(with: fetched.value),
                reread == keystore
            else {
                throw VaultError(.failed, "the new keystore did not read back as written", remedy: "check the disk")
            }
            try prove(reread)
        } catch {
            abandon(pair, binding: binding)
            throw explain(error)
        }

        do {
            try directory.rename(draftName, to: Layout.keystore)
        } catch {
            // A rename can report failure and have happened, on NFS for one.
            if let current = try? keystoreFile.readKeystore(), current == old.bytes {
                abandon(pair, binding: binding)
            }
            throw explain(error)
        }
        do {
            try directory.sync()
            if let index = old.binding?.index { try hardware.destroy(index) }
            try effaceable.zero(old.liveSectors)
        } catch let error as VaultError where error.isTPMFailure {
            let cure = storage == nil ? "a write reaches the TPM" : "you repeat it with the TPM in reach"
            throw error.advising("the change was made, but earlier copies of the vault open until \(cure)")
        } catch let error as VaultError {
            throw error.advising("the change was made, but a power cut could still undo it; check the disk")
        }
        try removeIfWiped(binding: binding)
    }

    /// The binding of the next secret, if it is to have one. It throws unless the `old` one is ours to destroy.
    private func successor(of old: TPMBinding?) throws -> TPMBinding? {
        if let old, case let location = old.location(of: directory), let refusal = old.refusal(at: location),
            location == .copy || !isWipe && storage == nil
        {
            throw refusal
        }
        return try storage == .tpm || storage == nil && old != nil
            ? TPMBinding(for: directory, after: old, in: hardware) : nil
    }

    /// Destroys the index that an interrupted roll left. Returns false if its binding must be kept.
    private func release(_ stale: TPMBinding, of state: KeystoreFile.State, endingOtherCopies: Bool) throws -> Bool {
        let (location, live) = (stale.location(of: directory), state.binding?.location(of: directory))
        // The original vault still uses that index, so it is for that vault to destroy.
        guard location != .copy else {
            if live == .home {
                warn("the vault at \(stale.home.quoted) and its copies still open, apart from this one")
            }
            return true
        }
        let hasSecret = state.sectors.secrets.keys.contains { state.sectors.bindings[$0] == stale }
        let isWorthSaying = hasSecret || isWipe || endingOtherCopies
        // If this directory was copied during a roll, the index that looks stale here may be the original's live one.
        guard location == .home || live == .home || endingOtherCopies && live != .copy else {
            if isWorthSaying, live != .copy { warn(stale.survivingCopies(in: state.storage).description) }
            return false
        }
        do {
            try hardware.destroy(stale.index)
            return true
        } catch let error as VaultError where stale.index.storageKey != state.binding?.index.storageKey {
            // A vault must not become read-only for want of a TPM that it does not need.
            if isWorthSaying {
                warn("could not free TPM index \(stale.index), as \(error.problem); each write tries again")
            }
            return false
        }
    }

    /// Whether a wipe is rolling without the lock. A foreign lock on the whole file is no such sign.
    private func isOvertaken() throws -> Bool {
        try effaceable.file.foreignLock(on: LockByte.forcing)?.lowerBound == LockByte.forcing
    }

    /// Checks that no wipe has gone ahead while this process stood still.
    private func confirm(
        _ old: KeystoreFile.State, stillHolds secret: Box<Key<EffaceableSecret>>, binding: TPMBinding?, inPair pair: Int
    )
        throws
    {
        guard try !isOvertaken(), case let sectors = try effaceable.read(), sectors.holds(secret, in: pair),
            sectors.bindings[pair] == binding, sectors.copies(of: pair).count == 2,
            sectors.holds(old.sectors.secrets[old.liveSector], in: old.liveSector),
            try keystoreFile.readKeystore() == old.bytes
        else { throw VaultError.busy("the keystore") }
    }

    private func abandon(_ pair: Int, binding: TPMBinding?) {
        try? directory.remove(draftName)
        // The binding is how a later write finds an index that could not be destroyed now.
        if let binding, (try? hardware.destroy(binding.index)) == nil { return }
        try? effaceable.zero(Effaceable.pair(pair))
    }

    /// A wipe that went ahead shows as some other failure, and is the better thing to report.
    private func explain(_ error: any Error) -> any Error {
        do { _ = try keystoreFile.load() } catch let cause as VaultError where cause.kind == .noVault {
            return cause
        } catch {
        }
        return (error as? VaultError)?.isAbsence == true ? VaultError.busy("the keystore") : error
    }

    /// A keystore that landed after a wipe is dead, since its secret is, but would be left lying.
    private func removeIfWiped(binding: TPMBinding?) throws {
        do {
            _ = try keystoreFile.load()
        } catch let error as VaultError {
            guard let sectors = try? effaceable.read(), sectors.isWhole, sectors.secrets.isEmpty,
                // Zeros alone may be damage, and the keystore must then stay.
                error.kind == .noVault || sectors.hasWipeMark
                    || (try? directory.kind(of: Layout.effaceable) == nil) == true
            else {
                return
            }
            try? directory.remove(Layout.keystore)
            if let binding { _ = try? hardware.destroy(binding.index) }
            throw VaultError.noVault(at: directory.path)
        }
    }
}
