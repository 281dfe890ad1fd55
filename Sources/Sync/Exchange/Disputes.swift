import Membership
import SyncFormats
import VaultBasics
import VaultCore
import VaultItems
import VaultModel

/// The versions that this device took before it heard that their source was shut out. The other devices refuse them.
struct Disputes {
    private static let prefix = "disputed/"
    private static let rereadKey = "reread"

    let local: LocalDevice

    static func names(in replica: Replica) throws -> [ItemName] {
        try replica.states(prefix).map { try ItemName(String(decoding: $0.key, as: UTF8.self)) }
    }

    /// Disputes the versions whose origin `isRefused`, in one transaction with `moved` and `body`.
    ///
    /// The first release kept no origins, so those of `unmarked` that have none are disputed too.
    func open(
        moving moved: [ID<Feed>: Cursor], unmarked: [SharedVersion] = [], where isRefused: (Origin) -> Bool,
        _ body: (ReplicaUpdate) throws -> Void = { _ in }
    ) throws {
        let marked = try local.replica.versions { Origin($0).map(isRefused) == true }
        try local.advance(moved) { update in
            var refused = marked
            for version in unmarked where try !update.hasOrigin(version) {
                refused[version.name, default: []].append(version.id)
            }
            for (name, ids) in refused { try update.disputes.add(ids, in: name) }
            try body(update)
        }
    }

    /// Ends the disputes over versions that sound ones have replaced. Returns whether the feeds must be read again.
    ///
    /// A reader also drops versions that nothing has replaced. A sound feed may hold those too, or a value that they hid.
    func settle() throws -> Bool {
        let names = try Self.names(in: local.replica)
        guard !names.isEmpty else { return false }
        let isReader = local.feed == nil
        // Reading again may bring the same versions to be dropped, so that is done once for each cut.
        let cuts = BinaryWriter.encode { $0.u32(local.chain.links.count { !$0.change.targets.isEmpty }) }
        let rereads = try isReader && local.replica.state(Self.rereadKey) != cuts
        let isDropping = try local.replica.update { update in
            try names.count { try update.disputes.settle($0, isReader: isReader) } > 0
        }
        guard rereads, isDropping else { return false }
        try local.advance(local.cursors.mapValues { Cursor(time: $0.time) }) { try $0.set(Self.rereadKey, to: cuts) }
        return true
    }

    /// Queues the items, so that they reach the others as this device's own changes.
    func vouch() throws {
        let names = try Self.names(in: local.replica)
        if !names.isEmpty { try EntryWriter.require(.writer, of: local) }
        try local.replica.update(needing: .write) { update in
            for name in names { try update.disputes.vouch(for: name) }
            update.noteManagement()
        }
    }
}
