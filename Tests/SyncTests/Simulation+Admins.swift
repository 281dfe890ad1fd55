import Membership
import SyncFormats
import TestSupport
import VaultBasics

@testable import Sync

/// What the admins of a simulation do. Who is really in follows from all the entries in the store.
extension Simulation {
    private var isUpgraded: Bool { cloud.chain().format > 1 }

    func isIn(_ seat: Seat) -> Bool { seat.id.flatMap(cloud.chain().member)?.isIn == true }

    /// A demotion may refuse a writer's last changes, which it then drops.
    func wasDemoted(_ id: ID<Device>?) -> Bool {
        cloud.chain().links.contains { if case .role(.reader, let cut) = $0.change { cut.device == id } else { false } }
    }

    func noteKeys(of seat: Seat) throws {
        let device = try seat.machine.device()
        (seat.id, stolen[device.id]) = (device.id, device.keyring)
    }

    /// Records that all of a machine's changes are in its segments so far.
    func noteSent(by seat: Seat) throws {
        let device = try seat.machine.device()
        var last: [ID<Feed>: Int] = [:]
        for feed in device.member?.feeds ?? [] {
            let names = cloud.sealed.map(\.name).filter {
                $0.utf8.dropFirst(33).starts(with: "devices/\(feed.id)".utf8)
            }
            last[feed.id] = names.compactMap { Head(name: String($0.suffix(77)))?.number }.max()
        }
        history.noteSent(by: seat.life, upTo: last)
    }

    /// Lets a machine in, with whatever it holds.
    func admit(_ seat: Seat) throws {
        guard !isIn(seat), let host = try admin(besides: seat) else { return }
        let role = isUpgraded ? [Role.admin, .admin, .writer, .reader][pick(4)] : .admin
        var code: InvitationCode?
        try attempting(host) {
            try host.machine.sync(vouching: true)
            code = try host.machine.invite(as: role, days: 15)
        }
        guard let code else { return }
        // Others go on between the invitation and the join.
        if isUpgraded, step > 0, pick(3) == 0 { try pick(2) == 0 ? compact() : revoke(seats[pick(5)]) }
        if try seat.machine.shared().address() != nil { try seat.machine.shared().removeRemote() }
        let life = next()
        if !wasDemoted(seat.id) { history.carry(from: seat.life, to: life) }
        (seat.life, seat.id, seat.returns) = (life, nil, 0)
        for attempt in 0..<6 {
            // At first it may see only what its host has.
            let isStale = attempt == 0 && isUpgraded
            deliver(to: seat, inParts: false) {
                !isStale || host.known.contains($0) || host.machine.view.written.contains($0)
            }
            if try attempting(seat, { try seat.machine.join(code, merging: true) }) { break }
        }
        guard let device = try? seat.machine.device(), cloud.chain().member(device.id) != nil else { return }
        try noteKeys(of: seat)
        count("joins")
    }

    func revoke(_ seat: Seat) throws {
        guard let id = seat.id, isIn(seat), let revoker = try admin(besides: seat) else { return }
        if pick(2) == 0 {
            // Its last changes may reach a third device and not the revoker.
            try edit(seat)
            for other in [seat, member(), member()] where other !== revoker { try sync(other) }
        }
        if pick(2) == 0, case let sender = member() {
            // A device has sealed a segment, whose put has not arrived when the revocation comes.
            try edit(sender)
            sender.machine.view.dropsSegments = true
            try sync(sender)
            sender.machine.view.dropsSegments = false
        }
        guard revoker.id != nil, isUpgraded || isIn(revoker) else { return }
        look(revoker)
        let terms = RevocationTerms(
            wipes: pick(3) == 0, discards: pick(2) == 0, includesInvited: isUpgraded && pick(6) == 0)
        if try change(by: revoker, { _ = try $0.revoke(id.description, on: terms) }) { count("revocations") }
    }

    func changeRole(of seat: Seat) throws {
        guard isUpgraded, let id = seat.id, let admin = try admin(besides: seat) else { return }
        let role = Role.allCases[pick(3)]
        if try change(by: admin, { _ = try $0.setRole(of: id.description, to: role) }) { count("role changes") }
    }

