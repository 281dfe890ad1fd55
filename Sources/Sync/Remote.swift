import Membership
import Store
import VaultBasics
import VaultCore
import VaultCrypto

/// Where an account syncs, and as which device.
struct Remote {
    enum Stage: Int {
        /// The chain's first entry is made, but has not been put.
        case founding = 1
        /// The entry by which this device joins may not have been put.
        case joining = 2
        /// It has joined, and is merging its checkpoint.
        case loading = 3
        case syncing = 4
    }

    static let key = "remote"

    var address: StoreAddress
    /// The store's credentials, sealed for this machine, or nothing.
    var credentials = Bytes()
    var device: ID<Device>
    /// Goes into the membership key's derivation, so that wiping the account destroys that key.
    let salt: Bytes
    /// The hash of the chain's first entry.
    var origin = Digest.zero
    /// The invitation or paper key that it joins with. The founder has its own id here.
    var invitation: ID<Device>
    var stage: Stage
    var loadedParts = 0
    /// The format of the chain, which keeps an older vaultctl from misreading this state.
    var format = 1
    /// The moves whose checkpoints it has found in its store.
    var followed: [Head] = []

    var encoded: Bytes {
        BinaryWriter.encode {
            $0.u8(format)
            address.encode(to: &$0)
            $0.counted(credentials)
            $0.raw(device.bytes + salt + origin.bytes + invitation.bytes)
            $0.u8(stage.rawValue)
            $0.u32(loadedParts)
            if format > 1 { $0.list(followed) { $0.head($1) } }
        }
    }
}

extension Remote {
    /// A new device.
    init(_ address: StoreAddress, stage: Stage) {
        let device = ID<Device>()
        self.init(address: address, device: device, salt: Random.bytes(32), invitation: device, stage: stage)
    }

    init?(of replica: Replica) throws {
        guard let bytes = try replica.state(Self.key) else { return nil }
        try self.init(bytes)
    }

    init(_ bytes: Bytes) throws {
        self = try BinaryReader.decode(bytes, of: "the account's remote") { reader in
            let format = try reader.u8()
            guard (1...2).contains(format) else { throw VaultError.newer("the account's remote", format: format) }
            return try Remote(
                address: StoreAddress(from: &reader), credentials: reader.counted(), device: reader.id(),
                salt: reader.raw(32), origin: reader.digest(), invitation: reader.id(), stage: reader.choice(),
                loadedParts: reader.u32(), format: format,
                followed: format == 1 ? [] : reader.list(limit: EntryGraph.countLimit) { try $0.head() })
        }
    }

    /// The moves that this device is not known to have followed. A move dies with the membership of its author.
    func openMoves(in chain: Chain) -> [Link] {
        chain.compactions.filter {
            $0.change.compaction?.kind == .move && chain.member($0.entry.author)?.isIn == true
                && !followed.contains($0.head)
        }
    }

    /// The entry that orders this device to wipe. A store that the account has left may lack its author's revocation.
    func wipeOrder(in chain: Chain) -> Link? {
        chain.member(device).flatMap(chain.wipeOrder).flatMap { order in
            openMoves(in: chain).allSatisfy { $0.reaches(order) || $0.entry.author == order.entry.author } ? order : nil
        }
    }

    /// Opens the account's folder in the store. A relay is asked as `id`, with `secret`.
    func open(as id: ID<Device>, secret: Box<Key<Authenticating>>, for locked: LockedReplica, with connect: Connector)
        throws -> RemoteFolder
    {
        let name = Chain.folder(startingWith: origin)
        let key = RelayKey(account: name, id: id.description, secret: secret)
        return RemoteFolder(store: try connect(address, { try storeCredentials(for: locked) }, { key }), name: name)
    }

    /// Stored credentials win over the `AWS_*` variables, which may be set for other work.
    private func storeCredentials(for locked: LockedReplica) throws -> S3Credentials {
        if !credentials.isEmpty, let kept = try locked.openOnThisDevice(credentials) {
            return try S3Credentials(encoded: kept)
        }
        guard let credentials = try S3Credentials.fromEnvironment() else { throw VaultError.noStoreCredentials }
        return credentials
    }
}

/// Opens the store at an address. The closures supply S3 credentials or a relay key, if it needs them.
package typealias Connector = (StoreAddress, () throws -> S3Credentials, () throws -> RelayKey) throws ->
    any ObjectStore
