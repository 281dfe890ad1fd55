import VaultBasics
import VaultItems
import VaultKeystore
import VaultModel
import VaultSystem

/// Makes accounts whose files are durable, but which no keystore names yet. Until one does, they are leftovers.
package final class AccountBuilder {
    private(set) var accounts: [KeyedAccount] = []
    private let parent: any Directory
    private let id: VaultID
    private let environment: Environment
    /// The vault whose empty accounts may be replaced.
    private let replacing: OpenVault?
    private var carried: [Label: CarriedPolicy] = [:]
    /// How much the trash of each replaced account held when it was taken over.
    private var trashSizes: [Label: Int] = [:]
    /// Whether there is a keystore already, whose other users would otherwise keep an unfinished account for ever.
    private var marksAccounts = false

    init(in parent: any Directory, of vault: VaultID, environment: Environment, replacing: OpenVault? = nil) {
        (self.parent, id, self.environment, self.replacing) = (parent, vault, environment, replacing)
    }

    convenience init(for vault: OpenVault, replacing: Bool) throws {
        self.init(
            in: try vault.directory.openDirectory(Layout.accounts), of: vault.id, environment: vault.environment,
            replacing: replacing ? vault : nil)
        marksAccounts = true
    }

    /// Makes an account's directory and database, and lets `fill` put things in it.
    ///
    /// An account of that name must be empty, and its policy must allow writing. The new one takes over that policy, and its trash.
    package func add(
        _ name: Label, protection: Protection, isDefault: Bool = false, isNewName: Bool = false,
        fill: (AccountLoader) throws -> Void = { _ in }
    ) throws {
        let old = try existing(name)
        try old?.read(for: .write) { _ in }
        try old.map(checkEmpty)
        if old == nil, isNewName { try name.checkVisible() }

        var record = AccountRecord(name: name, protection: protection, created: environment.now())
        record.isDefault = isDefault
        let device = DeviceKeys(environment.deviceSecret, vault: id)
        let keys = try AccountKeys(
            inboxMAC: protection == .unlessOpen ? device.inboxKey(for: record.id, creating: true) : nil)
        let home = try parent.makeDirectory(record.id.description)
        if marksAccounts { try DiscardMark(in: home).set() }
        _ = try home.makeDirectory(Layout.blobs)
        let blobs = try Blobs(in: home)
        try ItemDatabase.create(
            AccountContext((record, keys), in: home, of: id, device: device, environment: environment)
        ) { transaction in
            let loader = AccountLoader(transaction, blobs: blobs)
            try loader.setUp()
            try fill(loader)
            trashSizes[name] = try old?.read(for: .raw) { old in
                try loader.takeTrash(of: old)
                return try TrashReader(old).size()
            }
            carried[name] = try old.map { try CarriedPolicy(copying: $0, to: transaction.settings) }
            if !transaction.effects.adoptedBlobs.isEmpty { try blobs.directory.sync() }
        }
        try parent.sync()
        if let state = carried[name]?.state {
            try PolicyFile(in: parent.openDirectory(record.id.description), of: record.id, inboxMAC: keys.inboxMAC)
                .tighten(to: state)
        }
        accounts.append((record, keys))
    }

    /// Adds the accounts to the keystore of `vault` in one roll. The caller holds the administration lock.
    func commit(to vault: OpenVault) throws {
        let replaced = try lockReplacedAccounts()
        defer { extendLifetime(replaced) }
        for (id, _) in replaced { try DiscardMark(of: id, in: vault.directory).set() }
        try Administration(vault).editor.add(accounts)
        // A write that waited for its lock meanwhile will have cleared the mark.
        for (id, _) in replaced { try? DiscardMark(of: id, in: vault.directory).set() }
        try? Leftovers(vault).remove()
    }

    /// Keeps writers out of the accounts that are replaced, and throws if one was written while the new ones were built.
    private func lockReplacedAccounts() throws -> [(id: AccountID, lock: ByteLock)] {
        guard let sharing = try replacing?.locks.sharingOneDescriptor() else { return [] }
        return try accounts.compactMap { record, _ in
            guard let old = try existing(record.name) else { return nil }
            let lock = try sharing { try old.files.lockForWriting() }
            try checkEmpty(old)
            guard try CarriedPolicy(of: old).agrees(with: carried[record.name] ?? CarriedPolicy()) else {
                throw VaultError.busy("the policy or sign-in of account \(record.name.quoted)")
            }
            guard try old.read(for: .raw, { try TrashReader($0).size() }) == trashSizes[record.name] ?? 0 else {
                throw VaultError.busy("the trash of account \(record.name.quoted)")
            }
            return (old.record.id, lock)
        }
    }

    private func existing(_ name: Label) throws -> OpenAccount? {
        try replacing?.keystore().accounts.first { $0.name == name }.flatMap { try replacing?.account(withID: $0.id) }
    }

    private func checkEmpty(_ account: OpenAccount) throws {
        let name = account.record.name.quoted
        guard try KeptFiles(in: account.files.directory).all().isEmpty else {
            throw VaultError(
                .conflict, "account \(name) keeps damaged files, which restore never touches",
                remedy: "\(Advice.discardDamaged); or \(Advice.restoreBeside(name))")
        }
        try account.files.lockForWriting().hold {
            // This files the inbox, and destroys what has expired.
            try account.write(for: .unrestricted()) { _ in }
            try Self.checkUnused(account)
        }
    }

    /// Throws if the account holds items or has a remote. It writes nothing.
    package static func checkUnused(_ account: OpenAccount) throws {
        let name = account.record.name.quoted
        try account.read(for: .raw) { transaction in
            guard try !ReplicaReader(transaction).isShared() else {
                throw VaultError(
                    .conflict, "account \(name) has a remote, so restore does not replace it",
                    remedy: .advice(.removeRemoteFirst))
            }
            try transaction.scan { _ in
                throw VaultError(
                    .conflict, "account \(name) holds items, which restore never touches",
                    remedy: .advice(.restoreBeside(name)))
            }
        }
    }
}
