import Membership
import SyncFormats
import TestSupport
import Testing
import VaultBasics
import VaultCore

@testable import Sync

@Suite struct CompactionTests {
    private let a: Machine, b: Machine
    private var cloud: Cloud { a.cloud }

    init() throws {
        let group = try Machine.group("a", "b")
        (a, b) = (group[0], group[1])
    }

    /// The names of the values that a member's keys open, anywhere in the store.
    private func readable(by machine: Machine) throws -> Set<String> {
        let local = try machine.device()
        var records: [Record] = []
        for name in cloud.objects.keys {
            let parts = name.pieces(between: "/")
            guard parts.count == 4, let head = Head(name: parts[3]), let owner = ID<Device>(hex: parts[2]) else {
                continue
            }
            if parts[1] == "devices", let segment = try? Segment(cloud.objects[name]!),
                let epoch = local.chain[segment.header.epoch]
            {
                records += try segment.open(with: local.key(of: epoch)).records
            }
            for checkpoint in try [
                Checkpoint(by: owner, for: local), Checkpoint(forInvitation: owner, format: 2, for: local),
            ] {
                records += (try? checkpoint.records(in: head)) ?? []
            }
        }
        return Set(records.filter { $0.version.content != nil }.map(\.version.name.description))
    }

    @Test func theStoreKeepsOnlyWhatTheAccountDoes() throws {
        try a.account().items.setKeep(1)
        for round in 1...6 {
            try b.put("large", "v\(round)".large + String(repeating: " ", count: 200_000))
            try b.put("secret\(round)", round == 1 ? "v".large : "v")
            try b.sync()
            if round == 2 { _ = try b.shared().compact() }
            if round == 3 { _ = try a.invite() }
        }
        for round in 1...5 { try b.remove("secret\(round)") }
        try b.sync()
        let (before, trial) = (cloud.size, try a.shared().compact(isTrial: true))
        #expect(try readable(by: a).count == 7 && cloud.size >= before)
        let report = try a.shared().compact()
        #expect((trial.largeValues, trial.bytes) == (6, report.bytes))
        #expect(try readable(by: a) == ["large", "secret6"])
        #expect(cloud.size < 270_000 * 3 / 2 && before > 270_000 * 6 && cloud.names(holding: "/devices/").isEmpty)
    }

    @Test func aDeviceThatWasAwayKeepsItsChangesAndRevivesNothing() throws {
        for name in ["removed", "edited", "both"] { try a.put(name, "old") }
        for machine in [a, b] { try machine.sync() }
        for name in ["own", "both"] { try b.put(name, "b") }
        for name in ["edited", "both"] { try a.put(name, "a") }
        try a.remove("removed")
        for _ in 0..<2 { _ = try a.shared().compact() }
        for machine in [b, a] {
            try machine.sync()
            #expect(try machine.state() == ["own": ["b"], "edited": ["a"], "both": ["a", "b"]])
        }
    }

    @Test func anInvitationOutlivesACompaction() throws {
        try a.put("k", "v".large)
        let (code, late) = try (a.invite(), Machine("late", on: cloud))
        try a.put("k", "new")
        _ = try a.shared().compact()
        #expect(try late.join(code).problems.isEmpty && late.get("k") == "new")
    }

    @Test func aMoveBesideARemovalKeepsItsPieces() throws {
        try a.put("k", "v".large)
        for machine in [a, b] { try machine.sync() }
        try a.missing {
            try b.account().items.move(item("k"), to: item("moved"))
            try b.sync()
        }
        try a.remove("k")
        _ = try a.shared().compact()
        #expect(cloud.names(holding: "/blobs/").isEmpty)
        try b.sync()
        #expect(try a.catchUp() == nil && a.state() == ["moved": ["v"]])
    }

