import Membership
import SyncFormats
import TestSupport
import VaultBasics
import VaultCore

@testable import Sync

/// Five machines that edit, sync, crash and rotate at random, over a store that each sees late. Its admins invite,
/// revoke, change roles and compact on whatever view they have, so that the chain forks.
final class Simulation {
    private static let names = ["a", "b", "c", "d"]

    final class Seat {
        var machine: Machine
        /// Counts this machine's memberships, so that what it did in each can be judged apart.
        var life: Int
        /// Its id in the account, once it has joined.
        var id: ID<Device>?
        var known: Set<String> = []
        /// The step before which it does not reach the store.
        var returns = 0

        init(_ machine: Machine, life: Int) { (self.machine, self.life) = (machine, life) }
    }

    let cloud: Cloud
    var seats: [Seat] = []
    var history = History()
    var paperKey: PaperKey?
    /// The keys of each device, as a thief who took it would have them.
    var stolen: [ID<Device>: SyncKeyring] = [:]
    private(set) var step = 0
    private(set) var counts: [String: Int] = [:]
    /// What happened, for whoever has to understand a failure.
    private(set) var log: [String] = []
    private var random: SeededGenerator
    private var counter = 0
    private var isCalm = false

    /// One seed in five starts in format 1, and upgrades on the way.
    init(seed: Int) { (random, cloud) = (SeededGenerator(seed: seed), Cloud(format: seed.isMultiple(of: 5) ? 1 : 2)) }

    func run(steps: Int) throws {
        seats = try (0..<5).map { _ in try Seat(newMachine(), life: next()) }
        try edit(seats[0])
        try seats[0].machine.found()
        try noteKeys(of: seats[0])
        if cloud.format > 1 { paperKey = try seats[0].machine.makePaperKey() }
        for seat in seats[1...] { try admit(seat) }
        while step < steps {
            step += 1
            let seat = seats[pick(5)]
            for seat in seats {
                (seat.machine.time, seat.machine.disk) = (seat.machine.time + 600, seat.machine.disk.copy())
            }
            if pick(12) == 0, cloud.landLatePuts() > 0 { count("double sealings") }
            if cloud.format == 1, step == steps / 2 { try upgrade() }
            switch pick(100) {
            case ..<38: try edit(seat)
            case ..<70: try sync(seat)
            case ..<73: try rotate(seat)
            case ..<75: seat.returns = step + 10 + pick(30)
            case ..<86: try admit(seats.first { !isIn($0) } ?? seat)
            case ..<89: try revoke(seat)
            case ..<92: try changeRole(of: seat)
            case ..<95: try quarrel()
            default: try compact()
            }
        }
        try finish()
    }

    func edit(_ seat: Seat) throws {
        do {
            try editAtRandom(seat)
            note(seat, "edit \(history.last)")
        } catch let error as VaultError where error.kind == .denied || error.kind == .conflict {
            // It is a reader, or the item is disputed.
            count("refused edits")
        }
    }

    private func editAtRandom(_ seat: Seat) throws {
        let (machine, name) = (seat.machine, Self.names[pick(Self.names.count)])
        let heads = try machine.heads(name)
        let (values, other) = (heads.map(\.value), Self.names[pick(Self.names.count)])
        switch pick(10) {
        case 0...1 where !heads.isEmpty:
            try machine.remove(name)
            history.note(name, replacing: values, life: seat.life)
            count("removals")
        case 2 where heads.count == 1:
            guard try machine.heads(other).isEmpty else { return }
            try machine.account().items.move(item(name), to: item(other))
            history.note(name, replacing: values, life: seat.life)
            history.note(other, making: values[0], life: seat.life)
        case 2...5 where heads.count > 1:
            let kept = heads[pick(heads.count)]
            _ = try machine.account().write(for: .write) { try $0.resolve(item(name), keeping: kept.number) }
            history.note(name, making: kept.value, replacing: values, life: seat.life)
            count("resolutions")
        case let kind:
            let value = kind == 6 ? "same" : kind == 7 ? "brief\(next())" : "v\(next())"
            try machine.put(name, kind == 8 ? value.large : value) { $0.lifetime = kind == 7 ? Period("2h") : nil }
            history.note(name, making: value, replacing: values.suffix(1), life: seat.life)
        }
    }

