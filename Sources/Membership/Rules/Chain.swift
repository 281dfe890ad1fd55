import VaultBasics
import VaultCrypto

/// An account's membership: who is in with which role, as it follows from a set of valid entries.
package struct Chain: Sendable {
    /// How many entries there may be before only those that shut a device out, or merge, can be made.
    package static let lengthLimit = 4096
    package static let deviceLimit = 1024
    package static let memberLimit = 128
    package static let invitationLimit = 32
    package static let grantLimit = 64
    package static let feedLimit = 2048

    package static let full = VaultError(
        .usage, "the account has had too many devices, invitations or grants",
        remedy: "revoke those that `vaultctl device list` shows unused, or start afresh with a new remote")

    package let graph: EntryGraph
    /// The entry of the paper key that this device trusts whatever the others say.
    package let pin: Head
    /// Every device that was ever added, in order of joining.
    package let members: [Member]
    package private(set) var invitations: [(invitation: Invitation, link: Link)] = []
    /// Unused invitations that something other than their own closing has ended. A backdated join could still use one.
    package private(set) var lapsedInvitations: [ID<Device>] = []
    /// The entry of the current paper key.
    package private(set) var recovery: Link?
    /// The entries that shut out or demote a device, and that the rules cannot decide. Sync stops while there are any.
    package private(set) var deadlock: [Link] = []
    /// For each feed, the last segment that a checkpoint has taken the place of.
    package private(set) var covered: [ID<Feed>: Head] = [:]
    let verdicts: Verdicts

    /// Whether the account has a paper key, even one that is contested. No admin can then make another.
    package var hasClaimedPaperKey: Bool { links.contains { $0.change.recoveryKey != nil && !isVoid($0) } }
    private let memberIndex: [ID<Device>: Int]
    private let feedIndex: [ID<Feed>: Feed]

    package init(_ graph: EntryGraph = EntryGraph(), pin: Head = .none) {
        let (links, verdicts) = (graph.links, Verdicts(of: graph, pin: pin))
        let signed = Dictionary(grouping: links, by: \.key)
        var about: [ID<Device>: [Link]] = [:]
        for link in links {
            let named = link.change.targets + [link.change.device?.id, link.appointed?.device].compactMap(\.self)
            for id in Set(named) { about[id, default: []].append(link) }
        }
        (self.graph, self.pin, self.verdicts) = (graph, pin, verdicts)
        members = about.compactMap { Member($0, about: $1, signed: signed, verdicts: verdicts) }
            .sorted { $0.admission.head < $1.admission.head }
        memberIndex = Dictionary(uniqueKeysWithValues: zip(members.map(\.id), 0...))
        feedIndex = Dictionary(members.flatMap(\.feeds).map { ($0.id, $0) }) { first, _ in first }

        let standing = links.filter { !isVoid($0) }
        findInvitations(among: standing, signed: signed)
        let keys = standing.filter { link in
            link.change.recoveryKey != nil && counts(link)
                && !signed[link.index, default: []].contains { $0.retiresKey && !isVoid($0) }
        }
        recovery = keys.count == 1 ? keys[0] : nil
        let settlements = standing.filter { $0.change.settlement != nil && counts($0) }
        deadlock = standing.filter { link in
            !counts(link) && !link.change.targets.isEmpty && !settlements.contains { $0.reaches(link) }
        }
        for link in compactions { covered.merge(link.change.compaction?.covers ?? [:], uniquingKeysWith: max) }
    }

    package var links: [Link] { graph.links }
    package var format: Int { graph.format }
    /// The entries that no other follows, in order.
    package var tips: [Head] { graph.tips.sorted() }
    /// The entry with the highest number. In format 1 it is the last.
    package var head: Head { graph.tips.max() ?? .none }
    package var feeds: [Feed] { members.flatMap(\.feeds) }

    /// The name of the account's folder in a store, once there is a first entry.
    package var folder: String? { links.first.map { Self.folder(startingWith: $0.head.digest) } }
    package static func folder(startingWith first: Digest) -> String { first.bytes.prefix(16).hex }

    package subscript(head: Head) -> Link? { graph[head] }
    package func member(_ id: ID<Device>) -> Member? { memberIndex[id].map { members[$0] } }
    package func feed(_ id: ID<Feed>) -> Feed? { feedIndex[id] }
    package func counts(_ link: Link) -> Bool { verdicts.counting.contains(link) }
    package func isVoid(_ link: Link) -> Bool { verdicts.void.contains(link) }

    /// The grants that nothing has ended, expired ones too. Even a void entry closes one, so that none comes back.
    package var grants: [(grant: Grant, link: Link)] {
        var ended = Set(links.flatMap(\.entry.closed))
        return links.compactMap { link in
            guard let grant = link.change.grant, counts(link), isStillAdmin(link), ended.insert(grant.id).inserted
            else { return nil }
            return (grant, link)
        }
    }

    /// The entry that orders `member` to wipe, if there is one that it must obey now.
    package func wipeOrder(for member: Member) -> Link? {
        guard deadlock.isEmpty else { return nil }
        return member.drops.last { counts($0) && $0.change.cut(of: member.id)?.wipes == true && isStillAdmin($0) }
    }

    /// The undecided entries that stand in the way of `member`, or of what it has signed.
    package func obstacles(to member: Member) -> [Link] {
        var waiting = links.filter { $0.isByDevice && $0.entry.author == member.id } + [member.admission]
        var (seen, against) = (LinkSet(), LinkSet())
        while let link = waiting.popLast() {
            guard !seen.contains(link) else { continue }
            seen.insert(link)
            against.formUnion(verdicts.opposers[link.index])
            waiting += verdicts.basis(of: link)
        }
        return links.filter {
            !counts($0) && !isVoid($0) && !seen.contains($0)
                && (against.contains($0) || $0.change.targets.contains(member.id))
        }
    }

    /// The chain with one more entry, which must be valid. In format 1 it must also be one that could come next.
    package func adding(_ bytes: Bytes, keepingBytes: Bool = true) throws -> Chain {
        var graph = graph
        let link = try graph.add(bytes, keepingBytes: keepingBytes)
        let longer = Chain(graph, pin: pin)
        if link.entry.format == 1 { try checkLine(continuedBy: link, in: longer) }
        return longer
    }

    /// The chain as it would be with `draft`, which is not yet sealed or signed.
    package func previewing(_ draft: Entry) throws -> Chain { Chain(try graph.previewing(draft), pin: pin) }

    /// Throws if the account has outgrown its limits. Enough entries stay free to revoke every device.
    package func checkLimits() throws {
        let devices = members.count(where: \.isIn)
        guard members.count <= Self.deviceLimit, devices <= Self.memberLimit,
            invitations.count <= Self.invitationLimit, grants.count <= Self.grantLimit,
            links.count + devices <= Self.lengthLimit
        else { throw Self.full }
    }

    /// The public keys of the devices that are in and of the open invitations.
    var recipients: [PublicKey] { members.filter(\.isIn).map(\.device.boxKey) + invitations.map(\.invitation.boxKey) }

    var audience: Digest {
        Digest(of: recipients.map(\.bytes).sorted { $0.lexicographicallyPrecedes($1) }.flatMap(\.self)[...])
    }

    /// Whether the author of an admin's entry is in, and is an admin by the appointment that the entry rests on.
    package func isStillAdmin(_ link: Link) -> Bool {
        guard let author = member(link.entry.author), author.isIn else { return false }
        return author.appointments.contains { $0.link.index == link.appointment && $0.role == .admin }
    }

    private mutating func findInvitations(among standing: [Link], signed: [Int?: [Link]]) {
        let closed = Set(standing.flatMap(\.entry.closed))
        var revoked = LinkSet()
        for link in standing where link.change.isRevocation { revoked.formUnion(link.reach) }
        for link in standing {
            guard let invitation = link.change.invitation, signed[link.index] == nil, !closed.contains(invitation.id),
                link.entry.format == format
            else { continue }
            if counts(link), !revoked.contains(link), isStillAdmin(link) {
                invitations.append((invitation, link))
            } else {
                lapsedInvitations.append(invitation.id)
            }
        }
    }
}
