import Membership
import Store
import SyncFormats
import VaultBasics
import VaultCore
import VaultCrypto

/// How a store is to be reached, as `remote add`, `move` or `recover` is told.
package struct RemoteSettings {
    package var address: StoreAddress
    package var deviceName: String
    /// Whether to store the bucket's credentials from the environment, or to drop them. Nil leaves them.
    package var keepsCredentials: Bool?
    /// A relay operator's token.
    package var token: Box<Secret>?
    /// The format that a new remote starts in. Nil is the newest.
    package var format: Int?

    package init(_ address: StoreAddress, deviceName: String) {
        (self.address, self.deviceName) = (address, deviceName)
    }

    /// `remote`, with this address and these credentials.
    func applied(to remote: Remote, of replica: Replica) throws -> Remote {
        var remote = remote
        remote.address = address
        if keepsCredentials == false { remote.credentials = [] }
        guard keepsCredentials == true else { return remote }
        guard let credentials = try S3Credentials.fromEnvironment() else { throw VaultError.noStoreCredentials }
        remote.credentials = try replica.locked.sealForThisDevice(credentials.encoded)
        return remote
    }
}

/// Gives an account a remote, or changes how it is reached. Nothing is stored unless the store has answered.
struct RemoteSetup {
    let settings: RemoteSettings
    let replica: Replica
    let connect: Connector

    func run() throws {
        let old = try LocalDevice(of: replica, connect: connect)
        let local = try old ?? founder()
        let isMoved = old.map { !$0.remote.address.isSamePlace(as: settings.address) } ?? false
        if old != nil, settings.format.map({ $0 != local.chain.format }) == true {
            throw VaultError(
                .conflict, "the remote has format \(local.chain.format)",
                remedy: "leave --format out; only `vaultctl remote upgrade` changes it")
        }
        let remote = try settings.applied(to: local.remote, of: replica)
        if isMoved, local.remote.stage != .founding, local.chain.format > 1, local.member != nil {
            return try Relocation(local: local).follow(to: remote)
        }
        local.remote = remote

        if let token = settings.token, old == nil || local.remote.stage == .founding || local.chain.format == 1 {
            try (local.folder().store as? RelayStore)?.enrol(token: token.value)
        }
        if isMoved && local.remote.stage != .founding {
            guard try local.folder().get(local.chain.head, in: ChainReader.series) != nil else {
                throw VaultError.notAtNewAddress(replica)
            }
        } else if old == nil || isMoved, settings.address.kind != .relay {
            // A relay answers only those that it has enrolled, which for a joiner comes later.
            _ = try local.folder().page(of: ChainReader.series, from: .none)
        }
        if old == nil { try local.install() } else { try local.storeRemote() }
    }

    /// The first device of a new chain. Its entry is put at the first sync, as the user may join another chain instead.
    private func founder() throws -> LocalDevice {
        let local = try LocalDevice(
            Remote(settings.address, stage: .founding), sponsor: nil, of: replica, connect: connect)
        let (format, keys) = (settings.format ?? 2, local.current.keys)
        if format > 1 { try local.editKeyring { $0.secret = try Box(.random()) } }
        let entry = Entry(
            format: format, parents: [], time: local.now, author: local.id, change: .found(try local.publicKeys(keys)))
        let signer = try replica.membershipKey(salt: keys.salt)
        local.chain = try Chain().adding(
            local.epochs.seal(entry, label: settings.deviceName.bytes, by: signer, in: Chain()))
        local.remote.origin = local.chain.head.digest
        return local
    }
}

extension StoreAddress {
    /// Whether both name the same store, ignoring authorities and pins.
    package func isSamePlace(as other: Self) -> Bool { (description, endpoint) == (other.description, other.endpoint) }
}
