import SyncFormats
import VaultBasics
import VaultCore
import VaultItems
import VaultModel

/// Names the values that `device join --merge` destroys, on this device or on the others.
///
/// A restored version keeps its id, so a removal that one side remembers applies to the other side's copy too.
struct JoinLosses {
    /// Holds the versions that were current when the join began, until its first complete sync.
    private static let key = "brought"

    let replica: Replica

    /// Returns a step for the transaction that starts the join, which records what the account holds.
    func recorder() throws -> (ReplicaUpdate) throws -> Void {
        guard try replica.hasHistory() else { return { _ in } }
        var writer = BinaryWriter()
        try writer.list(replica.currentVersions()) {
            $0.counted($1.name.bytes)
            $0.raw($1.id.bytes)
        }
        return { try $0.set(Self.key, to: writer.bytes) }
    }

    /// Warns of each value in a checkpoint that this device has removed, since it is about to send that removal.
    func warnOfRemovals(affecting records: [Record]) throws {
        guard try replica.state(Self.key) != nil else { return }
        let removed = try records.map(\.version).filter {
            try $0.content != nil && replica.status(of: $0.id, in: $0.name).isRemoved
        }
        for name in Set(removed.map(\.name)).sorted() {
            replica.environment.warn(
                "\(name.quoted) had been removed on this device, so joining removes that value from the others too")
        }
    }

    /// Warns of each recorded value that is gone. Unless the sync `isComplete`, the others stay on record.
    func warnOfLostValues(isComplete: Bool) throws {
        guard let stored = try replica.state(Self.key) else { return }
        let versions: [(ItemName, ID<Version>)] = try BinaryReader.decode(stored, of: "the account's remote") {
            try $0.list(limit: .max) { try (ItemName($0.text()), $0.id()) }
        }
        for (name, id) in versions {
            let status = try replica.status(of: id, in: name)
            guard status.fate == .superseded, status.isReplaced else { continue }
            replica.environment.warn(
                "the other devices had \(status.isRemoved ? "removed" : "replaced") \(name.quoted), so the value that "
                    + "this device held is gone; to share it again, restore it into another account and `put` it here")
        }
        if isComplete { try replica.update { try $0.set(Self.key, to: nil) } }
    }
}
