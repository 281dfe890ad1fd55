import Grants
import Membership
import SyncFormats
import VaultBasics
import VaultItems

/// Keeps a current snapshot in the store for each live grant.
struct GrantPublisher {
    static let reason = "grant-behind"
    /// Starts the state key that says that this device may have put snapshots for a grant.
    private static let prefix = "snapshot/"

    let local: LocalDevice
    private let receiver: Receiver

    init(local: LocalDevice, after receiver: Receiver) { (self.local, self.receiver) = (local, receiver) }

    /// Returns why some grants may not be up to date. Another exchange may mend that.
    func run() throws -> [VaultError] {
        guard local.feed != nil, local.chain.links.contains(where: { $0.change.grant != nil }) else { return [] }
        let live = local.chain.grants.filter { !$0.grant.isExpired(at: local.now) }
        for (key, _) in try local.replica.states(Self.prefix) {
            guard let id = ID<Device>(hex: String(decoding: key, as: UTF8.self)),
                !live.contains(where: { $0.grant.id == id })
            else { continue }
            try discard(id)
        }
        return try live.compactMap { grant, link in
            guard let terms = local.terms(of: link) else { return nil }
            do { try update(grant, link, terms) } catch let failure as PartialFailure {
                let error = failure.error.about("grant \(terms.label.quoted) may be out of date")
                return VaultError(error.kind, error.problem, remedy: error.remedy, reason: Self.reason)
            }
            return nil
        }
    }

    /// Deletes every snapshot of a grant that has ended.
    func discard(_ id: ID<Device>) throws {
        let shelf = SnapshotShelf(of: id, in: try local.folder())
        try shelf.list().forEach(shelf.delete)
        try local.replica.update { try $0.set(Self.prefix + id.description, to: nil) }
    }

    private func update(_ grant: Grant, _ link: Link, _ terms: GrantTerms) throws {
        let shelf = SnapshotShelf(of: grant.id, in: try local.folder())
        let fingerprint = try local.replica.readToSend {
            try GrantSnapshot.fingerprint(of: heads(in: $0, terms), under: terms)
        }
        let best = try tidy(shelf, of: grant, link)
        let settled = local.chain.links.count { $0.change.settlesFeeds && !local.chain.isVoid($0) }
        // A device that is held up must not make old values look fresh.
        let isOld = { receiver.partialFailures.isEmpty && abs(local.now - $0) >= Sender.heartbeat }
        if let best, best.header.fingerprint == fingerprint, best.rank.settled >= settled, !isOld(best.header.time) {
            return
        }
        guard let own = try publish(to: shelf, grant, link, terms) else { return }
        if let best { try shelf.delete(best.head) }
        // Of two writers that publish at once, at least one now sees what the other has.
        if try shelf.list() != [own] { _ = try tidy(shelf, of: grant, link) }
    }

    /// Deletes all but the best snapshot, and returns that. It throws if one has seen what this device has not.
    private func tidy(_ shelf: SnapshotShelf, of grant: Grant, _ link: Link) throws
        -> (head: Head, header: GrantSnapshot.Header, rank: SnapshotRank)?
    {
        let fetched = try shelf.list().map { (head: $0, snapshot: try shelf.fetch($0)?.map(\.header)) }
        let headers = fetched.map { try? $0.snapshot?.get() }
        // Its author may have joined, or got new keys, since the chain was read.
        if headers.contains(where: { $0.flatMap { local.chain[$0.epoch] } == nil }) { try readChain() }
        var valid: [(head: Head, header: GrantSnapshot.Header, rank: SnapshotRank)] = []
        for ((head, snapshot), header) in zip(fetched, headers) {
            // One that has not arrived whole may be ahead, as its number tells.
            guard snapshot != nil || head.number - 1 <= seen else { throw PartialFailure(shelf.incomplete) }
            guard let header, let rank = try waiting({ try SnapshotRank(header, for: link, in: local.chain) }) else {
                try shelf.delete(head)
                continue
            }
            guard !header.seen.contains(where: isAhead) else {
                throw PartialFailure(
                    VaultError(
                        .busy, "\(local.describe(header.author)) has published changes that have not arrived here",
                        remedy: "sync again when the store has caught up; if it never does, \(Remedy.restock)"))
            }
            valid.append((head, header, rank))
        }
        guard let best = valid.max(by: { $0.rank != $1.rank ? $0.rank < $1.rank : $0.head < $1.head }) else {
            return nil
        }
        for other in valid where other.head != best.head { try shelf.delete(other.head) }
        return best
    }

