import Sync
import VaultBasics
import VaultCore
import VaultKeystore
import VaultModel

/// What `status` says of shared accounts. It asks for nothing, and uses a given credential only where it shows something.
struct SharingStatus {
    /// Nil for an account that is known to be shared, and does not open.
    private var findings: [(account: Label, status: SyncStatus?)] = []

    init(of records: [AccountRecord], in vault: OpenVault, usingCredential: Bool) throws {
        let bare = try OpenVault(
            in: vault.directory, credentials: CredentialSource(nil), environment: vault.environment)
        var usesCredential = usingCredential
        for record in records {
            let isShared = LockedReplica(record, in: vault).hasWatch
            var status: SyncStatus?
            do {
                status = try VaultStatus(isShared && usesCredential ? vault : bare).openIfUnlocked(record).flatMap(
                    SyncStatus.init)
            } catch let error as VaultError {
                // A wrong passcode is tried only once.
                if error.kind == .wrongCredential { usesCredential = false }
            }
            if isShared || status != nil { findings.append((record.name, status)) }
        }
    }

    func json(of record: AccountRecord) -> JSON {
        guard let (_, found) = findings.first(where: { $0.account == record.name }) else { return ["sync": .null] }
        let facts: JSON = [
            "queued": JSON(found?.queued), "conflicts": found.map { .array($0.conflicts.map(\.json)) } ?? .null,
            "disputed": found.map { JSON($0.disputed.map(\.description)) } ?? .null, "synced": JSON(found?.synced),
            "stale": found.map { JSON($0.isStale) } ?? .null,
        ]
        return ["sync": facts]
    }

    var lines: [String] {
        guard !findings.isEmpty else { return [] }
        let rows = findings.map { [$0.account.description, $0.status.map(summary) ?? "unknown while locked"] }
        return ["", "sync"] + columns(rows, indent: "  ")
    }

    private func summary(_ status: SyncStatus) -> String {
        var facts = [
            status.synced.map { "\(status.isStale ? "not synced since" : "synced at") \($0)" } ?? "no sync on record"
        ]
        if status.queued > 0 { facts.append("\(status.queued.counting("change")) queued") }
        if !status.conflicts.isEmpty { facts.append("\(status.conflicts.count.counting("item")) in conflict") }
        if !status.disputed.isEmpty { facts.append("\(status.disputed.count.counting("item")) disputed") }
        return facts.joined(separator: ", ")
    }
}
