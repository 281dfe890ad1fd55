import Membership
import SyncFormats
import TestSupport
import Testing
import VaultBasics
import VaultCore
import VaultModel

@testable import Sync

/// Roles, and changes of membership that cross.
@Suite struct TeamTests {
    private let a: Machine, b: Machine, c: Machine
    private var cloud: Cloud { a.cloud }

    init() throws {
        let group = try Machine.group("a", "b", "c")
        (a, b, c) = (group[0], group[1], group[2])
        try a.put("k", "before")
        for machine in group { try machine.sync() }
    }

    private func exposed(on machine: Machine) throws -> [String] {
        try machine.shared().exposure(of: nil).items.map(\.description)
    }

    @Test func aReaderWritesNothingToTheStoreOrTheAccount() throws {
        let reader = try a.admit("reader", as: .reader)
        let written = reader.view.written
        for day in 1...7 {
            for machine in [a, reader] { machine.time += 86400 }
            try a.put("k", "day-\(day)")
            if day == 3 { try a.revoke(c) }
            if day == 5 { _ = try a.shared().compact() }
            try a.sync()
            #expect(try reader.verdict() == nil && reader.get("k") == "day-\(day)")
        }
        #expect(reader.view.written == written)
        for act in [
            { try reader.put("k", "v") }, { try reader.remove("k") }, { _ = try reader.invite() },
            { try reader.revoke(b) },
        ] {
            #expect(try failure(act)?.kind == .denied)
        }
        try reader.put("mine", "v") { $0.isDeviceOnly = true }
    }

    @Test func aReaderMayCopyAnItemOutButNotMoveIt() throws {
        let (vault, own) = (try a.admit("reader", as: .reader).vault(), try Label("own", as: "name"))
        try vault.addAccount(own)
        let copier = try Copier(from: vault.account(), to: vault.account(own))
        let change = try NameChange("k", to: "k", isRecursive: false)
        #expect(try failure { try copier.move(change) }?.kind == .denied)
        #expect(try copier.copy(change) == 1)
    }

    @Test func aDemotedWriterKeepsItsQueueUntilItMayWriteAgain() throws {
        try b.put("k", "queued")
        _ = try a.shared().setRole(of: "b", to: .reader)
        let report = try b.sync()
        #expect((report.sent, report.queued) == (0, 1) && report.problems.map(\.reason) == ["role"])
        _ = try a.shared().setRole(of: "b", to: .writer)
        #expect(try b.verdict() == nil && c.verdict() == nil && c.get("k") == "queued")
        #expect(try failure { try a.shared().setRole(of: "a", to: .writer) }?.kind == .usage)
    }

