import HTTP
import Membership
import Relay
import Store
import TestSupport
import Testing
import VaultBasics
import VaultSystem

struct RelayFaultTests {
    @Test func aGapInTheRelaysChainIsFilledOrStopsTheAccount() throws {
        let bench = try Bench()
        let (before, folder) = (bench.team.chain, "\(bench.team.account)/members")
        let lost = "\(bench.team.account)/\(try bench.revoke())"
        _ = try bench.invite()
        try bench.sandbox.shell("rm state/accounts/\(lost) && mv store/\(lost) lost").succeeded()
        try bench.restart()
        #expect(try bench.send("GET", "list/receipts", as: bench.laptop) == "503 busy")

        // Nor will a longer branch do, on which the thief stays in.
        var branch = before
        for _ in 0..<3 {
            let bytes = try bench.team.entry(.close, by: bench.laptop, after: branch).bytes
            branch = try branch.adding(bytes)
            try bench.store.put("\(folder)/\(branch.head)", bytes)
        }
        #expect(try bench.send("GET", "list/receipts", as: bench.laptop) == "503 busy")

        try bench.sandbox.shell("rm store/\(folder)/* && mv lost store/\(lost)").succeeded()
        #expect(try bench.send("GET", "list/receipts", as: bench.laptop) == "403 revoked")
        #expect(bench.sandbox.exists("state/accounts/\(lost)"))
    }

    @Test func anUploadHasTimeForItsSizeUntilItsKeyIsRevoked() throws {
        let bench = try Bench()
        let upload = try bench.arrive(bench.request("PUT", "objects/blobs/a/b", sample(256_000), as: bench.laptop))
        #expect(upload.begin() == nil && bench.grants == [.seconds(1060)])
        try bench.revoke()
        Clock.sleep(.milliseconds(1100))
        #expect(upload.receive([0]) && bench.grants.last == .seconds(Server.unauthenticatedLimit))
        #expect(upload.finish().summary == "403 revoked")
    }

    @Test func aSmallBodyIsGivenTimeBeforeItComes() throws {
        let bench = try Bench()
        let upload = try bench.arrive(bench.request("PUT", "objects/blobs/a/b", sample(25_600), as: nil))
        #expect(upload.begin() == nil && bench.grants == [.seconds(160)])
    }

    @Test func aRevokedKeyCannotBlockEnrolment() throws {
        let bench = try Bench { $0.requests = 10 }
        try bench.revoke()
        let (ticket, guest) = try (bench.invite(), Laptop())
        let answers = try (0..<21).map { _ in try bench.send("GET", "list/members", as: bench.laptop) }
        #expect(answers.contains("429 too-fast"))
        for _ in 0..<2 { #expect(try bench.send(bench.enrolment(of: guest, by: ticket)) == "201") }
    }

    @Test func aRevokedKeyReadsTheChainWithoutTheStore() throws {
        let bench = try Bench()
        let (order, listings) = (try bench.revoke(), bench.store.listings)
        try bench.sandbox.shell("rm store/*/members/*").succeeded()
        #expect(try bench.send("GET", "list/members", as: bench.laptop) == "200")
        #expect(bench.store.listings == listings)
        #expect(try bench.send("GET", "objects/\(order)", as: bench.laptop) == "200")
    }

    @Test func aStoreThatCannotBeWrittenIsStillRead() throws {
        let bench = try Bench()
        let order = try bench.revoke()
        try bench.sandbox.shell("rm store/*/\(order)").succeeded()
        bench.store.fault = .refuses
        try bench.restart()
        #expect(try bench.send("GET", "list/members") == "200")
        #expect(try bench.send("GET", "objects/\(order)", as: bench.laptop) == "200")
        #expect(try bench.send("DELETE", "objects/invitations/a/b") == "503 busy")
        bench.store.fault = nil
        #expect(try bench.send("PUT", "objects/blobs/a/b", [1]) == "201")
        #expect(bench.sandbox.exists("store/\(bench.team.account)/\(order)"))

        bench.store.fault = .refuses
        try bench.restart()
        #expect(try bench.send("DELETE", "objects/invitations/a/b") == "204")
    }

    @Test func aLargePutCanBeRepeatedNearTheQuota() throws {
        let (bench, bytes) = (try Bench { $0.storage = 100_000 }, sample(70_000))
        let answers = try ["b", "b", "c"].map { try bench.send("PUT", "objects/blobs/a/\($0)", bytes) }
        #expect(answers == ["201", "201", "507 full"])
    }

    @Test(arguments: [FaultyStore.Fault.refuses, .landsAndFails])
    func aFailedPutIsRefundedOnce(_ fault: FaultyStore.Fault) throws {
        let bench = try Bench { $0.storage = 20_000 }
        #expect(try bench.send("PUT", "objects/blobs/a/kept", [1]) == "201")
        bench.store.fault = fault
        #expect(try bench.send("PUT", "objects/invitations/a/b", [1]) == "503 busy")
        bench.store.fault = nil
        #expect(try bench.send("DELETE", "objects/invitations/a/b") == "204")
        #expect(try ["b", "c"].map { try bench.send("PUT", "objects/blobs/a/\($0)", [1]) } == ["201", "507 full"])
    }
}