    @Test func twoCompactionsThatCrossLoseNothing() throws {
        let c = try a.admit("c")
        for name in ["x", "y", "z"] { try a.put(name, name.large) }
        for machine in [a, b] { try machine.sync() }
        try b.missing {
            try a.remove("x")
            _ = try a.shared().compact()
        }
        try b.remove("y")
        // It sees the other's deletions, and so must go past them.
        _ = try b.shared().compact(skippingDamage: true)
        for machine in [c, b, a] { #expect(try machine.catchUp() == nil && machine.state() == ["z": ["z"]]) }
    }

    @Test(arguments: ["/devices/", "/blobs/", "/members/", "/"], [true, false])
    func aCheckpointCarriesEveryonePastDamage(to part: String, isLost: Bool) throws {
        let reader = try a.admit("reader", as: .reader)
        for machine in [a, b] { try machine.sync() }
        let known = cloud.order.count
        try b.put("first", "1".large)
        try b.sync()
        let victims =
            part == "/" || part == "/members/"
            ? cloud.names(holding: part) : cloud.order[known...].filter { $0.contains(part) }
        try b.put("second", "2")
        try b.sync()
        for name in victims { if isLost { cloud.objects[name] = nil } else { cloud.objects[name]?[20] ^= 1 } }
        if isLost || part != "/members/" {
            #expect(try a.verdict() != nil && reader.verdict() != nil && failure { try a.shared().compact() } != nil)
        }
        _ = try a.shared().compact(skippingDamage: true)
        try b.sync()
        for machine in [b, a, reader, try a.admit("new")] {
            #expect(
                try machine.verdict() == nil && machine.state() == ["first": ["1"], "second": ["2"]], "\(machine.name)")
        }
    }

    @Test func whatCameOnlyByAThiefsCheckpointIsDisputed() throws {
        let thief = try a.admit("thief")
        try b.sync()
        try thief.missing { try b.missing { try a.revoke(thief) } }
        try thief.put("planted", "v")
        _ = try thief.shared().compact()
        #expect(try b.verdict() == nil && b.get("planted") == "v")
        try b.catchUp()
        #expect(try failure { try b.get("planted") }?.kind == .conflict)
        _ = try a.shared().compact(skippingDamage: true)
        try b.sync()
        try b.remove("planted")
        #expect(try b.verdict() == nil && a.verdict() == nil && a.state().isEmpty)
    }

