import VaultBasics
import VaultCrypto
import VaultModel

/// The one roll in which a rotation replaces the master and class keys, with whatever else changes at that moment.
package struct KeyReplacement {
    package enum Revocation {
        case remove(Label)
        case replace(Slot, with: NewSlot)
    }

    package var revocation: Revocation?
    /// Whether this machine is to open class `device` from now on.
    package var enrollsDevice = false
    /// Where the effaceable secret moves, if it does.
    package var storage: SecretStorage?

    private let liveKeystore: LiveKeystore
    private let keyring: Keyring

    package init(_ liveKeystore: LiveKeystore, keyring: Keyring) {
        (self.liveKeystore, self.keyring) = (liveKeystore, keyring)
    }

    /// Rolls to new keys, and returns the new keystore. The caller holds the administration lock.
    ///
    /// - Parameters:
    ///   - accounts: Those that get new keys of their own. The others keep theirs, under the new class keys.
    ///   - willCommit: Sees the new keystore and its class keys once they are proved, just before the switch.
    package func commit(accounts: [AccountID: KeyedAccount], willCommit: (Keystore, [KeyClass: ClassKey]) -> Void)
        throws -> Keystore
    {
        let keys = try MasterKeys()
        var result: Keystore?
        var warnings: [String] = []
        try liveKeystore.roll(movingTo: storage).replace { keystore in
            let old = keystore
            var roster = try keyring.roster(of: old)
            roster.membershipSeed = try keyring.seed(of: old)
            if let revocation { warnings = try revoke(revocation, in: &roster) }
            if enrollsDevice { try roster.enroll(keyring.device) }
            let records = old.accounts.map { accounts[$0.id]?.record ?? $0 }
            // A machine is trusted with class `device` only while something is in it.
            if !records.contains(where: { $0.protection == .device }) { roster.devices = [] }
            keystore.generation += 1
            keystore.keySet = ID()
            keystore.rotated = liveKeystore.environment.now()
            try keys.seal(roster, into: &keystore)
            for (index, record) in old.accounts.enumerated() {
                var (record, accountKeys) = try accounts[record.id] ?? (record, keyring.keys(of: record, in: old))
                try record.seal(accountKeys, under: keys.classKey(for: record.protection), in: old.id)
                keystore.accounts[index] = record
            }
        } prove: { keystore in
            try prove(keystore, keys: keys)
            result = keystore
            willCommit(keystore, keys.all)
        }
        guard let result else { preconditionFailure("a roll proves the keystore before it commits") }
        let isOwnSlot = newSlot?.keys.slot.label == keyring.opened?.slot.label
        try keyring.adopt(keys, of: result, slot: isOwnSlot ? newSlot : nil)
        warnings.forEach(liveKeystore.environment.warn)
        return result
    }

    private var newSlot: NewSlot? { if case .replace(_, let slot) = revocation { slot } else { nil } }

    /// Takes a credential out of `roster`, and returns what the user should hear once that is committed.
    private func revoke(_ revocation: Revocation, in roster: inout Roster) throws -> [String] {
        switch revocation {
        case .remove(let label):
            roster.slots.remove(at: try roster.slots.map(\.slot).checkRemoval(of: label))
        case .replace(let old, let new):
            guard let index = roster.slots.firstIndex(where: { $0.slot == old }) else {
                throw VaultError(.conflict, "slot \(old.label.quoted) was changed meanwhile", remedy: "try again")
            }
            roster.slots[index] = new.keys
        }
        var warnings: [String] = []
        // The credential's holder may have enrolled a machine of their own. Nothing says which, so all others go.
        var own: PublicKey?
        var unread: VaultError?
        do { own = try keyring.device.privateKey()?.value.publicKey } catch { unread = error as? VaultError }
        let dropped = roster.devices.count { $0 != own }
        roster.devices.removeAll { $0 != own }
        if dropped > 0, let unread {
            warnings.append(
                "class device now needs a credential on every machine, this one too, as \(unread.problem); "
                    + "once that is mended, \(Advice.setProtection("device")) enrols it again")
        } else if dropped > 0 {
            warnings.append(
                "class device now needs a credential on \(dropped.counting("other machine")); "
                    + "\(Advice.setProtection("device")) there undoes that")
        }
        return warnings
    }

    /// Opens the new keystore down to every account's keys, through each slot whose private key is at hand.
    private func prove(_ keystore: Keystore, keys: MasterKeys) throws {
        var reopened = keys
        for (slot, privateKey) in [keyring.opened, newSlot.map { ($0.keys.slot, $0.privateKey) }].compactMap(\.self)
        where keystore.slots.contains(slot) {
            reopened = try MasterKeys.prove(slot, of: keystore, opensWith: privateKey)
        }
        _ = try reopened.roster(of: keystore)
        for record in keystore.accounts {
            _ = try record.open(with: reopened.classKey(for: record.protection), in: keystore.id)
        }
    }
}
