import Membership
import SyncFormats
import TestSupport
import Testing
import VaultBasics
import VaultCore
import VaultCrypto
import VaultPolicy

@testable import Sync

@Suite struct MembershipTests {
    private let a: Machine, b: Machine, thief: Machine
    private var cloud: Cloud { a.cloud }

    init() throws {
        let group = try Machine.group("a", "b", "thief")
        (a, b, thief) = (group[0], group[1], group[2])
        try a.put("k", "before")
        for machine in group { try machine.sync() }
    }

    /// The segments that open with any key that `machine` can get from the whole store, read as docs/sync.md says.
    private func segments(openTo machine: Machine) throws -> Set<String> {
        let (chain, epochs) = (cloud.chain(), try machine.device().epochs)
        let keys = try chain.links.compactMap { try epochs.key(of: $0, in: chain) }
        let headerSize = 10 + 16 + 40 + 40
        return Set(
            try cloud.names(holding: "/devices/").filter { name in
                let bytes = cloud.objects[name]!
                return try keys.contains { epoch in
                    let key: Key<Sealing> = try epoch.value.hkdf(info: "vaultctl/1/sync segments")
                    return key.open(
                        Bytes(bytes.dropFirst(headerSize).dropLast(64)), context: Bytes(bytes[..<headerSize])) != nil
                }
            })
    }

    @Test func aRevokedDeviceReadsNothingSentLater() throws {
        try a.put("gone", "v")
        try a.remove("gone")
        try a.sync()
        try a.put("queued", "after")
        let earlier = Set(cloud.names(holding: "/devices/"))
        let exposed = try a.revoke(thief).exposed
        #expect(exposed.map { "\($0.name) \($0.exists)" } == ["gone false", "k true"])
        try b.put("k", "after")
        try b.sync()
        try Machine("d", on: cloud).join(b.invite())
        #expect(try segments(openTo: thief) == earlier)
        #expect(try segments(openTo: b).count >= earlier.count + 3)
        #expect(try failure { try thief.sync() }?.reason == "revoked")
        #expect(try thief.state() == ["k": ["before"]])
    }

