import Membership
import Sync
import VaultBasics
import VaultItems
import VaultModel

/// Reports the sync of one or more accounts, and fails with the gravest thing that is left undone.
struct SyncOutcome {
    private let console: Console
    private let namesAccounts: Bool
    private var results: [JSON] = []
    private var problems: [VaultError] = []

    init(console: Console, namesAccounts: Bool) { (self.console, self.namesAccounts) = (console, namesAccounts) }

    mutating func add(_ report: SyncReport, of account: Label) {
        let label = namesAccounts ? "\(account): " : ""
        if report.hasFounded {
            console.note(label + "started a new shared account; `vaultctl device invite` lets others in")
        }

        if report.sent + report.received > 0 || report.partialFailures.isEmpty {
            console.note(label + "sent \(report.sent.counting("change")), received \(report.received)")
        }
        let facts: JSON = [
            "sent": JSON(report.sent), "received": JSON(report.received), "queued": JSON(report.queued),
            "conflicts": .array(report.conflicts.map(\.json)), "disputed": JSON(report.disputed.map(\.description)),
            "news": JSON(report.news),
        ]
        record(facts, report.problems, of: account)
    }

    mutating func add(_ error: VaultError, of account: Label) { record([:], [error], of: account) }

    func finish(adding more: JSON = [:]) throws {
        if results.isEmpty {
            throw VaultError(
                .notFound, "no account has a remote", remedy: "give one to an account with `vaultctl remote add URL`")
        }
        let json: JSON = ["accounts": .array(results), "warnings": JSON(console.warnings)]
        try console.result(json.adding(more))
        guard let gravest = problems.first else { return }
        for other in problems.dropFirst().prefix(20) { console.detail(other.problem) }
        if problems.count > 21 { console.detail("and \(problems.count - 21) more, which --json lists") }
        throw gravest
    }

    private mutating func record(_ facts: JSON, _ found: [VaultError], of account: Label) {
        let name: JSON = ["account": JSON(account.description)]
        results.append(name.adding(facts).adding(["problems": .array(found.map(\.json))]))
        problems += found.map { namesAccounts ? $0.about("account \(account.quoted)") : $0 }
    }
}

extension Conflict {
    var json: JSON { ["name": JSON(name.description), "versions": .array(versions.map { JSON($0) })] }
}

extension RemoteSummary {
    var json: JSON {
        [
            "url": JSON(address.description), "kind": JSON(address.kind.rawValue), "endpoint": JSON(address.endpoint),
            "region": JSON(address.region), "ca_file": JSON(address.trust.authorityFile),
            "pins": JSON(address.trust.pins.map(\.description)), "keeps_credentials": JSON(keepsCredentials),
            "folder": JSON(folder), "device": JSON(device.description), "epoch": JSON(epoch), "queued": JSON(queued),
            "conflicts": .array(conflicts.map(\.json)), "format": JSON(format), "role": JSON(role?.description),
            "has_recovery_key": JSON(hasRecoveryKey),
        ]
    }

    var rows: [[String]] {
        let credentials = address.kind != .s3 ? nil : keepsCredentials ? "kept for this machine" : "from AWS_*"
        let facts: [(String, String?)] =
            [
                ("url", address.description), ("endpoint", address.endpoint), ("region", address.region),
                ("credentials", credentials), ("ca file", address.trust.authorityFile),
            ] + address.trust.pins.map { ("pin", $0.description) }
            + [
                ("folder", folder), ("format", "\(format)"), ("device", device.short), ("role", role?.description),
                ("paper key", format == 1 ? nil : hasRecoveryKey ? "made" : "none"), ("epoch", "\(epoch)"),
                ("queued", queued.counting("change")),
            ]
            + conflicts.map { ("conflict", $0.name.description) }
        return facts.compactMap { label, value in value.map { [label, $0] } }
    }
}

extension DeviceSummary {
    var json: JSON {
        [
            "id": JSON(id.description), "name": JSON(name), "state": JSON(state.rawValue),
            "this_device": JSON(isThisDevice), "added": JSON(added), "invited_by": JSON(invitedBy?.description),
            "last_seen": JSON(lastSeen), "expires": JSON(expires), "role": JSON(role.description),
        ]
    }

    /// How a message names it.
    var title: String { "device \(id.short)\(name.map { " (\($0.quoted))" } ?? "")" }

    func cells(among devices: [Self]) -> [String] {
        let inviter = devices.first { $0.id == invitedBy }.map { "invited by \($0.name?.printable ?? $0.id.short)" }
        let time = expires.map { "until \($0)" } ?? (isThisDevice ? "this device" : lastSeen.map { "seen \($0)" })
        return [id.short, name?.printable ?? "-", state.rawValue, role.description, inviter ?? "-", time ?? ""]
    }
}

extension Console {
    /// Prints the items that a revoked device or a removed grant could have read. An unused invitation has nil.
    func result(exposing items: [(name: ItemName, exists: Bool)]?, adding facts: JSON) throws {
        if let items { note("it could have read \(items.count.counting("item"))\(items.isEmpty ? "" : ":")") }
        let names = { (exists: Bool) in JSON((items ?? []).filter { $0.exists == exists }.map(\.name.description)) }
        try result(facts.adding(["exposed": names(true), "exposed_removed": names(false), "warnings": JSON(warnings)]))
        {
            (items ?? []).map { "\($0.name)\($0.exists ? "" : " (removed)")" }
        }
    }
}
