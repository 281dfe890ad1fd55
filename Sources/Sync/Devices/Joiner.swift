import Membership
import Store
import SyncFormats
import VaultBasics

/// Brings this device into a shared account.
struct Joiner {
    let local: LocalDevice

    /// Adds this device to the chain that `code` names. It is stored first, so that an interrupted join can resume.
    func join(with code: InvitationCode, as label: String) throws {
        let folder = try local.folder()
        let isNew = local.chain.links.isEmpty
        if isNew {
            if let relay = folder.store as? RelayStore {
                // A relay enrols only one key for each invitation, so the key is stored before it is enrolled.
                try local.install()
                try relay.enrol(invitation: code.id.description, ticket: InvitationKeys.ticket(code.secret))
            }
            let reader = ChainReader(folder: folder, viewer: local.id)
            let invited = try reader.chain(endingAt: code.entry)
            guard invited.links.first?.head.digest == code.origin else { throw Self.unusable("is for another account") }
            local.chain = try reader.chain(continuing: invited).chain
        }
        let name = InvitationKeys.name(of: code.id)
        // Only the invitation's keys say which paper key is the true one, and the rest of the chain may turn on that.
        let keys = try folder.get(name, limit: 1024).flatMap {
            try InvitationKeys(
                opening: $0, id: code.id, format: local.chain[code.entry]?.entry.format ?? 1, secret: code.secret)
        }
        if let keys, let (secret, pin) = keys.inheritance {
            try local.editKeyring { ($0.secret, $0.invitationKey, $0.pin) = (secret, try keys.boxKey(), pin) }
        }
        try checkOpen(code)
        guard let keys else {
            throw folder.incomplete(name).advising(
                "try again when the store has caught up, or ask for another invitation")
        }
        if isNew { try local.install() }
        let writer = try EntryWriter(
            updater: ChainUpdater(local: local), sponsor: .init(id: code.id, signer: keys.signer(), key: code.entry),
            epochs: local.keyring.epochKeys(adding: keys.boxKey()))
        let device = try local.publicKeys(local.current.keys)
        try writer.append(label: label.bytes) {
            try checkOpen(code)
            return .join(device)
        }
    }

    /// Merges the invitation's checkpoint, unless a later one has taken its place, and ends the join.
    func loadCheckpoint() throws {
        guard let member = local.member else { throw VaultError.unfinishedJoin }
        guard let link = member.invitation, let invitation = link.change.invitation else {
            return try local.enter(.syncing)
        }
        if local.remote.stage == .joining {
            try? local.folder().delete(InvitationKeys.name(of: invitation.id))
            try local.enter(.loading)
        }
        do {
            if local.chain.compactions.allSatisfy(link.reaches) { try load(invitation, openedBy: link) }
        } catch let error as VaultError where error.kind == .busy && local.chain.format > 1 {
            // A compaction deletes this checkpoint or its pieces, and leaves all that is needed in their place.
            try ChainUpdater(local: local).pull()
            guard !local.chain.compactions.isEmpty else { throw error }
        }
        if local.remote.stage != .syncing { try local.enter(.syncing) }
        try Checkpoint.discardInvitation(invitation.id, in: local.folder())
    }

    /// Merges the parts that are not merged yet, and adopts the cursors.
    private func load(_ invitation: Invitation, openedBy link: Link) throws {
        let checkpoint = try Checkpoint(forInvitation: invitation.id, format: link.entry.format, for: local)
        let (cursors, parts) = try checkpoint.index(Head(number: 1, digest: invitation.checkpoint))
        for part in parts.dropFirst(local.remote.loadedParts) {
            let records = try checkpoint.records(in: part)
            try JoinLosses(replica: local.replica).warnOfRemovals(affecting: records)
            var remote = local.remote
            remote.loadedParts += 1
            if let missing = try Intake(local: local).mergeAvailable(
                records, { try $0.set(Remote.key, to: remote.encoded) })
            {
                throw missing
            }
            local.remote = remote
        }
        var remote = local.remote
        remote.stage = .syncing
        try CheckpointLoader(local: local).adopt(cursors) { update in
            // The inviter may have taken some of it from these.
            try CheckpointLoader.Mark.loaded.set(for: local.chain.compactions, in: update)
            try update.set(Remote.key, to: remote.encoded)
        }
        local.remote = remote
    }

    private func checkOpen(_ code: InvitationCode) throws {
        guard let open = local.chain.invitations.first(where: { $0.link.head == code.entry })?.invitation else {
            let isUsed = local.chain.members.contains { $0.invitation?.head == code.entry }
            throw Self.unusable(isUsed ? "has been used" : "has expired or was withdrawn")
        }
        guard local.now < open.expires else { throw Self.unusable("expired at \(open.expires)") }
        guard open.isUsable(at: local.now) else {
            throw Self.unusable("would last until \(open.expires), which is over \(Invitation.lifetimeLimit) from now")
                .advising("correct the clock of this device or of the one that made it, and ask for another")
        }
    }

    private static func unusable(_ flaw: String) -> VaultError {
        VaultError(.denied, "the invitation \(flaw)", remedy: "run `vaultctl device invite` on a device that is in")
    }
}
