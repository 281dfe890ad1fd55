import Membership
import Sync
import TestSupport
import Testing
import VaultBasics
import VaultModel

@Suite struct HostileStoreTests {
    /// Machine `b` is behind by a join, an edit, a large value, and a move that the third device made on top of them.
    private struct Scene {
        let cloud: Cloud
        let a: Machine, b: Machine
        /// Each state that the account has really been in.
        var states: [[String: [String]]] = []
        let news: [String]

        init(format: Int) throws {
            cloud = Cloud(format: format)
            let group = try Machine.group("a", "b", on: cloud)
            (a, b) = (group[0], group[1])
            try a.put("k", "1")
            for machine in group { try machine.sync() }
            let known = cloud.order.count
            let c = try Machine("c", on: cloud)
            try c.join(a.invite())
            let steps: [(Machine, (Machine) throws -> Void)] = [
                (a, { _ in }), (a, { try $0.put("k", "2") }), (c, { try $0.put("big", "3".large) }),
                (c, { try $0.account().items.move(item("k"), to: item("moved")) }), (a, { try $0.put("last", "4") }),
            ]
            for (machine, step) in steps {
                try machine.sync()
                try step(machine)
                try machine.sync()
                states.append(try machine.state())
            }
            news = cloud.order.dropFirst(known).filter { [cloud] in cloud.objects[$0] != nil }
        }
    }

    @Test(arguments: [1, 2]) func whateverIsDoneToAnObjectCausesAnErrorOrAWait(format: Int) throws {
        let scene = try Scene(format: format)
        let honest = scene.cloud.objects
        #expect(scene.news.count == 8)
        for (index, name) in scene.news.enumerated() {
            let (bytes, other) = (honest[name]!, scene.news[(index + 3) % scene.news.count])
            var flipped = bytes
            flipped[bytes.count * 2 / 3] ^= 1
            let rehashed = { (bytes: Bytes) in "\(name.dropLast(64))\(Digest(of: bytes[...]))" }
            let attacks: [String: [String: Bytes?]] = [
                "altered": [name: flipped], "cut": [name: Bytes(bytes.dropLast())], "withheld": [name: .none],
                "swapped": [name: honest[other], other: bytes], "forged": [name: .none, rehashed(flipped): flipped],
                "replayed": [name: .none, rehashed(honest[other]!): honest[other]],
            ]
            for (attack, changes) in attacks {
                let victim = Machine(copying: scene.b)
                scene.cloud.objects = honest
                for (name, bytes) in changes { scene.cloud.objects[name] = bytes }
                let verdict = try victim.verdict()
                // Nothing can show that the newest segment of all exists.
                if name != scene.news.last || attack != "withheld" {
                    #expect([.busy, .damaged].contains(verdict), "\(attack) \(name)")
                }
                #expect(try scene.states.contains(victim.state()), "\(attack) \(name)")
                scene.cloud.objects = honest
                #expect(try victim.verdict() == nil && victim.state() == scene.states.last, "after \(attack) \(name)")
            }
        }
    }

    @Test(arguments: [1, 2]) func aRollbackIsAnErrorAndDeletesNothing(format: Int) throws {
        let scene = try Scene(format: format)
        try scene.b.put("own", "5")
        try scene.b.sync()
        let (honest, state) = try (scene.cloud.objects, scene.b.state())
        let names = scene.cloud.names(holding: "/")
        for count in [1, 2, 3, 6, 9] {
            scene.cloud.objects = honest.filter { !names.suffix(count).contains($0.key) }
            #expect(try scene.b.verdict() == .damaged, "\(count) objects back")
        }
        scene.cloud.objects = honest.filter { $0.key != scene.news.last }
        #expect(try scene.b.verdict() == .damaged)
        scene.cloud.objects = [:]
        #expect(try scene.b.verdict() == .busy)
        #expect(try scene.b.state() == state && scene.cloud.objects.isEmpty)
    }

