import VaultBasics
import VaultItems
import VaultModel

/// What a sync did, and what it left undone.
package struct SyncReport {
    /// Whether this was the first contact of the account's first device.
    package internal(set) var hasFounded = false
    /// How many versions and removals were sent.
    package internal(set) var sent = 0
    /// How many times an item was changed by what arrived.
    package internal(set) var received = 0
    /// How many versions and removals still wait to be sent.
    package internal(set) var queued = 0
    /// Who has joined or been revoked since the last contact.
    package internal(set) var news: [String] = []
    package internal(set) var conflicts: [Conflict] = []
    /// Items that took changes from a revoked device, which the other devices refuse.
    package internal(set) var disputed: [ItemName] = []
    /// Failures that stopped only a part of the work.
    package internal(set) var partialFailures: [VaultError] = []

    /// Whether a checkpoint has asked this device to send again what it lacks.
    var isResending = false

    /// Everything that needs attention, the gravest first.
    package var problems: [VaultError] {
        var problems = partialFailures
        if !disputed.isEmpty { problems.append(.disputed(disputed)) }
        problems += conflicts.map { VaultError(.conflict, $0.problem, remedy: Conflict.remedy) }
        let order: [VaultError.Kind] = [.damaged, .unsupported, .denied, .conflict]
        return order.flatMap { kind in problems.filter { $0.kind == kind } }
            + problems.filter { !order.contains($0.kind) }
    }
}

extension VaultError {
    static func disputed(_ names: [ItemName]) -> Self {
        let listed = names.prefix(20).map(\.quoted).joined(separator: ", ")
        return Self(
            .conflict,
            "this device took changes from a revoked device that the others refuse, to \(listed)"
                + (names.count > 20 ? " and \((names.count - 20).counting("other"))" : ""),
            remedy:
                "to pass them on, removals too, run `vaultctl sync --vouch`; to refuse them, `put` or `rm` each item"
        )
    }
}
