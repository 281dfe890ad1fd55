import Basics
import Crypto
import System

/// How far down the hierarchy a rotation replaces keys.
public enum RotationScope: String, CaseIterable, Sendable {
    /// The master and class keys.
    case master
    /// Those, and each account's keys: its database is encrypted anew, and its item keys wrapped anew.
    case keys
    /// Those, and every item key: each value is encrypted anew.
    case all
}

/// Replaces keys, all at once or not at all.
///
/// Each account's database is copied under new keys while its writers wait. One roll of the keystore then switches
/// every key, and any change of slots with them. Before that roll the copies are leftovers; after it, the originals.
/// Large values follow one at a time, each in a transaction of its own, so that they need little spare disk.
struct Rotation {
    private let vault: Vault
    private let scope: RotationScope
    /// A change to the slots, made in the same roll.
    var edit: (inout Roster) throws -> Void = { _ in }
    /// The slot that `edit` puts in place of another.
    var replacement: NewSlot?

    init(_ vault: Vault, scope: RotationScope) {
        self.vault = vault
        self.scope = scope
    }

    func run() throws {
        try vault.authenticate()
        try vault.administer { keystore in
            try switchKeys(of: keystore)
            try ValueRotation(vault: vault).finish()
        }
    }

    /// Rotates for a change of slots, which comes last so that a failure leaves the old credential working.
    func revoke() throws {
        try vault.authenticate()
        try vault.administer { _ in
            // A damaged value must not keep a leaked credential alive. Its rotation stays pending.
            do { try ValueRotation(vault: vault).finish() } catch let error as VaultError where error.kind == .damaged {
            }
            try switchKeys(of: vault.settledKeystore())
        }
    }

    private func switchKeys(of keystore: Keystore) throws {
        var locks: [ByteLock] = []
        var copies: [ID<Account>: (record: AccountRecord, keys: AccountKeys)] = [:]
        for record in keystore.accounts where scope != .master {
            try withAccount(record) { account in
                locks.append(try account.lockForWriting())
                copies[record.id] = try copy(account)
            }
        }
        try Interruption.check()

        let keys = try MasterKeys()
        var rolled = keystore
        try vault.roll().replace { keystore in
            let old = keystore
            var roster = try vault.keyring.master(of: old).roster(of: old)
            try edit(&roster)
            keystore.generation += 1
            keystore.rotated = vault.environment.now()
            try keys.seal(roster, into: &keystore)
            for (index, record) in old.accounts.enumerated() {
                var (record, accountKeys) = try copies[record.id] ?? (record, vault.keys(of: record, in: old))
                record.seal(accountKeys, under: keys[record.protection.keyClass], in: vault.id)
                keystore.accounts[index] = record
            }
        } prove: { keystore in
            try prove(keystore, keys: keys)
            rolled = keystore
        }
        let isOwnSlot = replacement?.member.slot.label == vault.keyring.opened?.slot.label
        try vault.keyring.adopt(keys, of: rolled, slot: isOwnSlot ? replacement : nil)
        locks.removeAll()
        // The old databases have no key any more, and a later write clears away any that stay.
        try? vault.removeLeftovers()
    }

    /// Copies the account's database under new keys, and reads the copy back.
    private func copy(_ account: Account) throws -> (AccountRecord, AccountKeys) {
        var record = account.record
        record.generation += 1
        record.rotated = vault.environment.now()
        let keys = try AccountKeys()
        let progress = vault.environment.progress
        try account.read { old in
            progress?.begin("rotating \(record.name)", total: old.work(withBlobs: false).map { 2 * $0 })
            try keys.createDatabase(for: record, in: account.directory, of: vault.id, schema: vault.environment.schema)
            { new in
                try old.scan(settings: new.set, past: new.insert) { version in
                    try new.insert(rekey(version, from: old.cipher, to: new.cipher))
                    progress?.advance(by: Tables.unitsPerRow)
                }
                if scope == .all { record.pendingGeneration = new.adoptedBlobs.isEmpty ? nil : record.generation }
            }
        }
        try Account(record, keys: keys, in: vault).readUnpublished { tables in
            try tables.scan { _ in progress?.advance(by: Tables.unitsPerRow) }
        }
        return (record, keys)
    }

    private func rekey(_ version: Version, from old: VersionCipher, to new: VersionCipher) throws -> Version {
        var copy = version
        if scope == .all, version.blob == nil {
            let (value, fields) = try old.open(version)
            new.seal(Value(key: try .random(), content: value.content, size: value.size), fields: fields, into: &copy)
        } else {
            new.wrap(try old.unwrapKey(of: version), into: &copy)
        }
        return copy
    }

    /// Opens the new keystore down to every account's keys, through each slot whose private key is at hand.
    private func prove(_ keystore: Keystore, keys: MasterKeys) throws {
        var reopened = keys
        for (slot, privateKey) in [vault.keyring.opened, replacement.map { ($0.member.slot, $0.privateKey) }]
            .compactMap(\.self)
        where keystore.slots.contains(slot) {
            reopened = try keystore.prove(slot, opensWith: privateKey)
        }
        _ = try reopened.roster(of: keystore)
        for record in keystore.accounts {
            _ = try record.open(with: reopened[record.protection.keyClass], in: vault.id)
        }
    }

    private func withAccount(_ record: AccountRecord, _ body: (Account) throws -> Void) throws {
        do {
            try vault.unlessWiped(record, body)
        } catch let error as VaultError {
            guard try vault.keystore().account(record.id) != nil else { return }
            guard error.kind == .damaged else { throw error }
            throw error.about("account \(record.name.quoted)").advising(
                "no key was changed; rescue it with `vaultctl export --skip-damaged`, then wipe and restore that account"
            )
        }
    }
}

extension Vault {
    /// Replaces keys, and finishes any rotation that was cut.
    package func rotate(_ scope: RotationScope = .all) throws { try Rotation(self, scope: scope).run() }
}
