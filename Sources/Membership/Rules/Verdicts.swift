import VaultBasics

/// Decides which entries count and which are void, from the graph alone. What is neither is *undecided*.
///
/// An entry counts if all that it rests on count, and all that oppose it are void. It is void if one that it rests on
/// is void, or one that opposes it counts. No clock takes part, so backdating only puts an entry beside more others.
struct Verdicts: Sendable {
    private(set) var counting = LinkSet()
    private(set) var void = LinkSet()
    /// For each link, those that oppose it.
    private(set) var opposers: [LinkSet]
    private let links: [Link]

    /// The `pin` is the entry of a paper key that counts whatever opposes it.
    init(of graph: EntryGraph, pin: Head) {
        links = graph.links
        opposers = Array(repeating: LinkSet(), count: links.count)
        opposeLossOfRights()
        opposeLateJoins()
        opposeRetiredKeys()
        opposeForRecoveryKeys(in: graph)

        var pinned = graph[pin]
        while let link = pinned, link.change.recoveryKey != nil {
            counting.insert(link)
            pinned = link.key.map { links[$0] }
        }
        var open = links.filter { !counting.contains($0) }
        while case let left = open.filter({ !decide($0) }), left.count < open.count { open = left }
    }

    /// The links that gave the author of `link` its keys and its role.
    func basis(of link: Link) -> [Link] { [link.key, link.appointment].compactMap { $0.map { links[$0] } } }

    private mutating func decide(_ link: Link) -> Bool {
        let (basis, against) = (basis(of: link), opposers[link.index])
        if basis.contains(where: void.contains) || against.intersects(counting) {
            void.insert(link)
        } else if basis.allSatisfy(counting.contains), against.isSubset(of: void) {
            counting.insert(link)
        } else {
            return false
        }
        return true
    }

    /// No entry opposes itself or its own past.
    private mutating func oppose(_ victims: some Sequence<Link>, by link: Link) {
        for victim in victims where !link.reaches(victim) { opposers[victim.index].insert(link) }
    }

    /// A revocation or a lower role opposes what the device does with the right that it takes away.
    private mutating func opposeLossOfRights() {
        // Each device's own entries, and the joins by its invitations, with the entry that needed its role.
        var acts: [ID<Device>: [(link: Link, signed: Link)]] = [:]
        for link in links {
            let signed = link.change.isJoin ? basis(of: link)[0] : link
            if signed.isByDevice { acts[signed.entry.author, default: []].append((link, signed)) }
        }
        for link in links {
            for cut in link.change.drops { oppose(acts[cut.device, default: []].map(\.link), by: link) }
            guard case .role(let role, let cut) = link.change else { continue }
            let beyond = acts[cut.device, default: []].filter { _, signed in
                guard let need = signed.change.need, let appointment = signed.appointment else { return false }
                return need > role && !links[appointment].reaches(link)
            }
            oppose(beyond.map(\.link), by: link)
        }
    }

    private mutating func opposeLateJoins() {
        let joins = links.filter(\.change.isJoin)
        let byInvitation = Dictionary(grouping: joins, by: \.entry.author)
        for link in links {
            oppose(link.entry.closed.flatMap { byInvitation[$0] ?? [] }, by: link)
            if link.change.isRevocation {
                oppose(joins.filter { $0.reaches(link) && link.reaches(basis(of: $0)[0]) }, by: link)
            }
            // A join of format 1 may claim any id, so none is taken on trust beside these.
            if link.change == .upgrade || link.change.isRevocation && link.entry.format == 1 {
                oppose(joins.filter { $0.entry.format == 1 && $0.isBeside(link) }, by: link)
            }
        }
    }

    /// A key signs nothing after it is retired. Where it has signed two branches, the one that an admin built on wins.
    private mutating func opposeRetiredKeys() {
        let authoritative = links.filter(\.isAuthoritative)
        for (key, signed) in Dictionary(grouping: links, by: \.key) where key != nil {
            let retiring = signed.filter(\.retiresKey)
            for link in retiring { oppose(signed, by: link) }
            for victim in signed {
                let rivals = (victim.retiresKey ? signed : retiring).filter {
                    $0.change != .merge && $0.isBeside(victim)
                }
                guard !rivals.isEmpty, case let set = LinkSet(rivals) else { continue }
                for link in authoritative where link.isBeside(victim) && link.reach.intersects(set) {
                    oppose([victim], by: link)
                }
            }
        }
    }

    /// Only the paper key can replace itself, and what it dismisses is void, even in its own past.
    private mutating func opposeForRecoveryKeys(in graph: EntryGraph) {
        let keys = links.filter { $0.change.recoveryKey != nil }
        let byAdmins = keys.filter(\.isByDevice)
        for link in keys { oppose(byAdmins, by: link) }
        for link in links {
            for dismissed in link.change.settlement?.dismissed.compactMap({ graph[$0] }) ?? []
            where dismissed !== link {
                opposers[dismissed.index].insert(link)
            }
        }
    }
}
