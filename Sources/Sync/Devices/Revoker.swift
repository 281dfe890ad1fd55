import Membership
import VaultBasics
import VaultModel

/// How a device is to be revoked.
package struct RevocationTerms {
    /// Whether to order it to destroy its copy of the account.
    package var wipes: Bool
    /// Whether to refuse what it has sent since this device last synced. Otherwise that is taken first.
    package var discards: Bool
    /// Whether to do the same to the devices that it invited, and to those that they did.
    package var includesInvited: Bool

    package init(wipes: Bool = false, discards: Bool = false, includesInvited: Bool = false) {
        (self.wipes, self.discards, self.includesInvited) = (wipes, discards, includesInvited)
    }
}

/// What a revocation did.
package struct RevocationReport {
    package let device: DeviceSummary
    /// The devices that it had invited, and that were revoked with it.
    package var invited: [DeviceSummary] = []
    /// Those of them that are still in.
    package var spared: [DeviceSummary] = []
    /// The items that the device could have read, and whether each still exists. An unused invitation read none.
    package var exposed: [(name: ItemName, exists: Bool)] = []
    /// Failures of the sync that followed. They do not undo the revocation.
    package var problems: [VaultError] = []
}

/// Takes rights away: it revokes a device, withdraws an invitation, or changes a role.
struct Revoker {
    let local: LocalDevice

    /// Drops a device, or withdraws an invitation.
    func revoke(_ reference: String, on terms: RevocationTerms) throws -> RevocationReport {
        let target = try find(reference, toDo: "revoke itself")
        guard let member = local.chain.member(target.id) else { return try withdraw(target) }
        guard local.chain.format > 1 || !terms.includesInvited else { throw VaultError.needsUpgrade }
        let chosen = { [member.id] + (terms.includesInvited ? invited(by: member.id) : []) }
        let due = {
            chosen().compactMap(local.chain.member).filter {
                $0.drops.isEmpty || terms.wipes && local.chain.wipeOrder(for: $0) == nil
            }
        }
        if !due().isEmpty {
            guard local.chain.format > 1 || member.drops.isEmpty else {
                if member.drops.contains(where: { $0.change.cut(of: member.id)?.wipes == true }) {
                    return try report(member, terms)
                }
                throw VaultError(
                    .conflict,
                    "\(local.describe(member.id)) is revoked already, and in format 1 can be given no more orders",
                    remedy: "run `vaultctl remote upgrade` first, or `vaultctl wipe --account NAME` on that device")
            }
            // In a store that the account has left, nobody would see the revocation.
            try Relocation(local: local).check(unlessBy: chosen())
            if !terms.discards {
                try takeLastChanges(of: due().filter(\.isIn).map(\.id), orElse: "nothing was revoked")
            }
            try EntryWriter(local: local).append {
                let members = due().isEmpty ? chosen().compactMap(local.chain.member) : due()
                return .revoke(members.map { local.cut(of: $0, wiping: terms.wipes) })
            }
        }
        return try report(member, terms)
    }

    /// Returns the device, and failures of the sync that followed.
    func setRole(of reference: String, to role: Role) throws -> (device: DeviceSummary, problems: [VaultError]) {
        try local.requireAdmin()
        // As it takes another admin, the last one stays.
        let target = try find(reference, toDo: "change its own role")
        let current = { () throws -> Member in
            if let member = local.chain.member(target.id), member.isIn { return member }
            throw VaultError(
                .conflict, "\(reference.quoted) is not a device that is in",
                remedy: "an invitation gets its role from `vaultctl device invite --role`")
        }
        guard try current().role != role else { return (target, []) }
        try Relocation(local: local).check()
        if role == .reader {
            try takeLastChanges(of: [target.id], orElse: "its role is unchanged", hint: "try again, or revoke it")
        }
        try EntryWriter(local: local).append { .role(role, try local.cut(of: current())) }
        let problems = try announce()
        return (try DeviceListing(local: local).find(target.id.description), problems)
    }

    private func find(_ reference: String, toDo act: String) throws -> DeviceSummary {
        try ChainUpdater(local: local).pull()
        try EntryWriter.require(.admin, of: local)
        if local.remote.stage != .syncing { try Joiner(local: local).loadCheckpoint() }
        let target = try DeviceListing(local: local).find(reference)
        guard target.id != local.id else {
            throw VaultError(
                .usage, "a device cannot \(act)",
                remedy: "have another admin do that; `vaultctl remote remove` stops this one syncing")
        }
        return target
    }

    /// The devices that came in through `device`, but for this one and those that came in through this one.
    private func invited(by device: ID<Device>) -> [ID<Device>] {
        var found: [ID<Device>] = []
        for member in local.chain.members where member.id != local.id {
            if let inviter = member.invitation?.entry.author, inviter == device || found.contains(inviter) {
                found.append(member.id)
            }
        }
        return found
    }

    private func report(_ member: Member, _ terms: RevocationTerms) throws -> RevocationReport {
        // The device could read what others have sent too, so that is fetched before the exposed items are listed.
        try failure { try SyncRun(local: local).receive() }
        let (exposed, problems) = try (local.replica.sharedItems(), announce())
        let listing = DeviceListing(local: local)
        let others = try invited(by: member.id).map { try listing.find($0.description) }
        return RevocationReport(
            device: try listing.find(member.id.description), invited: terms.includesInvited ? others : [],
            spared: others.filter { $0.state == .active }, exposed: exposed, problems: problems)
    }

    /// If the store hides the entry from another device, a segment of the new epoch makes that device stop sending.
    private func announce() throws -> [VaultError] {
        try failure { try SyncRun(local: local).run(announcing: true) }.map { [$0] } ?? local.report.partialFailures
    }

    /// Receives the devices' last segments or throws, as the cut refuses for good any that are missed.
    private func takeLastChanges(
        of devices: [ID<Device>], orElse outcome: String,
        hint: String = "try again, or add --discard to go without its latest changes"
    ) throws {
        var stall: VaultError?
        let error = try failure { stall = devices.lazy.compactMap(try SyncRun(local: local).receive().failure).first }
        if let failure = error ?? stall, !devices.isEmpty { throw failure.about(outcome).advising(hint) }
    }

    private func withdraw(_ invitation: DeviceSummary) throws -> RevocationReport {
        try EntryWriter(local: local).append(closing: { [invitation.id] }) {
            guard local.chain.invitations.contains(where: { $0.invitation.id == invitation.id }) else {
                throw VaultError(
                    .conflict, "that invitation has just been used or closed", remedy: "see `vaultctl device list`")
            }
            return .close
        }
        return RevocationReport(device: invitation)
    }

    /// Returns the error that `body` throws, unless it says that this device's own standing has changed.
    @discardableResult private func failure(of body: () throws -> Void) throws -> VaultError? {
        do { try body() } catch let error as VaultError
            where error.cause != .remoteWipe && error.reason != "revoked" && error.reason != "deadlock"
        {
            return error
        }
        return nil
    }
}

extension LocalDevice {
    /// Ends the feeds of `member` at what this device has accepted. An end that an admin has set stays.
    func cut(of member: Member, wiping: Bool = false) -> Cut {
        let ends = member.feeds.map { feed in
            let accepted = cursor(of: feed.id).head
            return (
                feed.id, feed.end.map { feed.isCutByAdmin || $0.number <= accepted.number ? $0 : accepted } ?? accepted
            )
        }
        return Cut(device: member.id, ends: Dictionary(ends) { $1 }, wipes: wiping)
    }
}