    @Test func nothingThatARevokedDeviceWritesLaterIsAccepted() throws {
        try thief.missing { try a.revoke(thief) }
        try b.sync()
        try thief.remove("k")
        try thief.put("planted", "v")
        #expect(try thief.sync().sent == 2)
        _ = try thief.invite()
        for machine in [a, b] { #expect(try machine.verdict() == nil && machine.state() == ["k": ["before"]]) }
    }

    @Test func aThiefsCounterOrderWipesNothing() throws {
        try thief.missing { try a.revoke(thief) }
        try thief.revoke(b, wiping: true)
        #expect(try [a.verdict(), b.verdict()] == [nil, nil])
        #expect(try b.get("k") == "before")
    }

    @Test func aHiddenRevocationStopsSendingOnceALaterSegmentShows() throws {
        try a.put("k", "early")
        try b.missing { try a.sync() }
        try a.revoke(thief)
        b.view.late[cloud.names(holding: "/members/").last!] = .some(nil)
        try b.put("k", "after")
        let report = try b.sync()
        #expect((report.sent, report.queued) == (0, 1) && report.problems.map(\.kind) == [.busy])
    }

    @Test func aRevokerSendsNothingWhileTheStoreHidesItsRevocation() throws {
        a.view.hidden = "/members/000000000006"
        #expect(try failure { try a.revoke(thief) }?.kind == .busy)
        try a.put("k", "after")
        let earlier = try segments(openTo: thief)
        #expect(try a.verdict() == .busy)
        a.view.hidden = nil
        #expect(try a.sync().sent == 1 && segments(openTo: thief) == earlier)
    }

    @Test func aNameThatIsAnotherDevicesIDRevokesNeither() throws {
        let id = try b.shared().summary().device
        try Machine(id.short, on: cloud).join(a.invite())
        #expect(try failure { try a.shared().revoke(id.short, on: RevocationTerms(wipes: true)) }?.kind == .usage)
        #expect(try a.shared().revoke(id.description, on: RevocationTerms()).device.name == "b")
    }

    @Test func whatWasAcceptedTooLateIsPassedOnOnlyWhenVouchedFor() throws {
        try thief.put("k", "late")
        for machine in [thief, b] { try machine.sync() }
        _ = try a.shared().revoke("thief", on: RevocationTerms(discards: true))
        #expect(try b.sync().disputed.map(\.description) == ["k"])
        #expect(try failure { try b.invite() }?.kind == .conflict)
        #expect(try a.verdict() == nil && a.get("k") == "before")
        #expect(try b.sync(vouching: true).problems.isEmpty)
        #expect(try a.verdict() == nil && a.get("k") == "late")
    }

    @Test func onlyAWholeOrderWipesAndTheReceiptShows() throws {
        let state = { try a.shared().devices().devices.first { $0.name == "thief" }?.state }
        try a.revoke(thief, wiping: true)
        let order = cloud.names(holding: "/members/").last!
        thief.view.late[order] = 100
        #expect(try thief.verdict() == .busy && thief.get("k") == "before")
        #expect(try state() == .wipeOrdered)

        thief.view.late = [:]
        try thief.account().policy.set(Policy(parsing: #"{"capabilities": {"read": {}}}"#.bytes))
        #expect(try failure { try thief.sync() }?.reason == "wiped")
        #expect(try thief.vault().keystore().accounts.isEmpty)
        #expect(try state() == .wiped)
        cloud.objects[cloud.names(holding: "/receipts/")[0]]?[45] ^= 1
        #expect(try state() == .wipeOrdered)
    }

    @Test func anInvitationWorksOnceAndNotWhenExpiredOrWithdrawn() throws {
        let refusal = { (code: InvitationCode, days: Int) in
            let late = try Machine("late", on: cloud)
            late.time += days * 86400
            let error = try failure { try late.join(code) }
            #expect(try late.shared().address() == nil)
            return error?.problem
        }
        let (used, brief, withdrawn) = try (a.invite(), a.invite(days: 1), a.invite())
        try Machine("d", on: cloud).join(used)
        #expect(try refusal(used, 0) == "the invitation has been used")
        #expect(try refusal(brief, 2)?.hasPrefix("the invitation expired") == true)
        _ = try b.shared().revoke(withdrawn.id.short, on: RevocationTerms())
        #expect(try refusal(withdrawn, 0) == "the invitation has expired or was withdrawn")
        let stolen = try thief.invite()
        try a.revoke(thief)
        #expect(try refusal(stolen, 0) == "the invitation has expired or was withdrawn")
        #expect(cloud.names(holding: "/invitations/").isEmpty)
    }

    @Test func joiningSharesWhatAnAccountHoldsOnlyWhenAsked() throws {
        let (d, code) = try (Machine("d", on: cloud), a.invite())
        try d.put("private", "v")
        #expect(try failure { try d.join(code) }?.remedy.contains("--merge") == true)
        try d.join(code, merging: true)
        try a.sync()
        #expect(try a.get("private") == "v")
    }

    @Test func aCodeIsFoundHoweverItWasSaved() throws {
        let code = try a.invite()
        let text = try code.text().withUnsafeBytes { String(decoding: $0, as: UTF8.self) }
        let wrapped = stride(from: 0, to: text.count, by: 60).map { "  " + text.dropFirst($0).prefix(60) }
        for saved in [
            "\u{feff}\(text)\r\n", "Here it is:\n\n`\(text)`\nBye", wrapped.joined(separator: "\r\n") + "\r\nBye",
        ] {
            #expect(try InvitationCode(in: Secret(copying: saved.bytes)).id == code.id)
        }
        var mistyped = text.bytes
        mistyped[30] = mistyped[30] == 48 ? 49 : 48
        for bad in [Bytes(text.bytes.dropLast(3)), mistyped, Bytes(text.bytes.prefix(40)), []] {
            #expect(try failure { try InvitationCode(in: Secret(copying: bad)) }?.kind == .usage)
        }
    }
}
