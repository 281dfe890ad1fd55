import VaultBasics
import VaultCrypto
import VaultKeystore
import VaultModel
import VaultSystem

/// What sync can do for an account without opening it: use what the device secret seals, and wipe it.
package struct LockedReplica {
    private static let watchSizeLimit = 256 << 20

    package let record: AccountRecord
    private let vault: OpenVault

    package init(_ record: AccountRecord, in vault: OpenVault) { (self.record, self.vault) = (record, vault) }

    package var environment: Environment { vault.environment }

    /// Keeps others from syncing this account for as long as the result lives. It holds up no reader or writer.
    package func lock() throws -> ByteLock {
        try vault.locks.lock(
            LockByte.OfAccount(record.id).sync, .exclusive, on: "the remote of account \(record.name.quoted)")
    }

    /// Seals a store's credentials so that they open on this machine only.
    package func sealForThisDevice(_ secret: Bytes) throws -> Bytes { try seal(secret, as: .storeCredentials) }

    /// Returns nil on another machine.
    package func openOnThisDevice(_ sealed: Bytes) throws -> Bytes? { try open(sealed, as: .storeCredentials) }

    package var hasWatch: Bool { (try? vault.home(of: record).kind(of: Layout.watch)) == .file }

    /// The contents of the watch file, or nil if there is none that opens on this machine.
    package func watch() throws -> Bytes? {
        guard hasWatch, let file = try ifPresent({ try vault.home(of: record).open(Layout.watch, .read) }) else {
            return nil
        }
        return try open(file.read(min(file.size(), Self.watchSizeLimit), at: 0), as: .watch)
    }

    /// Replaces the watch file in one step, or for nil removes it.
    package func setWatch(_ contents: Bytes?) throws {
        let home = try vault.home(of: record)
        try ifPresent { try home.remove(Layout.watchDraft) }
        if let sealed = try contents.map({ try seal($0, as: .watch) }) {
            let file = try home.open(Layout.watchDraft, .create)
            try file.write(sealed, at: 0)
            try file.sync()
            try home.rename(Layout.watchDraft, to: Layout.watch)
        } else {
            guard hasWatch else { return }
            try home.remove(Layout.watch)
        }
        try home.sync()
    }

    /// Destroys the account, on another device's order.
    package func wipe() throws -> WipeReceipt {
        // The order is for this account, and not for another that may have taken its name.
        guard try vault.keystore().account(named: record.name).id == record.id else {
            throw VaultError(.notFound, "account \(record.name.quoted) is gone already", remedy: .advice(.listAccounts))
        }
        return try Wipe(vault.directory, environment: environment).account(record.name)
    }

    private func seal(_ secret: Bytes, as kind: DataKind) throws -> Bytes {
        guard let key = try vault.keyring.device.storeKey(creating: true) else {
            throw VaultError(.failed, "there is no device secret to seal credentials under", remedy: "try again")
        }
        return key.value.seal(secret, context: context(kind))
    }

    private func open(_ sealed: Bytes, as kind: DataKind) throws -> Bytes? {
        try vault.keyring.device.storeKey()?.value.open(sealed, context: context(kind))
    }

    private func context(_ kind: DataKind) -> Bytes { associatedData(kind) { $0.raw(record.id.bytes) } }
}
