import Membership
import VaultBasics

/// One sync: it updates the chain, receives, sends, and then publishes for the grants.
struct SyncRun {
    let local: LocalDevice

    /// Takes in what others have sent, and sends what is queued. Partial failures go in the report.
    @discardableResult func run(announcing: Bool = false) throws -> Receiver {
        var receiver = try exchange(announcing: announcing)
        // Another writer may have published what this one has yet to receive.
        for attempt in 1...4 where receiver.isChainComplete {
            let waits = try GrantPublisher(local: local, after: receiver).run()
            guard !waits.isEmpty, attempt < 4, local.report.partialFailures.isEmpty else {
                local.report.partialFailures += waits
                break
            }
            receiver = try exchange(announcing: false)
        }
        try Inviter(local: local).tidy()
        local.report.queued = try Outbox.unsentCount(in: local.replica)
        local.report.conflicts = try local.replica.conflicts()
        local.report.disputed = try Disputes.names(in: local.replica)
        if receiver.partialFailures.isEmpty { try SyncStatus.noteSync(of: local.replica) }
        return receiver
    }

    private func exchange(announcing: Bool) throws -> Receiver {
        var receiver = try receive()
        while try Disputes(local: local).settle() { receiver = try receive() }
        guard receiver.isChainComplete else { return receiver }
        // A new segment shows the others that a lost one is missing.
        do { try Sender(local: local).run(announcing: announcing || receiver.lacksOwnSegment) } catch let failure
            as PartialFailure
        {
            local.report.partialFailures.append(failure.error)
        }
        return receiver
    }

    @discardableResult func receive() throws -> Receiver {
        // The chain is read before policy is checked, so that a policy cannot block a wipe order.
        if local.remote.stage != .founding { try ChainUpdater(local: local).pull() }
        do { try local.replica.check(.sync) } catch let error as VaultError where error.kind == .denied {
            throw try Outbox(local: local).addingUnsentCount(to: error)
        }
        if local.remote.stage == .founding { try ChainUpdater(local: local).pull() }
        if local.remote.stage != .syncing { try Joiner(local: local).loadCheckpoint() }
        // What was lost goes back first, so that later changes find their parents.
        do { try Refetch(local: local).run() } catch let failure as PartialFailure {
            local.replica.environment.warn("what was lost to damage cannot be fetched yet: \(failure.error.problem)")
        }
        let receiver = Receiver(local: local)
        try receiver.run()
        local.report.partialFailures = receiver.partialFailures
        try JoinLosses(replica: local.replica).warnOfLostValues(isComplete: receiver.partialFailures.isEmpty)
        return receiver
    }

    /// Syncs, and throws unless this device then holds just what the others accept.
    @discardableResult func runCleanly() throws -> Receiver {
        let receiver = try run()
        if let failure = local.report.partialFailures.first { throw failure }
        guard local.report.disputed.isEmpty else { throw VaultError.disputed(local.report.disputed) }
        return receiver
    }
}
