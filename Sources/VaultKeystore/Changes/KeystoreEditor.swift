import VaultBasics
import VaultCrypto
import VaultModel

/// The changes to a keystore that keep its keys. Each is one roll, for which the caller holds the administration lock.
///
/// A `prepare` method gets the keys that a change will need, which may take a prompt, before any lock is held.
package struct KeystoreEditor {
    private let liveKeystore: LiveKeystore
    private let keyring: Keyring

    package init(_ liveKeystore: LiveKeystore, keyring: Keyring) {
        (self.liveKeystore, self.keyring) = (liveKeystore, keyring)
    }

    package func prepareToAdd(_ protection: Protection) throws {
        try requireUnlocked()
        var rehearsal = try liveKeystore.current()
        try enrollDevice(for: protection, in: &rehearsal)
        _ = try keyring.classKey(for: protection, of: rehearsal)
    }

    /// Adds accounts. One that takes the place of another with its name stays the default, if that was.
    package func add(_ accounts: [KeyedAccount]) throws {
        try liveKeystore.roll().replace { keystore in
            for (var record, keys) in accounts {
                record.isDefault = keystore.accounts.contains { $0.name == record.name && $0.isDefault }
                try enrollDevice(for: record.protection, in: &keystore)
                try store(record, keys: keys, in: &keystore)
            }
        }
    }

    package func prepareToSetDefault(_ name: Label) throws {
        var rehearsal = try liveKeystore.current()
        try setDefault(name, in: &rehearsal)
        if try !liveKeystore.current().accounts.contains(where: \.isDefault) { try requireUnlocked() }
    }

    package func setDefault(_ name: Label) throws { try liveKeystore.roll().replace { try setDefault(name, in: &$0) } }

    /// Moves one account on to its next keys.
    package func advance(to next: KeyedAccount) throws {
        try liveKeystore.roll().replace { keystore in
            guard keystore.account(next.record.id)?.generation == next.record.generation - 1 else {
                throw VaultError(
                    .notFound, "account \(next.record.name.quoted) was wiped meanwhile", remedy: .advice(.listAccounts))
            }
            try store(next.record, keys: next.keys, in: &keystore)
        }
    }

    /// Records that every large value of `accounts` has its new key.
    package func finishRotation(of accounts: [AccountID]) throws {
        try liveKeystore.roll().replace { keystore in
            for record in keystore.accounts where accounts.contains(record.id) {
                try update(record, in: &keystore) { $0.pendingGeneration = nil }
            }
        }
    }

    package func add(_ slot: NewSlot) throws {
        try changeRoster(proving: slot) { roster in
            try roster.slots.map(\.slot).checkRoom(for: slot.keys.slot.label)
            roster.slots.append(slot.keys)
        }
    }

    package func set(_ setting: Setting, to value: String) throws {
        try changeRoster { $0.settings[setting.rawValue] = value }
    }

    /// Stores the vault's seed, which `Keyring.membershipKey` needs.
    package func makeMembershipSeed() throws {
        let seed = try keyring.seed(of: liveKeystore.current())
        try changeRoster { $0.membershipSeed = $0.membershipSeed ?? seed }
    }

    /// Throws unless the vault is unlocked or a credential is given.
    ///
    /// A wipe needs no key. Without this, whoever has only the device secret could wipe an account, put one of a weaker
    /// class in its place, and read what the owner writes next.
    private func requireUnlocked() throws { _ = try keyring.classKey(for: .complete, of: liveKeystore.current()) }

    /// Enrolls this machine if an account of class `protection` needs that, which takes a credential.
    private func enrollDevice(for protection: Protection, in keystore: inout Keystore) throws {
        guard protection == .device, try keyring.device.deviceClassKey(of: keystore) == nil else { return }
        try editRoster(of: &keystore) { try $0.enroll(keyring.device) }
    }

    private func setDefault(_ name: Label, in keystore: inout Keystore) throws {
        _ = try keystore.account(named: name)
        for record in keystore.accounts where record.isDefault != (record.name == name) {
            try update(record, in: &keystore) { $0.isDefault.toggle() }
        }
    }

    private func update(_ record: AccountRecord, in keystore: inout Keystore, _ edit: (inout AccountRecord) -> Void)
        throws
    {
        var changed = record
        edit(&changed)
        try store(changed, keys: keyring.keys(of: record, in: keystore), in: &keystore)
    }

    private func store(_ record: AccountRecord, keys: AccountKeys, in keystore: inout Keystore) throws {
        var record = record
        try record.seal(keys, under: keyring.classKey(for: record.protection, of: keystore), in: keystore.id)
        try keystore.store(record)
    }

    private func changeRoster(proving slot: NewSlot? = nil, _ edit: (inout Roster) throws -> Void) throws {
        try liveKeystore.roll().replace { keystore in
            try editRoster(of: &keystore, edit)
        } prove: { keystore in
            try keyring.master(of: keystore)
            if let slot { _ = try MasterKeys.prove(slot.keys.slot, of: keystore, opensWith: slot.privateKey) }
        }
    }

    private func editRoster(of keystore: inout Keystore, _ edit: (inout Roster) throws -> Void) throws {
        let keys = try keyring.master(of: keystore)
        var roster = try keys.roster(of: keystore)
        try edit(&roster)
        try keys.seal(roster, into: &keystore)
    }
}