    /// Two admins revoke a device each, perhaps each other, with no sight of what the other does.
    func quarrel() throws {
        guard isUpgraded, let first = try admin(), let second = try admin(besides: first) else { return }
        let targets = pick(3) == 0 ? [second.id, first.id] : [member().id, member().id]
        let known = Set(cloud.order)
        for (seat, target) in zip([first, second], targets) {
            guard let target, seat.id != nil, target != seat.id else { continue }
            deliver(to: seat, inParts: false, known.contains)
            let terms = RevocationTerms(wipes: pick(3) == 0, discards: pick(2) == 0)
            if try change(by: seat, { _ = try $0.revoke(target.description, on: terms) }) { count("revocations") }
        }
    }

    func compact() throws {
        guard isUpgraded, let admin = try admin() else { return }
        if try attempting(admin, { _ = try admin.machine.shared().compact() }) { count("compactions") }
    }

    func upgrade() throws {
        if let admin = seats.first(where: isIn) {
            deliver(to: admin) { _ in true }
            _ = try admin.machine.shared().upgrade()
            paperKey = try admin.machine.makePaperKey()
            count("upgrades")
        }
    }

    /// Makes every member that is left a writer or an admin, by the paper key where the admins cannot.
    func settle() throws {
        // An entry that a crash left unpublished may still change who is in.
        for _ in 0..<2 {
            for seat in seats where seat.id != nil {
                deliver(to: seat) { _ in true }
                try calmly { try attempting(seat) { try seat.machine.sync() } }
            }
        }
        let admin = try trustedAdmin()
        for seat in seats.filter(isIn) where seat.id.flatMap(cloud.chain().member)?.role == .reader {
            deliver(to: admin) { _ in true }
            _ = try admin.machine.shared().setRole(of: seat.id!.description, to: .writer)
        }
    }

    func restock() throws {
        let admin = try trustedAdmin()
        deliver(to: admin) { _ in true }
        try admin.machine.sync(vouching: true)
        _ = try admin.machine.shared().compact(skippingDamage: true)
        note(admin, "restocked")
        count("restocks")
    }

    private func trustedAdmin() throws -> Seat {
        let chain = cloud.chain()
        if chain.deadlock.isEmpty,
            let seat = seats.first(where: { isIn($0) && $0.id.flatMap(chain.member)?.role == .admin })
        {
            return seat
        }
        guard let paperKey else { throw HarnessError("no admin is left") }
        let seat = seats[pick(5)]
        deliver(to: seat) { _ in true }
        let old = seat.id
        _ = try seat.machine.shared().recover(at: seat.machine.settings(), with: paperKey, merging: true)
        try noteKeys(of: seat)
        if seat.id != old {
            let life = next()
            if !wasDemoted(old) { history.carry(from: seat.life, to: life) }
            seat.life = life
        }
        note(seat, "recovered, from \(old?.short ?? "-")")
        count("recoveries")
        return seat
    }

    /// A machine that last knew itself an admin, with a view that may lack the newest entries.
    private func admin(besides other: Seat? = nil) throws -> Seat? {
        if !cloud.chain().deadlock.isEmpty, pick(2) == 0 { _ = try trustedAdmin() }
        let mayBeOut = isUpgraded && pick(4) == 0
        let admins = try seats.filter { seat in
            guard seat.id != nil, seat !== other, seat.returns <= step, mayBeOut || isIn(seat) else { return false }
            return try seat.machine.device().member.map { $0.isIn && $0.role == .admin } == true
        }
        guard !admins.isEmpty else { return nil }
        let seat = admins[pick(admins.count)]
        look(seat)
        return seat
    }

    private func member() -> Seat {
        let members = seats.filter(isIn)
        return members.isEmpty ? seats[0] : members[pick(members.count)]
    }

    /// In format 1 an admin must see the whole chain, as a fork stops everyone.
    private func look(_ seat: Seat) {
        let chain = cloud.chain()
        let line = chain.format == 1 ? .max : chain.links.first { $0.change == .upgrade }?.head.number ?? 0
        let old = Set(cloud.order.dropLast(pick(2) * pick(20)))
        deliver(to: seat, inParts: false) { name in
            old.contains(name)
                || name.contains("/members/") && Head(name: String(name.suffix(77))).map { $0.number <= line } == true
        }
    }

    private func change(by seat: Seat, act: String = #function, _ body: (SharedAccount) throws -> Void) throws -> Bool {
        let isDone = try attempting(seat, act: act) { try body(seat.machine.shared()) }
        if cloud.chain().tips.count > 1 { count("forks") }
        return isDone
    }
}
