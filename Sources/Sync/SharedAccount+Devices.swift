import HTTP
import Membership
import Store
import SyncFormats
import VaultBasics
import VaultCore
import VaultItems
import VaultModel

/// Who is in a shared account.
extension SharedAccount {
    /// Makes an invitation, which takes a credential.
    package func invite(as role: Role = .admin, for lifetime: Period) throws -> (
        code: InvitationCode, expires: Timestamp
    ) {
        try managing { try Inviter(local: $0).invite(as: role, for: lifetime) }
    }

    /// Joins and syncs, which takes a credential. What the account holds is shared too, but only with `merging`.
    package func join(
        with code: InvitationCode, as name: String, merging: Bool, trusting: (inout Trust) throws -> Void = { _ in }
    ) throws -> SyncReport {
        try Self.check(name: name)
        try replica.authenticate()
        return try replica.lock().hold {
            try replica.check(.sync)
            let old = try LocalDevice(of: replica, connect: connect)
            if let old { try trusting(&old.remote.address.trust) }
            if let old, old.remote.stage == .joining, old.remote.origin == code.origin, !old.chain.links.isEmpty {
                // An interrupted join may have got its entry in. If not, and the invitation has ended, a relay denies this.
                do { try ChainUpdater(local: old).pull() } catch let error as VaultError
                    where error.kind == .denied && error.cause != .remoteWipe
                {}
            }
            let local =
                try old.flatMap { try resumable($0, with: code) } ?? newDevice(for: code, after: old, merging: merging)
            try trusting(&local.remote.address.trust)
            if local.chain.member(local.id) == nil { try Joiner(local: local).join(with: code, as: name) }
            try SyncRun(local: local).run()
            return local.report
        }
    }

    /// Lists the devices. If asking the store fails, it returns what the last sync knew, and the failure.
    package func devices() throws -> (devices: [DeviceSummary], failure: VaultError?) {
        try replica.lock().hold {
            let listing = try DeviceListing(local: loadDevice())
            guard listing.local.remote.stage != .founding else { return (listing.devices(), nil) }
            do { return (try listing.devicesInStore(), nil) } catch let error as VaultError
                where error.cause != .remoteWipe
            {
                return (listing.devices(), error)
            }
        }
    }

    /// Revokes a device, which takes a credential. No policy denies one that discards.
    package func revoke(_ device: String, on terms: RevocationTerms) throws -> RevocationReport {
        try managing { try Revoker(local: $0).revoke(device, on: terms) }
    }

    /// Gives another device a role, which takes a credential. It also returns the failures of the sync that follows.
    package func setRole(of device: String, to role: Role) throws -> (device: DeviceSummary, problems: [VaultError]) {
        try managing { try Revoker(local: $0).setRole(of: device, to: role) }
    }

    /// Replaces this device's sync keys, which takes a credential and no network. Returns false if they stay.
    package func replaceKeys() throws -> Bool { try managing { try Rekeyer(local: $0).replaceKeys() } }

    /// The items whose values one revoked device, or any, could read. It goes by what the last sync knew.
    package func exposure(of device: String?) throws -> (devices: [DeviceSummary], items: [ItemName]) {
        try Exposure(local: loadDevice()).items(of: device)
    }

    /// The device that made each of `versions`, where that is known. Nil if the account is not shared.
    package func authors(of versions: [Version]) throws -> [DeviceSummary?]? {
        guard let local = try LocalDevice(of: replica, connect: connect) else { return nil }
        let devices = DeviceListing(local: local).devices()
        return try versions.map { version in
            let author =
                try replica.origin(of: version).map { Origin($0).flatMap { local.chain.feed($0.feed)?.device } }
                ?? local.id
            return devices.first { $0.id == author }
        }
    }

    /// The stored device, if it has begun to join with this code. It throws if that device must not be replaced.
    private func resumable(_ old: LocalDevice, with code: InvitationCode) throws -> LocalDevice? {
        guard let member = old.chain.member(old.id) else {
            // A relay has enrolled its key for one invitation only.
            return old.remote.origin == code.origin && old.remote.invitation == code.id ? old : nil
        }
        if member.invitation?.change.invitation?.id == code.id { return old }
        guard old.remote.origin != code.origin, old.chain.links.count == 1 else { throw sharedAlready }
        return nil
    }

    private func newDevice(for code: InvitationCode, after old: LocalDevice?, merging: Bool) throws -> LocalDevice {
        if !merging { try checkUnused() }
        // The same store may have another path, authority or credentials on this machine.
        var remote = Remote(old?.remote.address ?? code.address, stage: .joining)
        (remote.credentials, remote.origin, remote.invitation) = (old?.remote.credentials ?? [], code.origin, code.id)
        return try LocalDevice(remote, sponsor: code.entry.digest.bytes, of: replica, connect: connect)
    }
}