    @Test func theStoreHoldsNoNameFieldOrValue() throws {
        let group = try Machine.group("first-machine", "second-machine")
        try group[0].put("small-name", "small-value") { try $0.fields.set("field-key", to: "field-text") }
        try group[0].put("large-name", "large-value".large)
        _ = try group[0].invite()
        let everything = group[0].cloud.objects.flatMap { $0.key.bytes + $0.value }
        #expect(everything.count > Value.inlineLimit)
        for word in ["-name", "-value", "field-", "-machine", "default", "        "] {
            #expect(!everything.holds(word), "\(word)")
        }
    }

    @Test(arguments: [false, true]) func aCopiedVaultIsDetected(atOnce: Bool) throws {
        let group = try Machine.group("a", "b")
        let (a, b, copy) = (group[0], group[1], Machine(copying: group[1]))
        try b.put("k", "original")
        try copy.put("k", "copy")
        try b.sync()
        try a.sync()
        if atOnce {
            copy.view.late[a.cloud.order.last!] = .some(nil)
            try copy.sync()
            copy.view.late = [:]
            #expect(try failure { try b.sync() }?.reason == "copied")
            #expect(try a.sync().problems.first?.problem.contains("two different histories") == true)
            #expect(try failure { try a.revoke(b) }?.remedy.contains("--discard") == true)
            _ = try a.shared().revoke("b", on: RevocationTerms(discards: true))
            #expect(try a.verdict() == nil)
        } else {
            #expect(try failure { try copy.sync() }?.reason == "copied")
            #expect(try b.verdict() == nil)
        }
        #expect(try a.get("k") == "original")
        try copy.shared().removeRemote()
        try copy.join(a.invite(), merging: true)
        #expect(try copy.state() == ["k": ["copy", "original"]])
    }

    @Test func aForkOfFormatOneStopsEveryoneUntilABranchIsDeleted() throws {
        let group = try Machine.group("a", "b", "c", on: Cloud(format: 1))
        let (a, b, c) = (group[0], group[1], group[2])
        _ = try a.invite()
        b.view.late[a.cloud.names(holding: "/members/").last!] = .some(nil)
        _ = try b.invite()
        b.view.late = [:]
        try b.put("k", "v")
        for machine in group { #expect(try failure { try machine.sync() }?.problem.contains("forked") == true) }
        a.cloud.objects[a.cloud.names(holding: "/members/").last!] = nil
        #expect(try [a.verdict(), b.verdict(), c.verdict()] == [nil, .damaged, nil])
        try a.revoke(b)
        try b.shared().removeRemote()
        try b.join(a.invite(), merging: true)
        try c.sync()
        #expect(try c.get("k") == "v")
    }

    @Test func aCutAtAnyRequestOrWriteIsFinishedByTheNextSync() throws {
        let group = try Machine.group("a", "b")
        try group[0].put("in", "1".large)
        try group[0].sync()
        try group[1].put("out", "2".large)
        let (cloud, before) = (group[0].cloud, group[0].cloud.objects)
        let trial = Machine(copying: group[1])
        try trial.sync()
        let writes = trial.disk.operations.enumerated().filter { $1.kind.isSync }.map(\.offset)
        #expect(writes.count > 10 && trial.view.requests.count > 8)
        for (request, write) in trial.view.requests.indices.map({ ($0, Int.max) }) + writes.map({ (.max, $0) }) {
            cloud.objects = before
            let (a, b) = (Machine(copying: group[0]), Machine(copying: group[1]))
            b.view.allowance = request
            b.disk.inject(.kill, at: write)
            _ = try? b.sync()
            b.losePower(write.isMultiple(of: 2) ? .dropAll : .random(seed: write))
            b.view.allowance = .max
            for machine in [b, a] {
                #expect(try machine.verdict() == nil, "request \(request), write \(write)")
                #expect(try machine.state() == ["in": ["1"], "out": ["2"]], "request \(request), write \(write)")
            }
        }
    }
}
