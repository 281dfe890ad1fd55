import Membership
import Store
import VaultBasics

/// An enrolled key's status in the membership chain, which decides all that the key may do.
enum KeyRole {
    /// The operator's token enrolled it, to bring the chain.
    case founder
    /// An open invitation enrolled it, and it has yet to join.
    case guest(ID<Device>)
    /// The paper key enrolled it, and it has yet to be added.
    case rescuer
    /// The key of a live grant.
    case job(ID<Device>)
    case member(Member)
    /// A watch key, or one that its device has replaced.
    case watcher(Member)
    case revoked(Member)
    /// It has no place in the chain, as when its invitation has expired.
    case outsider

    /// `isAlone` tells whether the account has no other key.
    init(of key: EnrolledKey, in chain: Chain, at now: Timestamp, isAlone: () throws -> Bool) rethrows {
        if let (link, member) = chain.holder(ofKey: key.id) {
            // A key that one invitation enrolled must not pass for a device that joined by another invitation.
            let isOwn =
                key.sponsor.map { $0 == link.entry.author && !link.isByDevice || $0 == key.id }
                ?? (link === chain.links[0])
            self =
                !isOwn
                ? .outsider : !member.isIn ? .revoked(member) : link === member.key ? .member(member) : .watcher(member)
        } else if let id = key.sponsor {
            if chain.invitation(id, openAt: now) != nil {
                self = .guest(id)
            } else if id == key.id, chain.grant(id, liveAt: now) != nil {
                self = .job(id)
            } else if let (_, member) = chain.holder(ofKey: id) {
                self = member.isIn ? .watcher(member) : .revoked(member)
            } else {
                self = chain.recovery?.change.recoveryKey?.id == id ? .rescuer : .outsider
            }
        } else {
            self = try isAlone() ? .founder : .outsider
        }
    }

    var isActive: Bool {
        switch self {
        case .founder, .guest, .rescuer, .job, .member: true
        case .watcher, .revoked, .outsider: false
        }
    }

    var refusal: Refusal { if case .revoked = self { .revoked } else { .forbidden } }

    func check(_ route: Route, in chain: Chain) throws { if !permits(route, in: chain) { throw refusal } }

    /// The entries that a key which is not active may read. A revocation of format 1 is the last for its device.
    func visibleEntries(of chain: Chain) -> [Link] {
        guard case .revoked(let member) = self, let last = member.drops.last,
            member.drops.allSatisfy({ $0.entry.format == 1 })
        else { return chain.links }
        return chain.links.filter(last.reaches)
    }

    /// Whether the key `id` may add a valid entry, which `chain` has already.
    func mayAdd(_ link: Link, to chain: Chain, by id: ID<Device>) -> Bool {
        switch self {
        case .founder: return true
        case .member(let member) where member.role == .admin: return true
        case .outsider: return false
        default: guard chain.counts(link) else { return false }
        }
        // The paper key outranks whoever has shut out the device that brings its entry.
        if !link.isByDevice, !link.change.isJoin { return true }
        switch self {
        case .guest(let invitation): return link.change.isJoin && link.keyID == id && link.entry.author == invitation
        case .member: return !chain.graph.isCrowded
        default: return false
        }
    }

    private func permits(_ route: Route, in chain: Chain) -> Bool {
        let isRead = !route.isWrite
        if route.area == .members, route.action == .delete { return false }
        switch (self, route.area) {
        case (.outsider, _): return false
        case (.job(let id), let area):
            return isRead
                && (area == .members || area == .grants && route.owner == id.description
                    || area == .blobs && route.action == .get)
        case (.revoked, .members) where route.action == .get:
            return visibleEntries(of: chain).contains { $0.head == route.head }
        case (.revoked, .members) where route.action == .put: return chain.recovery != nil
        case (_, .members): return true
        case (.member, _) where isRead, (.rescuer, _) where isRead: return true
        case (.member(let member), .receipts), (.watcher(let member), .receipts), (.revoked(let member), .receipts):
            return route.action == .put && route.owner == member.id.description
        case (.guest(let invitation), .invitations):
            return route.action != .put && route.owner == invitation.description
        case (.member(let member), _):
            return route.action == .put
                ? Self.mayPut(route, by: member, in: chain) : Self.mayDelete(route, by: member, in: chain)
        default: return false
        }
    }

    private static func mayPut(_ route: Route, by member: Member, in chain: Chain) -> Bool {
        switch route.area {
        case .devices: member.feeds.contains { $0.end == nil && $0.id.description == route.owner }
        case .blobs: member.role >= .writer
        case .grants: member.role >= .writer && chain.grants.contains { $0.grant.id.description == route.owner }
        case .invitations: member.role == .admin
        case .checkpoints: member.role == .admin && chain.format > 1 && route.owner == member.id.description
        default: false
        }
    }

    private static func mayDelete(_ route: Route, by member: Member, in chain: Chain) -> Bool {
        if route.area == .invitations {
            return member.role == .admin || route.owner == member.invitation?.change.invitation?.id.description
        }
        if route.area == .grants { return member.role >= .writer }
        guard member.role == .admin else { return false }
        if route.area == .checkpoints, route.owner == member.id.description { return true }
        guard chain.compactions.contains(where: { $0.entry.author == member.id }), let number = route.head?.number
        else { return false }
        switch route.area {
        case .devices:
            guard let feed = ID<Feed>(hex: route.owner ?? "").flatMap(chain.feed) else { return false }
            let cover = chain.covered[feed.id]?.number ?? 0
            return number <= cover || feed.end.map { $0.number <= cover } == true
        case .checkpoints:
            return !chain.latestCompactions.contains {
                $0.entry.author.description == route.owner && number >= $0.change.compaction?.index.number ?? 0
            }
        default: return route.area == .blobs
        }
    }
}

extension Chain {
    func invitation(_ id: ID<Device>, openAt now: Timestamp) -> Invitation? {
        invitations.map(\.invitation).first { $0.id == id && $0.isUsable(at: now) }
    }

    func grant(_ id: ID<Device>, liveAt now: Timestamp) -> Grant? {
        grants.map(\.grant).first { $0.id == id && !$0.isExpired(at: now) }
    }

    /// The entry that gave a device the keys with that id, and the device.
    func holder(ofKey id: ID<Device>) -> (link: Link, member: Member)? {
        if let member = member(id) { return (member.admission, member) }
        guard let link = links.first(where: { $0.keyID == id }),
            let member = link.change.device.flatMap({ member($0.id) })
        else { return nil }
        return (link, member)
    }
}
