import Membership
import SyncFormats
import VaultBasics

/// A device or an open invitation, as `device list` shows it.
package struct DeviceSummary {
    package enum State: String {
        case active, revoked, invited, expired
        /// Revoked with an order to wipe, and no receipt has come.
        case wipeOrdered = "wipe-ordered"
        case wiped
    }

    package let id: ID<Device>
    package var name: String?
    package var state: State
    package var role: Role
    package var isThisDevice = false
    /// When it joined, or the invitation was made.
    package var added: Timestamp?
    package var invitedBy: ID<Device>?
    /// The time of its last segment or of its receipt, by its own clock.
    package var lastSeen: Timestamp?
    package var expires: Timestamp?
}

/// Lists an account's devices and open invitations, and finds one by its name or id.
struct DeviceListing {
    let local: LocalDevice

    func devices() -> [DeviceSummary] {
        let members = local.chain.members.map { member in
            let added = member.admission.entry.time
            let isOrdered =
                local.chain.format == 1 ? !orders(to: member).isEmpty : local.chain.wipeOrder(for: member) != nil
            return DeviceSummary(
                id: member.id, name: local.name(of: member),
                state: member.isIn ? .active : isOrdered ? .wipeOrdered : .revoked, role: member.role,
                isThisDevice: member.id == local.id, added: added, invitedBy: member.invitation?.entry.author,
                lastSeen: member.feeds.compactMap { local.cursors[$0.id]?.time }.filter { $0.seconds > 0 }.max()
                    ?? added)
        }
        return members
            + local.chain.invitations.map { invitation, link in
                DeviceSummary(
                    id: invitation.id, state: invitation.isUsable(at: local.now) ? .invited : .expired,
                    role: invitation.role,
                    added: link.entry.time, invitedBy: link.entry.author, expires: invitation.expires)
            }
    }

    /// The list, brought up to date with each device's newest segment and wipe receipt in the store.
    func devicesInStore() throws -> [DeviceSummary] {
        try ChainUpdater(local: local).pull()
        return try devices().map { summary in
            var summary = summary
            guard let member = local.chain.member(summary.id), !summary.isThisDevice else { return summary }
            if let feed = member.openFeed, let time = try SegmentStore(feed, for: local).latestTime() {
                summary.lastSeen = time
            }
            guard case let orders = orders(to: member), !orders.isEmpty,
                let receipt = try local.folder().get(Receipt.name(of: member.id), limit: Receipt.sizeLimit)
            else { return summary }
            // It may have been wiped before it heard that its last keys were taken.
            let keys = local.chain.links.compactMap(\.change.device).filter { $0.id == member.id }
            if let time = keys.compactMap({ Receipt.time(in: receipt, for: orders, signedBy: $0.signingKey) }).first {
                (summary.state, summary.lastSeen) = (.wiped, time.seconds > 0 ? time : summary.lastSeen)
            }
            return summary
        }
    }

    private func orders(to member: Member) -> [Head] {
        local.chain.links.filter { $0.change.drops.contains { $0.device == member.id && $0.wipes } }.map(\.head)
    }

    /// The device or invitation with that id, or the start of it, or else the one device with that name.
    func find(_ reference: String, preferringActive: Bool = true) throws -> DeviceSummary {
        let all = devices()
        // A thief may use another device's id as its name, so a match by name and one by id count the same.
        var found = all.filter { device in
            device.name == reference.nfc
                || reference.count >= 4 && device.id.description.hasPrefix(reference.lowercased())
        }
        let preferred = found.filter { ($0.state == .active) == preferringActive }
        if !preferred.isEmpty, found.allSatisfy({ $0.name == reference.nfc }) { found = preferred }
        if let exact = all.first(where: { $0.id.description == reference }) { found = [exact] }
        guard let first = found.first else {
            throw VaultError(
                .notFound, "there is no device \(reference.quoted)", remedy: "`vaultctl device list` shows them")
        }
        guard found.count == 1 else {
            throw VaultError(
                .usage, "\(reference.quoted) fits several devices",
                remedy: "give one of \(found.map(\.id.description).joined(separator: ", "))")
        }
        return first
    }
}
