import Membership
import Store
import SyncFormats
import VaultBasics
import VaultCore
import VaultCrypto
import VaultItems
import VaultPolicy

/// This device's sync state for one account: its keys, the chain and segments it has accepted, and its connection.
final class LocalDevice {
    /// Keys, and the id under which a relay knows them.
    typealias AcceptedKeys = (keys: SyncKeys, id: ID<Device>)

    private static let chainPrefix = "chain/"
    private static let cursorPrefix = "cursor/"

    let replica: Replica
    let connect: Connector
    private(set) var keyring: SyncKeyring
    private(set) var epochs: EpochKeys
    var remote: Remote { didSet { if remote.address != oldValue.address { connection = nil } } }
    var chain = Chain()
    /// A receiver moves these ahead of the stored ones while it gathers segments for one transaction.
    var cursors: [ID<Feed>: Cursor] = [:]
    var report = SyncReport()
    var announce: (String) -> Void = { _ in }
    /// The tips of the chain that the watch file is known to hold.
    var watchedTips: [Head] = []
    private var connection: (keyID: ID<Device>, folder: RemoteFolder)?

    var id: ID<Device> { remote.device }
    var now: Timestamp { replica.environment.now() }
    var member: Member? { chain.member(id) }
    /// The feed that it writes to. A reader has none.
    var feed: Feed? { member?.openFeed }

    /// A new device, which `install` stores.
    init(_ remote: Remote, keyring: SyncKeyring, of replica: Replica, connect: @escaping Connector) throws {
        (self.replica, self.remote, self.keyring, self.connect) = (replica, remote, keyring, connect)
        epochs = try keyring.epochKeys()
    }

    /// A new device with new keys. Its id follows from them and its `sponsor`, if it has one.
    convenience init(_ remote: Remote, sponsor: Bytes?, of replica: Replica, connect: @escaping Connector) throws {
        let keys = try SyncKeys(Box(.random()), salt: remote.salt)
        try self.init(remote, keyring: SyncKeyring(keys), of: replica, connect: connect)
        if let sponsor { self.remote.device = try publicKeys(keys).id(under: sponsor) }
    }

    /// Returns nil if the account has no remote.
    convenience init?(of replica: Replica, connect: @escaping Connector) throws {
        guard let remote = try Remote(of: replica), let root = try replica.root() else { return nil }
        let keyring = try SyncKeyring(SyncKeys(root, salt: remote.salt), encoded: replica.state(SyncKeyring.key))
        try self.init(remote, keyring: keyring, of: replica, connect: connect)
        var graph = EntryGraph()
        for (_, entry) in try replica.states(Self.chainPrefix) { try graph.add(entry) }
        chain = Chain(graph, pin: keyring.pin)
        for (_, value) in try replica.states(Self.cursorPrefix) {
            try BinaryReader.decode(value, of: "the account's remote") { reader in
                let feed: ID<Feed> = try reader.id()
                cursors[feed] = try Cursor(head: reader.head(), time: reader.time(), wasListed: reader.flag())
            }
        }
    }

    /// Its keys that the chain has taken, oldest first.
    var acceptedKeys: [AcceptedKeys] {
        [(keyring.generations[0], id)]
            + keyring.generations.dropFirst().compactMap { keys in
                let link = chain.links.first {
                    $0.change.device?.id == id && $0.change.device?.signingKey == keys.signer.publicKey
                        && chain.counts($0)
                }
                return link?.keyID.map { (keys, $0) }
            }
    }

    var current: AcceptedKeys { acceptedKeys.last ?? (keyring.generations[0], id) }

    /// The public half of `keys`, which takes a credential.
    func publicKeys(_ keys: SyncKeys) throws -> Device {
        keys.device(id, membership: try replica.membershipKey(salt: keys.salt))
    }

    /// Changes the keyring in memory. `install` and `storeKeyring` store it.
    func editKeyring(_ edit: (inout SyncKeyring) throws -> Void) throws {
        try edit(&keyring)
        (epochs, chain) = (try keyring.epochKeys(), Chain(chain.graph, pin: keyring.pin))
    }

    func storeKeyring(in update: ReplicaUpdate) throws {
        if chain.format > 1 { try update.set(SyncKeyring.key, to: keyring.encoded()) }
    }

    func folder() throws -> RemoteFolder {
        let (keys, keyID) = current
        if let connection, connection.keyID == keyID { return connection.folder }
        let folder = try remote.open(as: keyID, secret: keys.secret(.syncRelay), for: replica.locked, with: connect)
        connection = (keyID, folder)
        return folder
    }

