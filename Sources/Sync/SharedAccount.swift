import Membership
import Store
import VaultBasics
import VaultCore
import VaultCrypto
import VaultItems
import VaultModel

/// An account's remote, as `remote show` gives it.
package struct RemoteSummary {
    package let address: StoreAddress
    package let keepsCredentials: Bool
    /// The account's folder in the store.
    package let folder: String
    package let device: ID<Device>
    package let format: Int
    /// Nil until this device has joined.
    package let role: Role?
    package let hasRecoveryKey: Bool
    package let epoch: Int
    package let queued: Int
    package let conflicts: [Conflict]
}

/// Everything that can be done to sync one account. Each call holds the account's sync lock, and no other.
package struct SharedAccount {
    package static let invitationLimit = Invitation.lifetimeLimit
    package static let nameLimit = 64

    let replica: Replica
    let connect: Connector
    /// Called with a message for each device that has joined or been revoked since the last sync.
    package var announce: (String) -> Void = { _ in }

    package init(_ account: OpenAccount, connect: @escaping Connector = { try $0.open(s3: $1, relay: $2) }) {
        (replica, self.connect) = (Replica(account), connect)
    }

    package func address() throws -> StoreAddress? { try Remote(of: replica)?.address }

    /// Describes the remote, without using the network.
    package func summary() throws -> RemoteSummary {
        let local = try loadDevice()
        return try RemoteSummary(
            address: local.remote.address, keepsCredentials: !local.remote.credentials.isEmpty,
            folder: Chain.folder(startingWith: local.remote.origin), device: local.id, format: local.chain.format,
            role: local.member?.role, hasRecoveryKey: local.chain.recovery != nil, epoch: local.chain.head.number,
            queued: Outbox.unsentCount(in: replica), conflicts: replica.conflicts())
    }

    /// Whether the account has no paper key, and this device could make one. It does not use the network.
    package func needsPaperKey() throws -> Bool {
        let local = try loadDevice()
        return local.chain.format > 1 && local.member?.isIn == true && local.member?.role == .admin
            && !local.chain.hasClaimedPaperKey
    }

    /// Gives the account a remote, or changes how the one that it has is reached. That takes a credential.
    package func setRemote(_ settings: RemoteSettings) throws {
        try Self.check(name: settings.deviceName)
        try replica.authenticate()
        try replica.lock().hold { try RemoteSetup(settings: settings, replica: replica, connect: connect).run() }
    }

    /// Forgets the remote and this device's keys, which takes a credential. Returns the count of unsent changes.
    @discardableResult package func removeRemote() throws -> Int {
        try managing { _ in
            let unsent = try Outbox.unsentCount(in: replica)
            if let name = try Disputes.names(in: replica).first {
                replica.environment.warn(
                    "a revoked device's changes, as to \(name.quoted), now pass for this device's own")
            }
            // A device that has left obeys no wipe order.
            try replica.locked.setWatch(nil)
            try replica.update { try $0.unshare() }
            try replica.discardDownloads()
            return unsent
        }
    }

    /// Syncs. With `vouching`, it first queues the disputed items.
    package func sync(vouching: Bool = false) throws -> SyncReport {
        try replica.lock().hold {
            let local = try loadDevice()
            if vouching { try Disputes(local: local).vouch() }
            try SyncRun(local: local).run()
            return local.report
        }
    }

    /// Fetches what `repair` found lost, if the account is shared, and returns the numbers of the versions that are back.
    package func refetch() throws -> [ItemName: [Int]] {
        guard try !replica.itemsToRecover().isEmpty else { return [:] }
        do { return try replica.lock().hold { try Refetch(local: loadDevice()).run() } } catch let failure
            as PartialFailure
        { throw failure.error }
    }

    var sharedAlready: VaultError {
        VaultError(
            .conflict, "account \(replica.account.record.name.quoted) is shared already",
            remedy: "use another account with --account NAME, or run `vaultctl remote remove` first")
    }

    /// Throws if joining would tell the other devices of any item.
    func checkUnused() throws {
        guard try replica.hasHistory() else { return }
        throw VaultError(
            .conflict,
            "account \(replica.account.record.name.quoted) holds or once held items, which every other device would get",
            remedy: "add --merge to share them; or run `vaultctl account add NAME`, and join with --account NAME")
    }

    /// Takes a credential and the lock, and runs `body` for this device.
    func managing<Result>(_ body: (LocalDevice) throws -> Result) throws -> Result {
        try replica.authenticate()
        return try replica.lock().hold {
            do { return try body(loadDevice()) } catch let failure as PartialFailure { throw failure.error }
        }
    }

    func loadDevice() throws -> LocalDevice {
        guard let local = try LocalDevice(of: replica, connect: connect) else {
            throw VaultError(
                .notFound, "account \(replica.account.record.name.quoted) has no remote",
                remedy:
                    "name a shared account with --account, or share this one with `vaultctl remote add URL` or `vaultctl device join`"
            )
        }
        local.announce = announce
        return local
    }

    static func check(name: String) throws {
        guard (1...nameLimit).contains(name.utf8.count), !name.unicodeScalars.contains(where: \.steersTerminal) else {
            throw VaultError(
                .usage, "\(name.quoted) cannot be a device's name", remedy: "use up to \(nameLimit) bytes of text")
        }
    }
}