    @Test func ofTwoRolesThatCrossTheLowerWins() throws {
        let d = try a.admit("d", as: .writer)
        try b.sync()
        try b.missing { _ = try a.shared().setRole(of: "d", to: .reader) }
        _ = try b.shared().setRole(of: "d", to: .admin)
        for machine in [b, a, d] { #expect(try machine.catchUp() == nil && machine.team().last == "d reader") }
    }

    @Test func joinsAndRevocationsThatCrossAllHold() throws {
        let (d, e) = try (a.admit("d"), Machine("e", on: cloud))
        try b.sync()
        try b.missing { try e.missing { try a.revoke(c) } }
        try e.join(b.invite())
        try b.revoke(d)
        for machine in [b, e, a] { try machine.catchUp() }
        try e.put("k", "after")
        for machine in [e, a, b] {
            #expect(try machine.verdict() == nil && machine.get("k") == "after")
            #expect(try machine.team() == ["a admin", "b admin", "e admin"])
        }
        for machine in [c, d] { #expect(try failure { try machine.sync() }?.reason == "revoked") }
    }

    @Test func aWipeOrderDiesWithItsAuthorAndCanBeGivenAgain() throws {
        try c.revoke(b, wiping: true)
        try a.revoke(c)
        #expect(try failure { try b.sync() }?.reason == "revoked" && b.get("k") == "before")
        try a.revoke(b, wiping: true)
        #expect(try failure { try b.sync() }?.reason == "wiped")
    }

    @Test func aLockedDeviceObeysAWipeOrder() throws {
        let check = {
            let vault = try b.vault(withCredential: false)
            try Watch.check(LockedReplica(vault.keystore().accounts[0], in: vault), connect: b.connect)
        }
        try check()
        try a.revoke(b)
        try check()
        #expect(try b.get("k") == "before")
        try a.revoke(b, wiping: true)
        #expect(try failure(check)?.reason == "wiped" && b.vault().keystore().accounts.isEmpty)
        #expect(try a.shared().devices().devices.map(\.state) == [.active, .wiped, .active])
    }

    @Test func aDeviceGoesWithAllThatCameInThroughIt() throws {
        _ = try c.admit("d").admit("e")
        _ = try b.admit("f")
        let report = try a.shared().revoke("c", on: RevocationTerms(includesInvited: true))
        #expect(report.invited.map(\.name) == ["d", "e"])
        #expect(try a.team() == ["a admin", "b admin", "f admin"])
        #expect(try a.revoke(b).spared.map(\.name) == ["f"])
    }

    @Test func aValueIsExposedUntilItChanges() throws {
        for name in ["moved", "reverted", "removed", "stale"] { try a.put(name, "old") }
        try a.sync()
        #expect(try exposed(on: a).isEmpty)
        try b.sync()
        try b.missing { try a.revoke(c) }
        try b.put("stale", "new")
        try b.sync()
        try a.put("k", "new")
        try a.put("fresh", "new")
        try a.remove("removed")
        try a.account().items.move(item("moved"), to: item("renamed"))
        for value in ["new", "old"] { try a.put("reverted", value) }
        try a.sync()
        try b.catchUp()
        _ = try b.shared().compact()
        for machine in [a, b, try b.admit("d")] {
            #expect(try exposed(on: machine) == ["renamed", "reverted", "stale"])
        }
    }

    @Test func aDisputedValueIsNotServedAndDoesNotSpread() throws {
        try c.put("k", "late")
        for machine in [c, b] { try machine.sync() }
        try a.revoke(c, discarding: true)
        #expect(try b.verdict() == .conflict)
        #expect(try failure { try b.get("k") }?.kind == .conflict)
        #expect(try failure { try b.account().items.move(item("k"), to: item("other")) }?.kind == .conflict)
        #expect(try failure { try b.shared().compact() }?.kind == .conflict)
        try b.put("k", "sound")
        #expect(try b.verdict() == nil && a.verdict() == nil && a.state() == ["k": ["sound"]])
    }

    @Test func aReaderThatDropsARefusedValueGetsBackTheOneThatItHid() throws {
        let d = try a.admit("d")
        for (machine, value) in [(a, "first"), (b, "rival")] { try machine.put("new", value) }
        for machine in [a, d] { try machine.sync() }
        try d.account().items.setKeep(1)
        try d.put("new", "refused")
        let reader = try d.admit("reader", as: .reader)
        try a.revoke(d, discarding: true)
        for machine in [b, reader] { try machine.sync() }
        #expect(try reader.state()["new"] == ["first", "rival"])
    }

    @Test func newKeysShutOutAnOldCopyOfTheVault() throws {
        let copy = Machine(copying: b)
        #expect(try b.shared().replaceKeys())
        try b.put("k", "after")
        for machine in [b, a] { #expect(try machine.verdict() == nil && machine.get("k") == "after") }
        try copy.put("planted", "v")
        #expect(try failure { try copy.sync() }?.reason == "copied" && copy.get("k") == "before")
        let (chain, epoch) = (cloud.chain(), try #require(cloud.sealed.last).epoch)
        #expect(try copy.device().epochs.key(of: #require(chain[epoch]), in: chain) == nil)
    }

    @Test func replacedKeysCannotLengthenTheirFeed() throws {
        let copy = Machine(copying: b)
        #expect(try b.shared().replaceKeys())
        try copy.missing { try b.sync() }
        try copy.put("planted", "v")
        try copy.sync()
        let (old, chain) = (try copy.device(), cloud.chain())
        let member = try #require(old.member)
        var entry = Entry(
            format: 2, parents: chain.tips, time: old.now, author: old.id,
            change: .rekey(member.device, old.cut(of: member)))
        entry.key = member.key.head
        let bytes = try old.epochs.seal(entry, by: old.replica.membershipKey(salt: old.current.keys.salt), in: chain)
        try old.folder().put(bytes, number: entry.number, in: ChainReader.series)
        #expect(try a.verdict() == nil && a.state() == ["k": ["before"]] && b.verdict() == nil)
    }

    @Test func aRevocationSeenWhileLockedStillKillsTheOrder() throws {
        try c.missing { try a.revoke(c) }
        let (revocation, vault) = (c.view.late, try b.vault(withCredential: false))
        try Watch.check(LockedReplica(vault.keystore().accounts[0], in: vault), connect: b.connect)
        try c.revoke(b, wiping: true)
        b.view.late = revocation
        #expect(try b.verdict() == .damaged && b.catchUp() == nil && b.get("k") == "before")
    }

    @Test func thePaperKeyBringsBackEveryItem() throws {
        let key = try a.makePaperKey()
        try b.put("large", "v".large)
        try b.revoke(c)
        _ = try b.shared().compact()
        try a.put("last", "v")
        try a.sync()
        let new = try Machine("new", on: cloud)
        #expect(try new.recover(with: key).isEmpty && new.state() == a.state() && new.state().count == 3)
        try new.revoke(a)
        #expect(try new.team() == ["b admin", "new admin"])
    }

    @Test func onlyThePaperKeyReplacesItself() throws {
        let first = try a.makePaperKey()
        #expect(try failure { try b.makePaperKey() }?.kind == .conflict)
        let second = try b.makePaperKey(replacing: first)
        let (new, foreign) = try (Machine("new", on: cloud), Machine.group("x", on: cloud)[0].makePaperKey())
        #expect(try failure { try new.recover(with: first) }?.kind == .wrongCredential && new.shared().address() == nil)
        #expect(try failure { try a.recover(with: foreign) }?.kind == .conflict)
        try new.recover(with: second)
        #expect(try new.get("k") == "before")
    }

    @Test(arguments: [true, false]) func thePaperKeySettlesAMutualRevocation(onAnAdmin: Bool) throws {
        let key = try c.makePaperKey()
        try b.put("sent", "v")
        for machine in [b, a] { try machine.sync() }
        try b.missing { try a.revoke(b, wiping: true) }
        try b.revoke(a, wiping: true)
        b.view.late = [:]
        for machine in [a, b, c] {
            #expect(try failure { try machine.sync() }?.reason == "deadlock" && machine.get("k") == "before")
        }
        let settler = onAnAdmin ? a : try Machine("new", on: cloud)
        #expect(try settler.recover(with: key) == (onAnAdmin ? ["b"] : ["a", "b"]))
        #expect(try c.verdict() == nil && c.team() == (onAnAdmin ? ["a admin", "c admin"] : ["c admin", "new admin"]))
        #expect(try settler.get("sent") == "v" && b.verdict() == .denied)
    }

    @Test func aDeviceThatAStolenAdminRevokedComesBackWithItsItems() throws {
        let key = try a.makePaperKey()
        try a.put("late", "v")
        try a.sync()
        try c.revoke(a, discarding: true)
        try a.recover(with: key)
        try a.revoke(c)
        #expect(try b.verdict() == nil && b.get("late") == "v" && b.team() == ["a admin", "b admin"])
    }

    @Test func anUpgradeJoinsAForkOfFormatOne() throws {
        let old = try Machine.group("a", "b", "c", "d", on: Cloud(format: 1))
        #expect(try failure { try old[0].invite(as: .reader) }?.remedy.contains("remote upgrade") == true)
        try old[1].missing { try old[0].revoke(old[2]) }
        try old[1].put("k", "v")
        try old[1].revoke(old[3])
        #expect(try old[1].catchUp() == .conflict)
        _ = try old[0].shared().upgrade()
        for machine in [old[1], old[0], try old[1].admit("e", as: .reader)] {
            #expect(
                try machine.verdict() == nil && machine.get("k") == "v"
                    && machine.team().prefix(2) == ["a admin", "b admin"])
        }
        #expect(try [old[2].verdict(), old[3].verdict()] == [.denied, .denied])
    }
}