    @Test func othersStopAtAMoveAndFollowItWithWhatTheySent() throws {
        let (new, reader) = (Cloud(), try a.admit("reader", as: .reader))
        for machine in [a, b, reader] { machine.elsewhere["/new"] = Cloud.View(new) }
        try a.put("k", "v".large)
        try a.missing {
            try b.put("beside", "v".large)
            try b.sync()
        }
        try a.shared().move(to: a.settings("/new"))
        try b.put("queued", "v")
        for machine in [b, reader] {
            let error = try failure { try machine.sync() }
            #expect(error?.reason == "moved" && error?.remedy.contains("remote add /new") == true)
            try machine.shared().setRemote(machine.settings("/new"))
        }
        cloud.objects = [:]
        for machine in [b, a, reader] { #expect(try machine.verdict() == nil && machine.state().count == 3) }
    }

    @Test func aMoveDiesWithItsAuthor() throws {
        b.elsewhere["/new"] = Cloud.View(Cloud())
        try b.shared().move(to: b.settings("/new"))
        #expect(try a.verdict() == .conflict)
        try a.revoke(b, discarding: true)
        try a.put("k", "v")
        #expect(try a.verdict() == nil && a.admit("c").get("k") == "v")
    }

    @Test func anOrderLeftInTheOldStoreWipesNobody() throws {
        let (new, thief) = (Cloud(), try a.admit("thief"))
        for machine in [a, b] { machine.elsewhere["/new"] = Cloud.View(new) }
        try thief.missing { try a.shared().move(to: a.settings("/new")) }
        try a.revoke(thief)
        try thief.revoke(b, wiping: true)
        #expect(try failure { try b.sync() }?.reason == "moved")
        try b.shared().setRemote(b.settings("/new"))
        #expect(try b.verdict() == nil && b.team() == ["a admin", "b admin"])
    }

    @Test func goingPastDamageKeepsAllThatCanBeRead() throws {
        let key = try a.makePaperKey()
        for index in 0..<40 { try a.put("large\(index)", "v".large) }
        _ = try a.shared().compact()
        for name in ["intact", "damaged"] {
            try b.put(name, "v")
            try b.sync()
        }
        let last = try #require(cloud.names(holding: "/devices/").last)
        #expect(try b.shared().replaceKeys())
        try b.sync()
        // The first part holds 32 of the large values.
        for name in [last, cloud.names(holding: "/checkpoints/")[0]] { cloud.objects[name]?[60] ^= 1 }
        let (new, before) = (try Machine("new", on: cloud), Set(cloud.objects.keys))
        try new.recover(with: key)
        _ = try new.shared().compact(skippingDamage: true)
        #expect(try new.state().count == 9 && new.get("intact") == "v" && before.isSubset(of: cloud.objects.keys))
    }

    @Test func anInterruptedInvitationLeavesNoSnapshot() throws {
        try a.put("k", "v")
        try a.sync()
        let (trial, before) = (Machine(copying: a), cloud.objects)
        _ = try trial.invite()
        cloud.objects = before
        let request = try #require(trial.view.requests.firstIndex { $0.hasSuffix("/key") })
        a.view.allowance = request
        #expect(try failure { try a.invite() } != nil && !cloud.names(holding: "/invitations/").isEmpty)
        a.view.allowance = .max
        #expect(try a.verdict() == nil && cloud.names(holding: "/invitations/").isEmpty)
    }

    enum Act: CaseIterable { case compact, move, upgrade }

    @Test(arguments: Act.allCases) func aKillAtAnyRequestOrWriteLeavesAWorkingAccount(_ act: Act) throws {
        let group = try Machine.group("a", "b", on: Cloud(format: act == .upgrade ? 1 : 2))
        for name in ["kept", "removed"] { try group[0].put(name, "1".large) }
        if act != .upgrade { _ = try group[0].shared().compact() }
        try group[0].remove("removed")
        try group[0].sync()
        try group[1].put("queued", "2")
        let (cloud, before) = (group[0].cloud, group[0].cloud.objects)
        func fresh() -> (Machine, Machine) {
            let (machines, new) = (group.map(Machine.init(copying:)), Cloud())
            for machine in machines { machine.elsewhere["/new"] = Cloud.View(new) }
            cloud.objects = before
            return (machines[0], machines[1])
        }
        func run(on machine: Machine) throws {
            switch act {
            case .compact: _ = try machine.shared().compact()
            case .move: try machine.shared().move(to: machine.settings("/new"))
            case .upgrade: _ = try machine.shared().upgrade()
            }
        }
        let trial = fresh().0
        try run(on: trial)
        var kills: [(Machine) -> Void] = trial.view.requests.indices.map { count in { $0.view.allowance = count } }
        kills += trial.elsewhere["/new"]!.requests.indices.map { count in { $0.elsewhere["/new"]?.allowance = count } }
        kills += trial.disk.operations.enumerated().filter(\.element.kind.isSync).map { step, _ in
            { $0.disk.inject(.kill, at: step) }
        }
        #expect(kills.count > 20)
        for (index, kill) in kills.enumerated() {
            let (a, b) = fresh()
            kill(a)
            try? run(on: a)
            a.losePower(index.isMultiple(of: 2) ? .dropAll : .random(seed: index))
            (a.view.allowance, a.elsewhere["/new"]!.allowance) = (.max, .max)
            for machine in [b, a, b, a] {
                if try failure({ try machine.sync() })?.reason == "moved" {
                    try machine.shared().setRemote(machine.settings("/new"))
                }
                #expect(try machine.verdict() == nil, "kill \(index)")
            }
            if try a.shared().address()?.description == "/cloud" { try run(on: a) }
            for machine in [a, b] { #expect(try machine.state() == ["kept": ["1"], "queued": ["2"]], "kill \(index)") }
            if act == .compact { #expect(cloud.names(holding: "/blobs/").count == 1, "kill \(index)") }
        }
    }
}
