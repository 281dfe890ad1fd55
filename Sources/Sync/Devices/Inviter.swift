import Membership
import SyncFormats
import VaultBasics
import VaultCore
import VaultCrypto

/// Makes an invitation.
struct Inviter {
    /// Holds the id of an invitation that no entry may name yet.
    private static let key = "inviting"

    let local: LocalDevice

    /// Deletes the keys of this device's expired invitations, and all of one that was interrupted before its entry.
    func tidy() throws {
        for (invitation, link) in local.chain.invitations
        where link.entry.author == local.id && !invitation.isUsable(at: local.now) {
            try? local.folder().delete(InvitationKeys.name(of: invitation.id))
        }
        guard let id = try local.replica.state(Self.key).flatMap({ ID<Device>($0) }) else { return }
        if !local.chain.links.contains(where: { $0.change.invitation?.id == id }) {
            guard try Checkpoint.discardInvitation(id, in: local.folder()) else { return }
        }
        try local.replica.update { try $0.set(Self.key, to: nil) }
    }

    /// Syncs, writes a checkpoint, and opens an invitation to it.
    func invite(as role: Role, for lifetime: Period) throws -> (code: InvitationCode, expires: Timestamp) {
        try EntryWriter.require(.admin, of: local)
        let invitation = ID<Device>()
        let (checkpoint, format) = try writeCheckpoint(for: invitation, as: role)

        let keys = try InvitationKeys(
            passingOn: format == 1 ? nil : (local.epochs.secret, local.chain.recovery?.head ?? .none))
        let secret = try Box(Key<InvitationCode.Role>.random())
        try local.folder().put(InvitationKeys.name(of: invitation), keys.object(id: invitation, secret: secret))
        let terms = try Invitation(
            id: invitation, signingKey: keys.signer().publicKey, boxKey: keys.boxKey().value.publicKey,
            ticketKey: InvitationKeys.ticket(secret).publicKey, expires: local.now + lifetime.seconds,
            checkpoint: checkpoint, role: role)
        let link = try EntryWriter(local: local).append {
            guard local.chain.format == format else {
                try Checkpoint.discardInvitation(invitation, in: local.folder())
                throw VaultError(.busy, "the remote has just been upgraded", remedy: "invite again")
            }
            try Relocation(local: local).check()
            return .invite(terms)
        }
        try local.replica.update { try $0.set(Self.key, to: nil) }
        let code = InvitationCode(
            secret: secret, id: invitation, origin: local.remote.origin, entry: link.head,
            address: local.remote.address,
            authorities: local.remote.address.trust.authorityFile.flatMap(Authorities.init(file:)))
        return (code, terms.expires)
    }

    /// Syncs until the queue is empty, so that the checkpoint holds no change that the other devices lack.
    private func writeCheckpoint(for invitation: ID<Device>, as role: Role) throws -> (index: Digest, format: Int) {
        for _ in 0..<5 {
            try SyncRun(local: local).runCleanly()
            guard role == .admin || local.chain.format > 1 else { throw VaultError.needsUpgrade }
            try local.replica.update { try $0.set(Self.key, to: invitation.bytes) }
            let checkpoint = try Checkpoint(forInvitation: invitation, format: local.chain.format, for: local)
            do {
                if let written = try checkpoint.write(from: 1, cursors: local.cursors, for: .export) {
                    return (written.index.digest, checkpoint.format)
                }
            } catch {
                Checkpoint.discardInvitation(invitation, in: checkpoint.folder)
                throw (error as? PartialFailure)?.error ?? error
            }
        }
        throw VaultError(.busy, "the account keeps changing", remedy: "invite again when it is quiet")
    }
}
