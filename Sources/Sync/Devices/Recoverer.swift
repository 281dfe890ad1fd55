import Membership
import Store
import SyncFormats
import VaultBasics
import VaultCore
import VaultCrypto

/// Makes the account's paper key, and acts with it.
struct Recoverer {
    /// No dismissal would bring this device back in.
    private struct StaysOut: Error {}

    let local: LocalDevice

    /// Makes a key, which `save` must store durably before the account gets it. It takes the `old` one to replace that.
    func makeKey(replacing old: PaperKey?, save: (borrowing Secret) throws -> Void) throws {
        try local.requireAdmin()
        try local.replica.check(.export)
        try Relocation(local: local).check()
        let sponsor = try old.map { try author(for: $0) }
        let checkUnclaimed = {
            guard sponsor == nil, local.chain.hasClaimedPaperKey else { return }
            throw VaultError(
                .conflict, "the account has a paper key, and only that key can replace itself",
                remedy: "give it with --key-file; if it is lost, \(Remedy.afresh)")
        }
        try checkUnclaimed()
        let paper = try PaperKey(for: local.remote.origin)
        try save(paper.text())
        let link = try EntryWriter(updater: ChainUpdater(local: local), sponsor: sponsor).append {
            try checkUnclaimed()
            return .recoveryKey(
                try paper.terms(holding: local.epochs.secret, by: sponsor?.id ?? local.id, after: local.chain.tips))
        }
        try local.editKeyring { $0.pin = link.head }
        try local.replica.update { try local.storeKeyring(in: $0) }
        _ = try EntryWriter(local: local).currentEpoch()
    }

    /// Makes a device that the account knows an admin again. Returns nil if only a new device can take its place.
    func restore(with paper: PaperKey) throws -> [ID<Device>]? {
        let updater = ChainUpdater(local: local, obeys: false)
        try updater.pull()
        let sponsor = try author(for: paper)
        // Undoing a revocation that counts could let in others that it shut out, a thief among them.
        guard let member = local.member, !local.chain.isVoid(member.admission),
            !member.drops.contains(where: local.chain.counts),
            member.device.signingKey == local.current.keys.signer.publicKey
        else { return nil }
        guard !member.isIn || member.role < .admin || !local.chain.deadlock.isEmpty else { return [] }
        do {
            return try settle(Settlement(admin: local.id, newDevice: nil), by: sponsor, with: paper)
        } catch is StaysOut { return nil }
    }

    /// Adds this device, which is new and not stored yet, as an admin.
    func admit(as name: String, with paper: PaperKey) throws -> [ID<Device>] {
        let folder = try local.folder()
        try (folder.store as? RelayStore)?.enrol(
            invitation: local.remote.invitation.description, ticket: paper.signer())
        let (reader, first) = (ChainReader(folder: folder, viewer: local.id), Head(number: 1, digest: paper.origin))
        guard try !folder.page(of: ChainReader.series, from: .none).heads.isEmpty else {
            throw VaultError(
                .notFound, "that store does not hold the account of this paper key", remedy: "check its address")
        }
        local.chain = try reader.chain(continuing: reader.chain(endingAt: first), joiningBranches: true).chain
        let sponsor = try author(for: paper)
        try local.install()
        let device = try local.publicKeys(local.current.keys)
        return try settle(Settlement(admin: local.id, newDevice: device), by: sponsor, with: paper, label: name.bytes)
    }

    /// Pins the key's entry. It throws unless that is the account's current one.
    private func author(for paper: PaperKey) throws -> EntryWriter.Author {
        guard paper.origin == local.remote.origin, let (link, secret) = try paper.entry(in: local.chain) else {
            throw VaultError(
                .wrongCredential, "the account does not have that paper key",
                remedy: "give the one that `vaultctl remote recovery-key` last wrote for it")
        }
        guard Chain(local.chain.graph, pin: link.head).recovery === link, let terms = link.change.recoveryKey else {
            throw VaultError(.wrongCredential, "that paper key has been replaced", remedy: "give the newer one")
        }
        try local.editKeyring { ($0.pin, $0.secret) = (link.head, secret) }
        if local.member != nil { try local.replica.update { try local.storeKeyring(in: $0) } }
        return EntryWriter.Author(id: terms.id, signer: try paper.signer(), key: link.head)
    }

    /// Adds the entry, and returns the devices that it shuts out.
    private func settle(_ start: Settlement, by sponsor: EntryWriter.Author, with paper: PaperKey, label: Bytes = [])
        throws
        -> [ID<Device>]
    {
        let writer = try EntryWriter(
            updater: ChainUpdater(local: local, obeys: false), sponsor: sponsor,
            epochs: local.keyring.epochKeys(adding: paper.boxKey()))
        let link = try writer.append(label: label) {
            var settlement = start
            func dismiss(_ links: [Link], cutting devices: [ID<Device>], at cut: (Member) throws -> Cut) rethrows {
                settlement.dismissed += links.map(\.head).filter { !settlement.dismissed.contains($0) }
                for member in Set(devices).compactMap(local.chain.member)
                where member.id != local.id && !settlement.cuts.contains(where: { $0.device == member.id }) {
                    settlement.cuts.append(try cut(member))
                }
            }
            // The holder of the key trusts this device, and so not those that shut it out.
            if let member = local.member {
                let against = local.chain.obstacles(to: member)
                dismiss(against, cutting: against.map(\.entry.author)) { local.cut(of: $0) }
            }
            // Nothing tells who is right in any other quarrel, so both sides go, and what they had sent stays.
            let after = try local.chain.previewing(writer.draft(.recover(settlement)).entry)
            let open = local.chain.deadlock.filter { !after.counts($0) && !after.isVoid($0) }
            try dismiss(open, cutting: open.flatMap { $0.change.targets + [$0.entry.author] }, at: cutAtNewest)
            let settled = try local.chain.previewing(writer.draft(.recover(settlement)).entry)
            guard start.newDevice != nil || settled.member(local.id)?.isIn == true else { throw StaysOut() }
            return .recover(settlement)
        }
        return link.change.targets
    }

    private func cutAtNewest(_ member: Member) throws -> Cut {
        let ends = try member.feeds.map { feed in
            let newest = try unless(.denied) { try? SegmentStore(feed, for: local).newest()?.head } ?? nil
            return (feed.id, [newest, local.cursor(of: feed.id).head, feed.end].compactMap(\.self).max() ?? .none)
        }
        return Cut(device: member.id, ends: Dictionary(ends) { $1 })
    }
}
