import VaultBasics
import VaultCrypto

/// A numbered series of one device's segments. It has one for each pair of its keys and an appointment that lets it write.
package struct Feed: Sendable {
    package let id: ID<Feed>
    package let device: ID<Device>
    package let signingKey: VerifyingKey
    /// The last segment that counts, or nil while the feed is open.
    package let end: Head?
    /// Whether an admin has set that end, and not the device itself.
    package let isCutByAdmin: Bool
}

/// A device that some entry adds to the account, and what has become of it.
package struct Member: Sendable {
    /// The entry that added it.
    package let admission: Link
    /// The entry that opened its invitation. The founder has none, and nor has a device that the paper key added.
    package let invitation: Link?
    /// The entry with its current keys, and those keys.
    package let key: Link
    package let device: Device
    package let role: Role
    package let isIn: Bool
    /// The entries that shut it out, and are not void.
    package let drops: [Link]
    package let feeds: [Feed]
    /// The appointments that count, each with the role that it still gives.
    let appointments: [(link: Link, role: Role)]

    package var id: ID<Device> { device.id }
    /// The entry that gives it its role.
    package var appointment: Link? { appointments.first { $0.role == role }?.link }
    /// The feed that it writes to. Two appointments beside each other open two.
    package var openFeed: Feed? { feeds.filter { $0.end == nil }.min { $0.id.description < $1.id.description } }

    /// `about` holds every link that gives the device keys or a role, or drops it. `signed` groups all links by their key.
    init?(_ id: ID<Device>, about: [Link], signed: [Int?: [Link]], verdicts: Verdicts) {
        let (counts, stands) = (verdicts.counting.contains, { !verdicts.void.contains($0) })
        let keys = about.filter { $0.change.device?.id == id }
        let admissions = keys.filter { $0.appointed != nil }
        guard let admission = admissions.first(where: counts) ?? admissions.first else { return nil }

        // Two void retirements still show that a key is in two hands.
        let retirements = { (key: Link) -> [Link] in
            let all = signed[key.index, default: []].filter(\.retiresKey)
            return all.count > 1 ? all : all.filter(stands)
        }
        let live = keys.filter { counts($0) && retirements($0).isEmpty }
        let drops = about.filter { stands($0) && $0.change.drops.contains { $0.device == id } }
        let roleChanges = about.filter { link in
            if case .role = link.change { stands(link) } else { false }
        }
        let given = about.filter { $0.appointed?.device == id }
        let lowerings = { (appointment: Link) in roleChanges.filter { !appointment.reaches($0) } }
        appointments = given.filter(counts).map {
            ($0, ([$0] + lowerings($0)).compactMap(\.appointed?.role).min() ?? .reader)
        }

        (self.admission, self.drops) = (admission, drops)
        invitation = admission.change.isJoin ? verdicts.basis(of: admission).first : nil
        key = live.first ?? keys.last(where: counts) ?? admission
        guard let device = key.change.device else { return nil }
        self.device = device
        role = appointments.map(\.role).max() ?? admission.appointed?.role ?? .reader
        isIn = live.count == 1 && drops.isEmpty

        var feeds: [Feed] = []
        for appointment in given where appointment.appointed?.role != .reader {
            let enders = drops + lowerings(appointment).filter { $0.appointed?.role == .reader }
            for key in keys where feeds.count < Chain.feedLimit {
                let retired = retirements(key)
                // A pair that had ended before it began has no segments.
                guard let signingKey = key.change.device?.signingKey, !retired.contains(where: appointment.reaches),
                    !enders.contains(where: key.reaches)
                else { continue }
                let feed =
                    key === appointment
                    ? id.firstFeed : ID(naming: key.head.digest.bytes + appointment.head.digest.bytes)
                let ends = { (links: [Link]) in links.map { $0.change.cut(of: id)?.ends[feed] ?? .none } }
                let end =
                    counts(key) && counts(appointment)
                    ? ends(enders).min() ?? ends(retired.filter(stands)).min() ?? ends(retired).min() : Head.none
                // Of two admissions with one id, only the one that stands for the device has its first feed.
                guard key !== appointment || key === admission else { continue }
                feeds.append(
                    Feed(id: feed, device: id, signingKey: signingKey, end: end, isCutByAdmin: !enders.isEmpty))
            }
        }
        self.feeds = feeds
    }
}

extension Change {
    /// Where it says that the feeds of `device` end.
    package func cut(of device: ID<Device>) -> Cut? {
        switch self {
        case .role(_, let cut), .rekey(_, let cut): cut.device == device ? cut : nil
        default: drops.first { $0.device == device }
        }
    }
}
