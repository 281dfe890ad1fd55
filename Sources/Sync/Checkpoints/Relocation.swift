import Membership
import Store
import SyncFormats
import VaultBasics
import VaultCore

/// Moves an account to another store, and makes each device follow it there.
struct Relocation {
    let local: LocalDevice

    static func put(_ links: [Link], in folder: RemoteFolder) throws {
        for link in links { try folder.put(link.bytes, number: link.head.number, in: ChainReader.series) }
    }

    /// Throws if the account has left this device's store.
    func check(unlessBy suspects: [ID<Device>] = []) throws {
        guard let move = try unfollowed(), !suspects.contains(move.entry.author) else { return }
        let place = address(of: move).map {
            ($0.description + ($0.endpoint.map { " --endpoint \($0)" } ?? "")).printable
        }
        guard address(of: move)?.isSamePlace(as: local.remote.address) != true else {
            throw try local.folder().incomplete("checkpoints/\(move.entry.author)/*")
        }
        throw VaultError(
            .conflict, "\(local.describe(move.entry.author)) has moved the account to \(place ?? "another store")",
            remedy: "if that was meant, follow it with `vaultctl remote add \(place ?? "URL")`; nothing here is lost",
            reason: "moved")
    }

    /// Puts the chain and a checkpoint in the store of `settings`, leaves a pointer in the old one, and follows it.
    func move(to settings: RemoteSettings) throws {
        try local.requireAdmin()
        guard !settings.address.isSamePlace(as: local.remote.address) else {
            throw VaultError(.usage, "the account is at that address already", remedy: "give the new store's")
        }
        let remote = try settings.applied(to: local.remote, of: local.replica)
        // An interrupted move may have got its entry in.
        if try unfollowed().flatMap(address)?.isSamePlace(as: settings.address) != true {
            try SyncRun(local: local).runCleanly()
            if let token = settings.token, settings.address.kind == .relay {
                // The relay knows no device before it has the chain, so a key of its own brings that.
                let secret = try local.keyring.generations[0].secret(.syncMover)
                let folder = try remote.open(
                    as: ID(for: secret), secret: secret, for: local.replica.locked, with: local.connect)
                try unless(.denied) {
                    try (folder.store as? RelayStore)?.enrol(token: token.value)
                    try Self.put(local.chain.links, in: folder)
                }
            }
            let target = try open(remote)
            try complete(target)
            let label = BinaryWriter.encode { settings.address.encode(to: &$0) }
            _ = try Compactor(local: local).publish(.move, in: target, label: label)
        }
        try follow(to: remote)
    }

    /// Takes this device to a store that has the account, with the entries and own segments that it lacks.
    func follow(to remote: Remote) throws {
        let target = try open(remote)
        guard let first = local.chain.links.first, try target.get(first.head, in: ChainReader.series) != nil else {
            throw VaultError.notAtNewAddress(local.replica)
        }
        // The old store may be gone, and what it then withholds is sent again.
        do { try ChainUpdater(local: local, obeys: false).readChain() } catch is VaultError {}
        try complete(target)
        for feed in local.chain.feeds where feed.device == local.id || feed.end != nil { try? copy(feed, to: target) }
        local.remote = remote
        try local.storeRemote()
        _ = try unfollowed()
    }

    /// The move that this device's store shows no checkpoint of, nor a later one.
    private func unfollowed() throws -> Link? {
        let open = local.remote.openMoves(in: local.chain)
        guard !open.isEmpty else { return nil }
        let present = try local.chain.compactions.filter { link in
            guard open.contains(where: link.reaches), let index = link.change.compaction?.index else { return false }
            return try local.folder().get(index, in: Checkpoint(by: link.entry.author, for: local).series) != nil
        }
        let followed = open.filter { move in present.contains { $0.reaches(move) } }
        if !followed.isEmpty {
            local.remote.followed += followed.map(\.head)
            try local.storeRemote()
        }
        return open.last { move in !followed.contains { $0 === move } }
    }

    private func address(of move: Link) -> StoreAddress? {
        local.epochs.label(of: move, in: local.chain).flatMap { label in
            try? BinaryReader.decode(label, of: "the address") { try StoreAddress(from: &$0) }
        }
    }

    private func open(_ remote: Remote) throws -> RemoteFolder {
        let (enrolment, keys) = (RelayEnrolment(local: local), local.acceptedKeys)
        // A relay may lack the entry of this device's newest keys, which its earlier ones can bring.
        for earlier in keys.dropLast().reversed() {
            if let folder = try unless(.denied, { try enrolment.enrol(local.current, at: remote) }) { return folder }
            try unless(.denied) { try complete(enrolment.enrol(earlier, at: remote)) }
        }
        return try enrolment.enrol(local.current, at: remote)
    }

    private func complete(_ target: RemoteFolder) throws {
        let listed = Set(try target.all(of: ChainReader.series, limit: EntryGraph.countLimit))
        // A relay takes a void entry only from an admin.
        for link in local.chain.links where !listed.contains(link.head) {
            try unless(.denied) { try Self.put([link], in: target) }
        }
    }

    /// Copies the segments that were sent beside the move.
    private func copy(_ feed: Feed, to target: RemoteFolder) throws {
        let store = try SegmentStore(feed, for: local)
        let (first, last) = (local.chain.covered[feed.id]?.number ?? 0, feed.end ?? local.cursor(of: feed.id).head)
        guard first < last.number, try target.get(last, in: store.series) == nil else { return }
        for head in try store.all() where head.number > first && head.number <= last.number {
            if let segment = try store.fetch(head) {
                try target.put(segment.signed.bytes, number: head.number, in: store.series)
            }
        }
    }
}

extension VaultError {
    static func notAtNewAddress(_ replica: Replica) -> Self {
        Self(
            .conflict,
            "account \(replica.account.record.name.quoted) has a remote, and its objects are not at the new address",
            remedy: "have an admin run `vaultctl remote move`, or copy the store there; or run `vaultctl remote remove`"
        )
    }
}
