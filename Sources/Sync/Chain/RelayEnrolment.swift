import Membership
import Store
import VaultBasics
import VaultCrypto

/// Makes a relay know this device's current keys and its watch key. Each vouches for itself, through the chain.
struct RelayEnrolment {
    /// The state key that names the keys which were last enrolled, and where.
    static let key = "enrolled"

    let local: LocalDevice

    func update() throws {
        guard local.remote.address.kind == .relay, local.chain.format > 1, local.member != nil,
            local.remote.stage != .founding,
            case let mark = local.current.id.bytes + local.remote.address.description.bytes,
            try local.replica.state(Self.key) != mark
        else { return }
        try enrol(local.current, at: local.remote)
        try local.replica.update { try $0.set(Self.key, to: mark) }
    }

    /// Returns the account's folder at `remote`.
    @discardableResult func enrol(_ accepted: LocalDevice.AcceptedKeys, at remote: Remote) throws -> RemoteFolder {
        let (keys, id) = accepted
        func enrol(_ keyID: ID<Device>, _ secret: Box<Key<Authenticating>>) throws -> RemoteFolder {
            let folder = try remote.open(as: keyID, secret: secret, for: local.replica.locked, with: local.connect)
            try (folder.store as? RelayStore)?.enrol(invitation: id.description, ticket: keys.signer)
            return folder
        }
        let (folder, watch) = try (enrol(id, keys.secret(.syncRelay)), Watch.secret(of: local))
        // Without a watch key, only the check of a locked account fails.
        _ = try unless(.denied) { try enrol(ID(for: watch), watch) }
        return folder
    }
}
