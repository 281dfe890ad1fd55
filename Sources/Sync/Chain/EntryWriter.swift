import Membership
import SyncFormats
import VaultBasics
import VaultCrypto
import VaultItems

/// Adds entries to the chain. Each is stored in the account before it is put, and until the store shows it.
struct EntryWriter {
    /// Who signs an entry, and which entries gave it its key and its role.
    struct Author {
        let id: ID<Device>
        let signer: Signer
        let key: Head
        var appointment = Head.none
    }

    static let pendingKey = "entry"

    let updater: ChainUpdater
    /// An invitation or a paper key. Otherwise this device signs.
    var sponsor: Author?
    /// What opens earlier epochs, if that is not this device's own keys.
    var epochs: EpochKeys?
    private var local: LocalDevice { updater.local }

    /// Throws unless this device has `role`.
    static func require(_ role: Role, of local: LocalDevice) throws {
        guard let member = local.member else { throw VaultError.unfinishedJoin }
        guard member.role < role else { return }
        throw VaultError(
            .denied, "this device is \(member.role.withArticle), and that takes \(role.withArticle)",
            remedy: "do it on another device; `vaultctl device list` shows their roles", reason: "role")
    }

    /// Adds an entry that makes `change`, which is called again if another device gets in the way.
    @discardableResult func append(
        label: Bytes = [], closing: () throws -> [ID<Device>] = { [] }, _ change: () throws -> Change
    ) throws -> Link {
        for _ in 0..<5 {
            try updater.pull()
            guard try local.replica.state(Self.pendingKey) == nil else { throw Self.unpublished }
            let open = local.chain.invitations.map(\.invitation.id)
            let (entry, bytes) = try seal(change(), label: label, closing: closing())
            // Nothing is lost with a merge.
            if entry.change != .merge { try local.replica.update { try store(bytes, in: $0) } }
            guard let link = try publish(entry, bytes) else { continue }
            let kept =
                local.chain.invitations.map(\.invitation.id)
                + local.chain.members.compactMap(\.invitation?.change.invitation?.id)
            for id in open where !kept.contains(id) && entry.change.need == .admin || entry.closed.contains(id) {
                try Checkpoint.discardInvitation(id, in: local.folder())
            }
            return link
        }
        throw Self.overtaken
    }

    /// The epoch to seal under now. It writes a merge if there is none.
    func currentEpoch() throws -> Link {
        for _ in 0..<20 {
            if let epoch = try local.epochs.current(in: local.chain) { return epoch }
            try Self.require(.writer, of: local)
            let (entry, bytes) = try seal(.merge)
            _ = try publish(entry, bytes)
        }
        throw Self.overtaken
    }

    /// An entry that makes `change` after everything that this device knows, and who is to sign it.
    func draft(_ change: Change, closing: [ID<Device>] = []) throws -> (entry: Entry, author: Author) {
        let (author, chain) = (try sponsor ?? thisDevice(making: change), local.chain)
        guard chain.tips.count <= Entry.listLimit else { throw Chain.full }
        var entry = Entry(
            format: change == .upgrade ? 2 : chain.format, parents: chain.tips, time: local.now, author: author.id,
            change: change)
        (entry.key, entry.appointment) = (author.key, author.appointment)
        if entry.format == 1 || change.need == .admin && sponsor == nil {
            let expired = chain.invitations.map(\.invitation).filter { !$0.isUsable(at: local.now) }.map(\.id)
            let lapsed = entry.format == 1 ? [] : chain.lapsedInvitations
            entry.closed = Array(
                (closing + (expired + lapsed).filter { !closing.contains($0) }).prefix(Entry.listLimit))
        }
        return (entry, author)
    }

    func seal(_ change: Change, label: Bytes = [], closing: [ID<Device>] = []) throws -> (Entry, Bytes) {
        let (entry, author) = try draft(change, closing: closing)
        let bytes = try (epochs ?? local.epochs).seal(entry, label: label, by: author.signer, in: local.chain)
        guard bytes.count <= Entry.sizeLimit else { throw Chain.full }
        let longer = try local.chain.adding(bytes)
        if change.drops.isEmpty, change != .merge, change != .close { try longer.checkLimits() }
        guard longer.links.last.map(longer.counts) == true else {
            throw VaultError(
                .conflict, "the other devices would not accept that change", remedy: "see `vaultctl device list`")
        }
        return (entry, bytes)
    }

    func store(_ bytes: Bytes, in update: ReplicaUpdate) throws {
        try update.set(Self.pendingKey, to: bytes)
        update.noteManagement()
    }

    /// Puts the entry that an earlier command left, unless what has happened since would make it void.
    func finishPending() throws {
        guard let bytes = try local.replica.state(Self.pendingKey) else { return }
        let entry = try Entry(Signed(.membership, reading: bytes))
        do {
            guard try publish(entry, bytes) == nil else { return }
        } catch let error as VaultError where error.kind != .busy && error.reason == nil {
            // A reader need not be able to write to the store.
            guard case .rekey = entry.change, local.member?.role == .reader else { throw error }
            return local.replica.environment.warn("this device still uses its old sync keys, as \(error.problem)")
        }
        local.replica.environment.warn(
            "an unfinished invitation, join or revocation lost to another device's change; run it again")
    }

    /// Puts an entry, and returns its link if it counts. If the store then hides it, this throws: it may be a
    /// revocation, and nothing may be sent under the old epoch.
    private func publish(_ entry: Entry, _ bytes: Bytes) throws -> Link? {
        let head = Head(number: entry.number, of: bytes)
        let isDue = {
            local.chain[head] == nil && (try? local.chain.adding(bytes)).map { $0[head].map($0.counts) } == true
        }
        if isDue() {
            var refusal: VaultError?
            do { try local.folder().put(bytes, number: head.number, in: ChainReader.series) } catch let error
                as VaultError where error.kind == .conflict || error.kind == .denied
            {
                // A relay refuses an entry that another has made void, and the chain then shows why.
                refusal = error.kind == .denied ? error.asRefusal(of: entry, by: local.remote.address) : nil
            }
            try updater.readChain()
            if isDue() {
                // Left pending, an upgrade that an old relay refuses would stop this device for good.
                if refusal != nil, entry.change == .upgrade { try dropPending() }
                throw try refusal ?? local.folder().incomplete("\(ChainReader.series)/\(head)")
            }
        }
        if entry.change != .merge { try dropPending() }
        return local.chain[head].flatMap { local.chain.counts($0) ? $0 : nil }
    }

    private func dropPending() throws { try local.replica.update { try $0.set(Self.pendingKey, to: nil) } }

    private func thisDevice(making change: Change) throws -> Author {
        try Self.require(change.need ?? .reader, of: local)
        guard let member = local.member else { throw VaultError.unfinishedJoin }
        let keys = local.current.keys
        return Author(
            id: local.id, signer: try change == .merge ? keys.signer : local.replica.membershipKey(salt: keys.salt),
            key: member.key.head, appointment: change.need == nil ? .none : member.appointment?.head ?? .none)
    }

    private static let overtaken = VaultError(
        .busy, "other devices keep changing the list of devices", remedy: "try again")
    private static let unpublished = VaultError(
        .denied, "this device's new sync keys have not reached the store", remedy: "let it write to the store once")
}

extension EntryWriter {
    init(local: LocalDevice) { self.init(updater: ChainUpdater(local: local)) }
}
