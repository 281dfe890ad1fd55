import Grants
import Membership
import VaultBasics

/// What a user should hear of the entries that have just arrived.
struct MembershipNews {
    let local: LocalDevice
    let before: Chain

    var all: [String] {
        var news = local.chain.members.compactMap(news(of:))
        let (old, live) = (Set(before.grants.map(\.link.head)), Set(local.chain.grants.map(\.link.head)))
        for link in local.chain.links where old.contains(link.head) != live.contains(link.head) {
            let label = local.terms(of: link).map { " \($0.label.quoted)" } ?? ""
            if old.contains(link.head) {
                news.append("grant\(label) has ended")
            } else if link.entry.author != local.id {
                news.append("\(local.describe(link.entry.author)) has made the grant\(label)")
            }
        }
        let recovery = local.chain.recovery
        if recovery?.head != before.recovery?.head, recovery?.entry.author != local.id {
            news.append(
                recovery.map { "\(local.describe($0.entry.author)) has made a new paper key for the account" }
                    ?? "the account's paper key is contested; run `vaultctl remote recover` here with the true one")
        }
        return news
    }

    private func news(of member: Member) -> String? {
        let (old, device) = (before.member(member.id), { local.describe(member.id) })
        guard member.isIn else {
            guard let drop = member.drops.first else {
                return old?.isIn == true ? "\(device()) is no longer in, as what let it in is void" : nil
            }
            guard old?.drops.isEmpty != false, drop.entry.author != local.id, local.chain.counts(drop) else {
                return nil
            }
            return "\(device()) was revoked by \(local.describe(drop.entry.author))"
        }
        guard let old else { return member.id == local.id ? nil : "\(device()) has joined" }
        if !old.isIn { return "\(device()) is in again, as what shut it out is void" }
        let change = local.chain.links.last { $0.change.targets.contains(member.id) }
        guard old.role != member.role, change?.entry.author != local.id else { return nil }
        return "\(member.id == local.id ? "this device" : device()) is now \(member.role.withArticle)"
    }
}