    /// Returns the new snapshot's name, or nil if the grant has just ended.
    private func publish(to shelf: SnapshotShelf, _ grant: Grant, _ link: Link, _ terms: GrantTerms) throws -> Head? {
        let (heads, opened) = try waiting {
            try local.replica.readToSend { reader in
                let heads = try self.heads(in: reader, terms)
                return (heads, try heads.map { try $0.value.map(reader.open) })
            }
        }
        let items = try zip(heads, opened).map { item, opened -> GrantedItem in
            guard let version = item.value, let opened else { return GrantedItem(contested: item.name) }
            var content = GrantedItem.Content.small(opened.bytes ?? [])
            if let large = opened.large, let key = large.version.content?.key {
                content = .large(
                    key: key, pieces: try BlobTransfer.send(large, to: local.folder(), progress: nil).pieces)
            }
            return GrantedItem(
                item.name, created: version.created, expires: version.expires, size: version.size,
                fields: opened.fields, content: content)
        }
        // The chain is read after the values, so a removal of the grant that it misses is later than all of them.
        try readChain()
        guard local.chain.grants.contains(where: { $0.link === link }), local.feed != nil else { return nil }
        let signer = local.current.keys.signer
        let header = try GrantSnapshot.Header(
            grant: link.head, author: local.id, signingKey: signer.publicKey,
            epoch: EntryWriter(local: local).currentEpoch().head,
            seen: local.cursors.mapValues(\.head), time: local.now,
            fingerprint: GrantSnapshot.fingerprint(of: heads, under: terms))
        let bytes = try waiting { try GrantSnapshot.seal(items, header: header, to: grant, terms: terms, by: signer) }
        if case let key = Self.prefix + grant.id.description, try local.replica.state(key) == nil {
            try local.replica.update { try $0.set(key, to: []) }
        }
        return try shelf.put(bytes, number: seen + 1)
    }

    private var seen: Int { local.cursors.values.reduce(0) { $0 + $1.head.number } }

    private func isAhead(_ id: ID<Feed>, _ head: Head) -> Bool {
        local.chain.feed(id).map { min(head, $0.end ?? head).number > local.cursor(of: id).head.number } == true
    }

    private func heads(in reader: ReplicaReader, _ terms: GrantTerms) throws -> [SharedHeads] {
        if let heads = try reader.sharedHeads(below: terms.prefixes, limit: GrantSnapshot.itemLimit + 1) {
            return heads
        }
        throw PartialFailure(
            VaultError(
                .busy, "some of its items have changes that are unsent or lost",
                remedy: "send or remove those, and sync again"))
    }

    /// It throws if a cut or a checkpoint has arrived since this device received.
    private func readChain() throws {
        try ChainUpdater(local: local).pull()
        guard local.chain.links[receiver.entryCount...].contains(where: \.change.settlesFeeds) else { return }
        throw PartialFailure(VaultError(.busy, "other devices keep changing the list of devices", remedy: "sync again"))
    }

    /// Runs `body`, whose failure stops this grant alone.
    private func waiting<Result>(_ body: () throws -> Result) throws -> Result {
        do { return try body() } catch let error as VaultError where [.busy, .damaged, .usage].contains(error.kind) {
            throw PartialFailure(error)
        }
    }
}

extension LocalDevice {
    func terms(of grant: Link) -> GrantTerms? { epochs.label(of: grant, in: chain).flatMap { try? GrantTerms($0) } }
}
