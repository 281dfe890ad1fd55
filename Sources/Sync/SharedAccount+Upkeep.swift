import Membership
import VaultBasics
import VaultCore
import VaultCrypto

/// The upkeep of a shared account's store. Each of these takes a credential.
extension SharedAccount {
    /// Takes the remote to format 2, and syncs. Returns nil if it had that format.
    package func upgrade() throws -> SyncReport? {
        try managing { local in
            let (updater, wasOld) = (ChainUpdater(local: local, joinsBranches: true), local.chain.format == 1)
            try updater.pull()
            if local.chain.format == 1 {
                try EntryWriter(updater: updater).append(closing: { local.chain.invitations.map(\.invitation.id) }) {
                    .upgrade
                }
            }
            guard wasOld else { return nil }
            try SyncRun(local: local).run(announcing: true)
            return local.report
        }
    }

    /// Writes a checkpoint and deletes what it covers, or with `isTrial` says what that would delete.
    package func compact(isTrial: Bool = false, skippingDamage: Bool = false) throws -> CompactionReport {
        try managing { try Compactor(local: $0).compact(isTrial: isTrial, skipping: skippingDamage) }
    }

    package func move(to settings: RemoteSettings) throws {
        try managing { local in
            try Relocation(local: local).move(to: settings)
            try SyncRun(local: local).run()
        }
    }

    /// Gives the account a paper key, once `save` has stored its text.
    package func makeRecoveryKey(replacing old: PaperKey?, save: (borrowing Secret) throws -> Void) throws {
        try managing { try Recoverer(local: $0).makeKey(replacing: old, save: save) }
    }

    /// Makes this device an admin by the paper key, and syncs. It also returns the devices that this shut out.
    package func recover(at settings: RemoteSettings, with paper: PaperKey, merging: Bool) throws
        -> (report: SyncReport, revoked: [DeviceSummary])
    {
        try Self.check(name: settings.deviceName)
        try replica.authenticate()
        return try replica.lock().hold {
            try replica.check(.sync)
            let old = try LocalDevice(of: replica, connect: connect)
            old?.announce = announce
            if let old, old.remote.origin == paper.origin, old.member != nil {
                old.remote = try settings.applied(to: old.remote, of: replica)
                if let revoked = try Recoverer(local: old).restore(with: paper) {
                    return try finish(old, revoking: revoked)
                }
            } else {
                // A founder that is alone, or a device that never got in, has nothing to lose.
                if old?.member != nil, old?.chain.links.count != 1 { throw sharedAlready }
                if !merging { try checkUnused() }
            }
            var remote = Remote(settings.address, stage: .joining)
            (remote.credentials, remote.origin, remote.invitation) = (
                old?.remote.credentials ?? [], paper.origin, try paper.id()
            )
            let local = try LocalDevice(
                settings.applied(to: remote, of: replica), sponsor: remote.invitation.bytes, of: replica,
                connect: connect)
            return try finish(local, revoking: Recoverer(local: local).admit(as: settings.deviceName, with: paper))
        }
    }

    private func finish(_ local: LocalDevice, revoking revoked: [ID<Device>]) throws -> (SyncReport, [DeviceSummary]) {
        try local.storeRemote()
        try SyncRun(local: local).run(announcing: true)
        return (local.report, DeviceListing(local: local).devices().filter { revoked.contains($0.id) })
    }
}
