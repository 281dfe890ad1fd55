import VaultBasics
import VaultCrypto
import VaultModel
import VaultSystem

/// Makes a new vault's keystore. The vault exists from one rename on, or not at all.
package enum FirstKeystore {
    /// Throws unless a vault can be made in `directory`.
    package static func checkVacant(_ directory: any Directory, environment: any KeystoreEnvironment) throws {
        let names = try directory.entries().filter { $0 != "lost+found" }
        // What an interrupted `init` left is ours to clear away.
        let isUnfinished = names.contains(Layout.firstKeystore) && !names.contains(Layout.keystore)
        if names.allSatisfy({ isUnfinished && (Layout.topFiles.contains($0) || $0 == Layout.accounts) }) { return }
        let path = directory.path.quoted
        do {
            _ = try KeystoreFile(directory: directory, environment: environment).load()
        } catch let error as VaultError where error.kind == .noVault {
            if error.cause == .wiped {
                throw VaultError(.conflict, error.problem, remedy: error.remedy)
            }
            throw VaultError(.conflict, "\(path) holds other files", remedy: .advice(.chooseEmptyDirectory))
        } catch is VaultError {}
        throw VaultError(.conflict, "there is a vault at \(path) already", remedy: .advice(.chooseOtherDirectory))
    }

    /// Writes a keystore for the accounts that `populate` builds in the directory that it is given.
    ///
    /// `open` then opens the vault, whose keyring is given the new keys so that it need not ask for a credential.
    package static func create<Opened>(
        in directory: any Directory, slots: [NewSlot], environment: any KeystoreEnvironment,
        populate: (any Directory, VaultID) throws -> [KeyedAccount], open: () throws -> (Opened, LiveKeystore, Keyring)
    ) throws -> Opened {
        try checkVacant(directory, environment: environment)
        let (draft, lock) = try claim(directory, environment: environment)
        defer { extendLifetime(lock) }
        var keystore = Keystore(created: environment.now())
        let keys = try MasterKeys()
        do {
            try clearUnfinished(directory, keepingDraft: true)
            try directory.sync()
            let effaceable = Effaceable(file: try directory.open(Layout.effaceable, .create))
            for var account in try populate(directory.makeDirectory(Layout.accounts), keystore.id) {
                try account.record.seal(
                    account.keys, under: keys.classKey(for: account.record.protection), in: keystore.id)
                try keystore.store(account.record)
            }
            var roster = Roster(slots: slots.map(\.keys))
            if keystore.accounts.contains(where: { $0.protection == .device }) {
                try roster.enroll(DeviceKeys(environment.deviceSecret, vault: keystore.id))
            }
            try keys.seal(roster, into: &keystore)
            let secret = Box(try Key<EffaceableSecret>.random())
            try effaceable.file.write(Bytes(zeros: Effaceable.size), at: 0)
            try effaceable.store(secret, inPair: 0)
            // This second secret looks like an interrupted roll. So if the process dies just after the rename, the
            // next writer syncs the directory before it acknowledges anything.
            try effaceable.store(Box(.random()), inPair: Effaceable.sparePair(live: 0, format: Envelope.format))
            try draft.truncate(to: 0)
            try draft.write(Envelope.seal(keystore, under: secret.value), at: 0)
            try draft.sync()
            try directory.sync()
            try Interruption.check()
            try directory.rename(Layout.firstKeystore, to: Layout.keystore)
        } catch {
            if (try? directory.kind(of: Layout.keystore) == nil) == true {
                try? clearUnfinished(directory, keepingDraft: false)
            }
            throw error
        }
        let (opened, liveKeystore, keyring) = try open()
        try keyring.adopt(keys, of: liveKeystore.durable(), slot: slots.first)
        return opened
    }

    /// Makes or takes over the first keystore's draft, whose lock keeps a second `init` out.
    private static func claim(_ directory: any Directory, environment: any KeystoreEnvironment) throws -> (
        any File, ByteLock
    ) {
        let draft: any File
        do {
            draft = try directory.open(Layout.firstKeystore, .create)
        } catch let error as VaultError where error.isCollision {
            guard let existing = try ifPresent({ try directory.open(Layout.firstKeystore, .write) }) else {
                throw VaultError.busy("this directory")
            }
            draft = existing
        }
        guard let lock = try ByteLock(draft, byte: 0, .exclusive) else { throw VaultError.busy("this directory") }
        if try directory.kind(of: Layout.keystore) != nil {
            try ifPresent { try directory.remove(Layout.firstKeystore) }
            try checkVacant(directory, environment: environment)
        }
        // The file that was locked must still be the one with that name, and not one that a failed `init` removed.
        guard try ifPresent({ try directory.open(Layout.firstKeystore, .read) })?.foreignLock(on: 0) != nil else {
            throw VaultError.busy("this directory")
        }
        return (draft, lock)
    }

    private static func clearUnfinished(_ directory: any Directory, keepingDraft: Bool) throws {
        try ifPresent { try Effaceable(file: directory.open(Layout.effaceable, .write)).wipe() }
        var eraser = Eraser()
        eraser.eraseVault(in: directory, last: Layout.firstKeystore, keepingLast: keepingDraft)
    }
}
