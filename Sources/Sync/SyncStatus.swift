import VaultBasics
import VaultCore
import VaultItems
import VaultModel

/// What a shared account has left undone, as far as this device knows without the network.
package struct SyncStatus {
    /// How long an account may go without a sync before its reads say so.
    package static let patience = Period(seconds: 7 * 86400)
    private static let key = "synced"

    package let queued: Int
    package let conflicts: [Conflict]
    package let disputed: [ItemName]
    /// When it last had all that the store offered, to the minute. Nil if that is not on record.
    package let synced: Timestamp?
    package let isStale: Bool

    /// Returns nil if the account has no remote.
    package init?(of account: OpenAccount) throws {
        let replica = Replica(account)
        guard try replica.state(Remote.key) != nil else { return nil }
        (queued, conflicts) = try (Outbox.unsentCount(in: replica), replica.conflicts())
        (disputed, synced) = try (Disputes.names(in: replica), Self.lastSync(of: replica))
        isStale = try Self.staleSince(account) != nil
    }

    /// The time of the last sync, if that is too long ago. It costs one row.
    package static func staleSince(_ account: OpenAccount) throws -> Timestamp? {
        let replica = Replica(account)
        return try lastSync(of: replica).flatMap { replica.environment.now() - $0 >= patience.seconds ? $0 : nil }
    }

    static func noteSync(of replica: Replica) throws {
        let now = replica.environment.now()
        guard try lastSync(of: replica).map({ abs(now - $0) >= 60 }) != false else { return }
        try replica.update { try $0.set(key, to: BinaryWriter.encode { $0.time(now) }) }
    }

    private static func lastSync(of replica: Replica) throws -> Timestamp? {
        try replica.state(key).map { try BinaryReader.decode($0, of: "the account's remote") { try $0.time() } }
    }
}
