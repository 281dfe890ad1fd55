import VaultBasics
import VaultCrypto
import VaultItems
import VaultKeystore
import VaultModel
import VaultPolicy
import VaultSystem

/// An account as sync sees it: what waits to be sent, a way to merge what arrives, and room for sync's own state.
package final class Replica {
    package let account: OpenAccount

    package init(_ account: OpenAccount) { self.account = account }

    package var environment: Environment { vault.environment }
    package var locked: LockedReplica { LockedReplica(account.record, in: vault) }
    private var vault: OpenVault { account.vault }

    package func lock() throws -> ByteLock { try locked.lock() }

    // `ReplicaReader` documents these. None gives out a value, so no policy applies to them.
    package func root() throws -> Box<Key<SyncRoot>>? { try read(for: .raw) { try $0.root() } }
    package func state(_ key: String) throws -> Bytes? { try read(for: .raw) { try $0.state(key) } }
    package func states(_ prefix: String) throws -> [(key: Bytes, value: Bytes)] {
        try read(for: .raw) { try $0.states(prefix) }
    }
    package func queuedCount() throws -> Int { try read(for: .unrestricted()) { try $0.queuedCount() } }
    package func conflicts() throws -> [Conflict] { try read(for: .unrestricted()) { try $0.conflicts() } }
    package func hasHistory() throws -> Bool { try read(for: .unrestricted()) { try $0.hasHistory() } }
    package func wantsValue(of version: SharedVersion) throws -> Bool {
        try read(for: .raw) { try $0.wantsValue(of: version) }
    }

    package func mayBeMove(_ removal: QueuedVersion, to name: ItemName) throws -> Bool {
        try read(for: .raw) { try $0.mayBeMove(removal, to: name) }
    }

    package func status(of id: ID<Version>, in name: ItemName) throws -> (
        fate: Fate?, isReplaced: Bool, isRemoved: Bool
    ) {
        try read(for: .raw) { try $0.status(of: id, in: name) }
    }

    package func origin(of version: Version) throws -> Bytes? { try read(for: .raw) { try $0.origin(of: version) } }

    package func versions(from isChosen: (Bytes) -> Bool) throws -> [ItemName: [ID<Version>]] {
        try read(for: .raw) { try $0.versions(from: isChosen) }
    }

    package func items(withValueFrom isChosen: (Bytes) -> Bool) throws -> [ItemName] {
        try account.snapshot(for: .unrestricted(logging: Activity(.list))) {
            try ReplicaReader($0.items).items(withValueFrom: isChosen)
        }
    }

    package func itemsToRecover() throws -> Set<ItemName> { try read(for: .raw) { try $0.itemsToRecover() } }

    package func itemsWithLosses() throws -> [ItemName] { try read(for: .raw) { try $0.itemsWithLosses() } }

    package func recoverable(_ versions: [SharedVersion], of name: ItemName) throws -> Set<ID<Version>> {
        try read(for: .raw) { try $0.recoverable(versions, of: name) }
    }

    package func currentVersions() throws -> [(name: ItemName, id: ID<Version>)] {
        try read(for: .unrestricted()) { try $0.currentVersions() }
    }

    package func sharedItems() throws -> [(name: ItemName, exists: Bool)] {
        try account.snapshot(for: .unrestricted(logging: Activity(.list))) { try ReplicaReader($0.items).sharedItems() }
    }

    /// Throws unless policy allows `capability` now.
    package func check(_ capability: Capability) throws { try account.read(for: Purpose(needing: capability)) { _ in } }

    /// The versions to send next, with their values.
    package func front(skipping skipped: Set<QueuedVersion>, until isFull: (Outgoing) -> Bool) throws
        -> [(queued: QueuedVersion, outgoing: Outgoing?)]
    {
        try read(for: .sync) { try $0.front(skipping: skipped, until: isFull) }
    }

    /// A version that has been sent before, with its value if this device still has that.
    package func value(of id: ID<Version>, in name: ItemName) throws -> Outgoing? {
        try read(for: .sync) { try $0.value(of: id, in: name) }
    }

    /// Runs `body` on one moment of the account, if policy allows it to be sent.
    package func readToSend<Result>(_ body: (ReplicaReader) throws -> Result) throws -> Result {
        try read(for: .sync, body)
    }

    /// Visits every shared version for a checkpoint. An invitation's hands out every value, as a backup does.
    package func forEachVersion(for purpose: Purpose, _ each: (Outgoing) throws -> Void) throws -> Bool {
        try account.snapshot(for: purpose) { try ReplicaReader.forEachVersion(in: $0, each) }
    }

    /// Runs `body` as one durable transaction, if policy allows `capability`. It may be started more than once.
    @discardableResult package func update<Result>(
        needing capability: Capability? = nil, _ body: (ReplicaUpdate) throws -> Result
    ) throws -> Result {
        let write = account.beginWrite(for: Purpose(needing: capability))
        return try write.commit { try body(ReplicaUpdate($0, adopt: write.adopt)) }
    }

    /// The file in which the blob of a version gathers. It outlasts an interruption, and `merge` takes it once it is synced.
    package func download(for id: ID<Version>) throws -> any File {
        let directory = try Blobs(in: account.files.directory).directory
        let name = Layout.download(for: id)
        return try ifPresent { try directory.open(name, .write) } ?? directory.open(name, .create)
    }

    package func discardDownloads() throws {
        let directory = try Blobs(in: account.files.directory).directory
        for name in try directory.entries() where Layout.isDownload(name) { try directory.remove(name) }
    }

    /// Destroys the account, on another device's order.
    package func wipe() throws -> WipeReceipt {
        // The order is for this account, and not for another that may have taken its name.
        try account.reopenIfRotated()
        return try locked.wipe()
    }

    /// Takes a credential, if none was given yet.
    package func authenticate() throws { try vault.authenticate() }

    /// The key that signs changes of membership, which takes a credential.
    package func membershipKey(salt: Bytes) throws -> Signer {
        while true {
            if let signer = try vault.keyring.membershipKey(of: vault.keystore(), salt: salt) {
                // A power cut must not take back the seed after something has been signed with it.
                _ = try vault.liveKeystore.durable()
                return signer
            }
            try Administration(vault).edit { try $0.makeMembershipSeed() }
        }
    }

    private func read<Result>(for purpose: Purpose, _ body: (ReplicaReader) throws -> Result) throws -> Result {
        try account.read(for: purpose) { try body(ReplicaReader($0)) }
    }
}