    /// The key of an epoch that the chain has.
    func key(of epoch: Link) throws -> EpochKey {
        if let key = try epochs.key(of: epoch, in: chain) { return key }
        let problem = "the key of epoch \(epoch.head.number) was not sealed to this device"
        guard chain.format > 1 else {
            throw VaultError(
                .damaged, problem,
                remedy: "revoke the device that last changed the membership; `vaultctl device list` shows it")
        }
        throw VaultError(.busy, problem, remedy: "sync again once another device that may write has synced")
    }

    func cursor(of feed: ID<Feed>) -> Cursor { cursors[feed] ?? Cursor() }

    /// Stores new cursors, in one transaction with `body`.
    @discardableResult func advance<Result>(
        _ moved: [ID<Feed>: Cursor], needing capability: Capability? = nil, _ body: (ReplicaUpdate) throws -> Result
    ) throws -> Result {
        let result = try replica.update(needing: capability) { update in
            for (feed, cursor) in moved {
                let value = BinaryWriter.encode {
                    $0.raw(feed.bytes)
                    cursor.encode(to: &$0)
                    $0.flag(cursor.wasListed)
                }
                try update.set(Self.cursorPrefix + feed.description, to: value)
            }
            return try body(update)
        }
        cursors.merge(moved) { $1 }
        return result
    }

    /// Stores this device in the account, in place of any other, and queues all that the account holds.
    func install() throws {
        let recordItems = try remote.stage == .joining ? JoinLosses(replica: replica).recorder() : nil
        try replica.locked.setWatch(nil)
        remote.format = chain.format
        try replica.update { update in
            try update.share(as: keyring.generations[0].root)
            try recordItems?(update)
            try storeKeyring(in: update)
            try store(chain, from: 0, in: update)
        }
    }

    /// Stores and takes over a chain that continues this device's own.
    func adopt(_ longer: Chain) throws {
        remote.format = longer.format
        try replica.update { try store(longer, from: longer.format == chain.format ? chain.links.count : 0, in: $0) }
        chain = longer
    }

    func enter(_ stage: Remote.Stage) throws {
        remote.stage = stage
        try replica.update { try $0.set(Remote.key, to: remote.encoded) }
    }

    /// Stores a new address or new credentials.
    func storeRemote() throws {
        try replica.update { update in
            try update.set(Remote.key, to: remote.encoded)
            // The relay there may have lost this device's keys.
            try update.set(RelayEnrolment.key, to: nil)
            update.noteManagement()
        }
        (connection, watchedTips) = (nil, [])
        Watch.refresh(for: self)
    }

    /// Reads the chain, and throws unless it has format 2 and this device is an admin.
    func requireAdmin() throws {
        try ChainUpdater(local: self).pull()
        guard chain.format > 1 else { throw VaultError.needsUpgrade }
        try EntryWriter.require(.admin, of: self)
    }

    func name(of member: Member) -> String? {
        epochs.label(of: member.admission, in: chain).flatMap { String(utf8: $0) }
    }

    /// A device as messages name it.
    func describe(_ device: ID<Device>) -> String {
        guard let member = chain.member(device) else { return "the paper key" }
        return "device \(device.short)\(name(of: member).map { " (\($0.quoted))" } ?? "")"
    }

    private func store(_ chain: Chain, from start: Int, in update: ReplicaUpdate) throws {
        // In the order of these keys, each entry comes after its parents.
        for link in chain.links[start...] {
            try update.set(
                Self.chainPrefix + (chain.format == 1 ? link.head.stem : link.head.description), to: link.bytes)
        }
        try update.set(Remote.key, to: remote.encoded)
        let isReader = chain.member(id).map { $0.isIn && $0.role == .reader } == true
        try update.set(ReplicaReader.readerKey, to: isReader ? [] : nil)
    }
}

extension VaultError {
    static let unfinishedJoin = Self(
        .conflict, "this device has not finished joining",
        remedy: "run `vaultctl device join` again, or give up with `vaultctl remote remove`")

    static let noStoreCredentials = Self(
        .denied, "there are no credentials for the bucket",
        remedy: S3Credentials.howToSupply + "; `remote add URL --keep-credentials` stores them")

    static let copied = Self(
        .conflict, "a copy of this vault has synced as this device, or this is an older copy",
        remedy:
            "run `vaultctl remote remove` here and join with a new invitation; revoke the device if the copy is not yours",
        reason: "copied")

    static let needsUpgrade = Self(
        .unsupported, "that needs format 2, and the remote has format 1",
        remedy: "bring vaultctl up to date on every device, and then run `vaultctl remote upgrade`")
}
