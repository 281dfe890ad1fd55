import VaultBasics
import VaultCrypto
import VaultInbox
import VaultItems
import VaultKeystore
import VaultModel

/// Takes writes for an `unless-open` account while it is locked. It holds no key that could read one.
package struct InboxWriter {
    private let vault: OpenVault
    private let record: AccountRecord
    private let mac: Box<Key<Authenticating>>
    private let policy: PolicyFile

    /// Returns nil unless the account is locked, is of class `unless-open`, and was given that class on this machine.
    package init?(_ name: Label?, in vault: OpenVault) throws {
        let keystore = try vault.liveKeystore.recent()
        record = try keystore.account(named: name ?? keystore.defaultAccount)
        // A job that writes every minute must not keep the vault unlocked for ever.
        guard record.protection == .unlessOpen,
            try !vault.keyring.canOpen(.complete, of: keystore, resetsIdleTimer: false),
            let mac = try vault.keyring.device.inboxKey(for: record.id),
            record.inboxKey(checkedWith: mac, in: vault.id) != nil
        else { return nil }
        self.vault = vault
        self.mac = mac
        policy = try PolicyFile(in: vault.home(of: record), of: record.id, inboxMAC: mac)
        // A denial should come before the caller produces a value.
        if try policy.deniesPut(in: vault.environment) {
            try vault.locks.lockForWriting(record).hold { try policy.admitPut(to: record.name, in: vault.environment) }
        }
    }

    /// Queues all of `source` as a new version of `name`, durably, and returns its size.
    @discardableResult package func put(
        _ name: ItemName, from source: any ByteSource, options: PutOptions = PutOptions()
    ) throws -> Int {
        guard options.condition == .none else { throw Self.needsUnlock("a condition cannot be checked") }
        guard !name.description.hasInvisible else {
            throw Self.needsUnlock("\(name.quoted) holds an invisible character, which only an existing name may")
        }
        let home = try vault.home(of: record)
        if try home.kind(of: Layout.discardMark) != nil { try Leftovers(vault).keepForGood(record.id) }
        let work = BlobWork(in: home, of: record.id, locks: vault.locks)
        let value = try work.stage(source)
        try work.sync()
        guard value.size > 0 || options.allowsEmptying else {
            throw VaultError(
                .locked, "the vault is locked, and the input was empty, and might replace a value",
                remedy: .advice(.allowEmptyOrUnlock), cause: .emptyInput)
        }
        guard let deviceKey = try vault.keyring.device.wrappingKey() else {
            throw Self.needsUnlock("the device secret is gone")
        }
        let entry = try NewInboxEntry(name, value, options: options, at: vault.environment.now(), deviceKey: deviceKey)

        // A rotation holds this lock from draining the inbox until it drops the key that opens it.
        try vault.locks.lockForWriting(record).hold {
            guard let current = try vault.liveKeystore.durable().account(record.id) else {
                throw VaultError.wiped(record)
            }
            guard let recipient = current.inboxKey(checkedWith: mac, in: vault.id) else {
                throw Self.needsUnlock("the account's class was changed meanwhile")
            }
            try policy.admitPut(to: record.name, in: vault.environment)
            try work.prepareToName(value.blob.map { [$0] } ?? [])
            try Inbox.add(id: value.blob ?? ID(), in: home) {
                try entry.sealed(as: $0, account: current.id, generation: current.generation, to: recipient, mac: mac)
            }
        }
        work.finish(removing: [])
        return value.size
    }

    private static func needsUnlock(_ reason: String) -> VaultError {
        VaultError(.locked, "the vault is locked, and \(reason)", remedy: .advice(.unlock))
    }
}