    func sync(_ seat: Seat) throws {
        guard seat.id != nil, seat.returns <= step else { return }
        deliver(to: seat) { _ in pick(4) > 0 }
        try attempting(seat) {
            let report = try seat.machine.sync(vouching: pick(3) == 0 && seat.machine.device().feed != nil)
            if let grave = report.partialFailures.first(where: { !isWait($0, of: seat) && $0.reason != "role" }) {
                throw grave
            }
            if report.queued == 0 { try noteSent(by: seat) }
            note(seat, "sent \(report.sent), received \(report.received), \(report.problems.map(\.problem))")
            if !report.partialFailures.isEmpty { count("waits") }
            if !report.conflicts.isEmpty { count("conflicts") }
            if !report.disputed.isEmpty { count("disputes") }
        }
    }

    private func rotate(_ seat: Seat) throws {
        try crashing(seat) {
            try seat.machine.vault().rotate(RotationScope.allCases[pick(3)])
            if seat.id != nil, try seat.machine.shared().replaceKeys() { count("new keys") }
        }
        if seat.id != nil { try noteKeys(of: seat) }
    }

    /// The log, and then the chain.
    var story: String {
        let chain = cloud.chain()
        let entries = chain.links.map { link in
            let cuts = link.change.targets.map {
                "\($0.short) at \(link.change.cut(of: $0)?.ends.values.map(\.number) ?? [])"
            }
            let verdict = chain.counts(link) ? "counts" : chain.isVoid(link) ? "void" : "undecided"
            return
                "\(link.head.number) \(link.entry.author.short) \("\(link.change)".prefix { $0 != "(" }) \(cuts) \(verdict)"
        }
        return (log + entries).joined(separator: "\n")
    }

    private func finish() throws {
        for seat in seats { (seat.machine.time, seat.returns) = (seat.machine.time + 100 * 86400, 0) }
        try settle()
        let (members, chain) = (seats.filter(isIn), cloud.chain())
        var isQuiet = false
        for round in 0..<10 where !isQuiet {
            isQuiet = true
            for seat in members {
                // After a restart, only time that has passed since makes an expiry certain.
                seat.machine.time += 30 * 86400
                deliver(to: seat) { _ in true }
                try seat.machine.sync()
                let report = try seat.machine.sync(vouching: true)
                if let failure = report.partialFailures.first(where: { $0.kind != .busy }) { throw failure }
                isQuiet = isQuiet && report.queued + report.disputed.count + report.partialFailures.count == 0
            }
            let states = try members.map { try $0.machine.state() }
            isQuiet = isQuiet && states.allSatisfy { $0 == states[0] }
            // Only a checkpoint that was void, or beside another, can have deleted what some device needs.
            if !isQuiet, round == 3 || round == 6, chain.links.contains(where: { $0.change.compaction != nil }) {
                try restock()
            }
        }
        let states = try members.map { try $0.machine.state() }
        guard isQuiet else {
            throw HarnessError("no convergence: \(states), \(try members.map { try $0.machine.sync().problems })")
        }
        let uncut = members.filter { !wasDemoted($0.id) }
        try history.check(states[0], survivors: Set(uncut.map(\.life)), chain: cloud.chain())
        try checkSecrecy()
        let verification = try members[pick(members.count)].machine.vault().verify()
        guard verification.damage.isEmpty else { throw HarnessError("\(verification.damage)") }
    }

    /// No revoked device opens what was sealed by a device that had read its revocation.
    private func checkSecrecy() throws {
        let chain = cloud.chain()
        let views = Dictionary(grouping: cloud.sealed, by: \.known)
        for (id, keyring) in stolen {
            let (drops, keys) = (chain.member(id)?.drops ?? [], try keyring.epochKeys())
            for (known, objects) in views where !drops.isEmpty {
                guard
                    cloud.chain(of: known).member(id)?.drops.contains(where: { drop in
                        drops.contains { $0.head == drop.head }
                    }) == true
                else { continue }
                count("secrecy checks")
                for object in objects where try chain[object.epoch].flatMap({ try keys.key(of: $0, in: chain) }) != nil
                {
                    throw HarnessError("a revoked device can read \(object.name)")
                }
            }
        }
    }

    /// Runs `body`, which a stale view or a change of the machine's standing may stop. Returns whether it finished.
    @discardableResult func attempting(_ seat: Seat, act: String = #function, _ body: () throws -> Void) throws -> Bool
    {
        var isDone = false
        try crashing(seat) {
            do {
                try body()
                isDone = true
                note(seat, "\(act) with \(cloud.chain().links.count) entries")
            } catch let error as VaultError where !seat.machine.disk.hasFaulted && isExpected(error, of: seat) {
                note(seat, "\(act): \(error.problem)")
                count(error.kind == .busy ? "waits" : "refusals")
            }
        }
        guard let id = seat.id, try seat.machine.vault().keystore().accounts.isEmpty else { return isDone }
        guard cloud.chain().links.contains(where: { $0.change.cut(of: id)?.wipes == true }) else {
            throw HarnessError("an account was wiped with no order")
        }
        (seat.machine, seat.life, seat.known, seat.id) = (try newMachine(), next(), [], nil)
        count("wipes")
        return false
    }

    /// Runs `body` with no crashes.
    func calmly(_ body: () throws -> Void) rethrows {
        isCalm = true
        defer { isCalm = false }
        try body()
    }

    /// A machine may see a compaction's deletions before its entry.
    private func isWait(_ error: VaultError, of seat: Seat) -> Bool {
        error.kind == .busy
            || error.problem.contains("rolled back")
                && cloud.chain().links.contains { link in
                    link.change.compaction != nil
                        && seat.machine.view.late.keys.contains { $0.hasSuffix(link.head.description) }
                }
    }

    private func isExpected(_ error: VaultError, of seat: Seat) -> Bool {
        switch error.kind {
        case .busy, .denied: true
        case .damaged: isWait(error, of: seat)
        case .notFound: error.problem.contains("no device")
        case .conflict:
            error.reason != "copied" && !error.problem.contains("histories") && !error.problem.contains("forked")
        default: false
        }
    }

    /// Runs `body`, and now and then kills it, cuts its power or drops its connection.
    func crashing(_ seat: Seat, _ body: () throws -> Void) throws {
        let machine = seat.machine
        let kind = isCalm ? 9 : pick(10)
        machine.disk = machine.disk.copy()
        if kind < 2 { machine.disk.inject(.kill, at: pick(600)) }
        machine.view.allowance = kind == 2 ? pick(20) : .max
        do { try body() } catch  where machine.disk.hasFaulted || machine.view.allowance < 0 {
            note(seat, "crash")
            count("crashes")
        }
        if kind == 0 { machine.losePower(.random(seed: pick(1000))) } else { machine.disk = machine.disk.copy() }
        machine.view.allowance = .max
    }

    /// Shows a machine the objects of others that `arrives` picks, and none or a part of the rest.
    func deliver(to seat: Seat, inParts: Bool = true, _ arrives: (String) -> Bool) {
        let view = seat.machine.view
        seat.known.formUnion(view.written)
        view.late = [:]
        for name in cloud.order where !seat.known.contains(name) {
            guard let size = cloud.objects[name]?.count else { continue }
            if arrives(name) {
                seat.known.insert(name)
            } else {
                view.late[name] = .some(!inParts || pick(2) == 0 ? nil : pick(size))
            }
        }
    }

    private func newMachine() throws -> Machine {
        let machine = try Machine("m\(next())", on: cloud)
        machine.time += pick(3) == 0 ? 0 : pick(10 * 86400) - 5 * 86400
        try machine.account().items.setKeep([1, 2, 10][pick(3)])
        return machine
    }

    func pick(_ count: Int) -> Int { Int.random(in: 0..<count, using: &random) }
    func count(_ event: String) { counts[event, default: 0] += 1 }
    func note(_ seat: Seat, _ event: String) {
        log.append("\(step) \(seat.machine.name) \(seat.id?.short ?? "-"): \(event)")
    }

    func next() -> Int {
        counter += 1
        return counter
    }
}
