import Membership
import Store
import SyncFormats
import VaultBasics
import VaultCrypto

/// Keeps this device's copy of the membership chain up to date, and stops it if it is no longer in.
struct ChainUpdater {
    let local: LocalDevice
    /// Whether to read every branch of a chain of format 1, as an upgrade does.
    var joinsBranches = false
    /// False for the holder of the paper key, whom no revocation, deadlock or wipe order stops.
    var obeys = true

    /// Fetches new entries, puts one of its own that was left over, and returns whether the chain grew.
    @discardableResult func pull() throws -> Bool {
        guard let first = local.chain.links.first else { throw VaultError.unfinishedJoin }
        if local.remote.stage == .founding {
            do { try local.folder().put(first.bytes, number: 1, in: ChainReader.series) } catch let error as VaultError
            {
                throw error.asRefusal(of: first.entry, by: local.remote.address)
            }
            try local.enter(.syncing)
            local.report.hasFounded = true
        }
        let known = local.chain.links.count
        try readChain()
        try EntryWriter(updater: self).finishPending()
        return local.chain.links.count > known
    }

    func readChain() throws {
        try RelayEnrolment(local: local).update()
        let (old, reader) = (local.chain, ChainReader(folder: try local.folder(), viewer: local.id))
        var (latest, lost) = try reader.chain(continuing: old, joiningBranches: joinsBranches)
        if local.remote.wipeOrder(in: latest) != nil { latest = try Watch.completing(latest, for: local) }
        // The wipe comes before storing the entry, so that a full disk cannot prevent it.
        if obeys, let order = local.remote.wipeOrder(in: latest) {
            local.chain = latest
            let receipt = Receipt.make(for: order.head, at: local.now, by: local.current.keys.signer)
            let author = local.describe(order.entry.author)
            throw Watch.wiped(
                try local.replica.wipe(), local.replica.locked, orderedBy: author,
                confirming: { try local.folder().put(Receipt.name(of: local.id), receipt) })
        }
        if latest.links.count > old.links.count {
            // The branches of a fork are stored only with the upgrade that joins them.
            if latest.format > 1 || !joinsBranches { try local.adopt(latest) } else { local.chain = latest }
            let news = MembershipNews(local: local, before: old).all
            local.report.news += news
            news.forEach(local.announce)
        }
        guard local.chain.format > 1 else { return try checkStanding() }
        try RelayEnrolment(local: local).update()
        // A new device cannot do without any entry.
        for link in lost { _ = try? local.folder().put(link.bytes, number: link.head.number, in: ChainReader.series) }
        Watch.refresh(for: local)
        try checkStanding()
    }

    private func checkStanding() throws {
        guard obeys else { return }
        if !local.chain.deadlock.isEmpty {
            let authors = Set(local.chain.deadlock.map { local.describe($0.entry.author) }).sorted()
            throw VaultError(
                .conflict,
                "admins have shut each other out at the same moment, and no device can tell who is right; this turns on "
                    + "what was signed by \(authors.joined(separator: " and "))",
                remedy:
                    "run `vaultctl remote recover` with the paper key on a device that you trust; with no such key, "
                    + Remedy.afresh, reason: "deadlock")
        }
        guard let member = local.member else { return }
        guard member.isIn else {
            // The new store may show that this revocation is void.
            if local.remote.openMoves(in: local.chain).contains(where: { move in
                !member.drops.contains(where: move.reaches)
            }) {
                try Relocation(local: local).check(unlessBy: member.drops.map(\.entry.author))
            }
            let cause = member.drops.first.map { "this device was revoked by \(local.describe($0.entry.author))" }
            throw VaultError(
                .denied,
                cause
                    ?? "this device is not in, as its invitation or its keys were used twice, or were withdrawn at the same moment",
                remedy:
                    "its items stay as they are; to sync again, run `vaultctl remote remove` and ask for an invitation",
                reason: "revoked")
        }
        guard member.device.signingKey == local.current.keys.signer.publicKey else { throw VaultError.copied }
    }
}

extension VaultError {
    /// A relay of the first release refuses format 2 as if the device had no right to write.
    func asRefusal(of entry: Entry, by address: StoreAddress) -> Self {
        guard kind == .denied, address.kind == .relay, entry.format > 1, entry.number == 1 || entry.change == .upgrade
        else { return self }
        return advising("the relay may be too old for format 2: ask its operator to update it")
    }
}
