import Glibc
import HTTP
import Membership
import Store
import TestSupport
import Testing
import VaultBasics
import VaultCrypto

@Suite(.needsServers) struct AccessTests {
    @Test func aDeviceReachesOnlyItsOwnAccount() throws {
        let ours = try Team()
        let theirs = try Team(at: ours.place)
        for (method, path) in [
            ("GET", "list/members"), ("PUT", "objects/blobs/a/b"), ("DELETE", "objects/invitations/a/b"),
        ] {
            #expect(try theirs.send(theirs.request(method, path, as: ours.founder)) == "401 unknown-key")
        }
        // Nor does the token, or an invitation to another account, let it in.
        let (intruder, ticket) = try (theirs.relay(as: ours.founder), ours.invite())
        expectFailure(.denied) { try intruder.enrol(token: ours.token()) }
        expectFailure(.denied) { try intruder.enrol(invitation: ticket.id, ticket: ticket.signer) }
        expectFailure(.denied, "not enrolled") { try intruder.list("\(theirs.account)/members", after: "", limit: 9) }
    }

    @Test func onlyTheTokenStartsAnAccount() throws {
        let team = try Team(
            at: TestStore(.relayOverDirectory, relayOptions: ["--max-accounts", "1"]), isFounded: false)
        let (store, sandbox) = (try team.relay(as: team.founder), team.place.sandbox)
        expectFailure(.denied, "token") { try store.enrol(token: Secret(copying: "not-the-token-at-all".bytes)) }
        expectFailure(.denied) { try store.enrol(invitation: team.founder.id, ticket: team.founder.signer) }
        #expect(
            try sandbox.shell("find state -type f -size +0 ! -name marker -o -path 'state/accounts/*'").succeeded()
                .stdout == "")
        try store.enrol(token: team.token())
        try store.enrol(token: team.token())
        expectFailure(.denied) { try team.relay(as: Laptop(id: team.founder.device.id)).enrol(token: team.token()) }
        expectFailure(.denied) { try team.relay(as: Laptop()).enrol(token: team.token()) }

        expectFailure(.denied) { try store.put("\(team.account)/blobs/a/b", [1]) }
        let other = try Team(at: team.place, isFounded: false)
        expectFailure(.denied) {
            try store.put("\(team.account)/members/\(other.chain.head)", other.chain.links[0].bytes)
        }
        try store.put("\(team.account)/members/\(team.chain.head)", team.chain.links[0].bytes)
        expectFailure(.failed, "limit") { try other.relay(as: other.founder).enrol(token: team.token()) }
    }

    @Test func theTokenClaimsNoAccountThatTheStoreHas() throws {
        let team = try Team()
        try team.place.stopRelay()
        try team.place.sandbox.shell("rm -r state").succeeded()
        try team.place.startRelay()
        expectFailure(.denied) { try team.relay(as: Laptop(id: team.founder.device.id)).enrol(token: team.token()) }
    }

    @Test func anInvitationLetsOneKeyIn() throws {
        let team = try Team()
        let (ticket, expired, laptop) = try (team.invite(), team.invite(lasting: -1), Laptop())
        let (guest, account) = (try team.relay(as: laptop), team.account)
        expectFailure(.denied) { try guest.enrol(invitation: ticket.id, ticket: expired.signer) }
        expectFailure(.denied) { try guest.enrol(invitation: expired.id, ticket: expired.signer) }
        let double = try team.relay(as: Laptop(id: team.founder.device.id))
        expectFailure(.denied) { try double.enrol(invitation: ticket.id, ticket: ticket.signer) }
        try guest.enrol(invitation: ticket.id, ticket: ticket.signer)
        try guest.enrol(invitation: ticket.id, ticket: ticket.signer)
        expectFailure(.denied) { try team.relay(as: Laptop()).enrol(invitation: ticket.id, ticket: ticket.signer) }

        try team.store.put("\(account)/invitations/\(ticket.id)/key", [1])
        #expect(try guest.get("\(account)/invitations/\(ticket.id)/key", limit: 9) == [1])
        #expect(try guest.list("\(account)/members", after: "", limit: 9).count == 3)
        expectFailure(.denied) { try guest.get("\(account)/invitations/\(expired.id)/key", limit: 9) }
        expectFailure(.denied) { try guest.put("\(account)/invitations/\(ticket.id)/more", [1]) }
        expectFailure(.denied) { try guest.list("\(account)/devices/\(team.founder.id)", after: "", limit: 9) }
        expectFailure(.denied) { try team.add(.join(Laptop().device), by: ticket, through: guest) }
        try team.add(.join(laptop.device), by: ticket, through: guest)
        try guest.put("\(account)/devices/\(laptop.id)/a", [1])
    }

    @Test func aGuestFallsWithItsInvitation() throws {
        let team = try Team()
        let (ticket, other, laptop) = try (team.invite(), team.invite(), Laptop())
        let (squatter, waiting) = try (team.relay(as: laptop), team.relay(as: Laptop()))
        let (third, folder) = (try team.invite(), "\(team.account)/members")
        try squatter.enrol(invitation: ticket.id, ticket: ticket.signer)
        try waiting.enrol(invitation: third.id, ticket: third.signer)
        try team.add(.join(laptop.device), by: other)
        expectFailure(.denied) { try squatter.list(folder, after: "", limit: 9) }
        try team.revoke(laptop)
        expectFailure(.denied) { try waiting.list(folder, after: "", limit: 9) }
    }

    @Test func aMemberCannotWriteForAnotherOrForkTheChain() throws {
        let team = try Team()
        let ((laptop, store), account) = (try team.join(), team.account)
        expectFailure(.denied) { try store.put("\(account)/devices/\(team.founder.id)/a", [1]) }
        expectFailure(.denied) { try store.put("\(account)/receipts/\(team.founder.id)", [1]) }
        expectFailure(.denied) { try store.delete("\(account)/members/\(team.chain.head)") }
        expectFailure(.denied) { try store.put("\(account)/members/\(Head(number: 4, of: [1]))", [1]) }
        expectFailure(.failed, "malformed") { try store.put("\(account)/blobs/a/\(Head(number: 1, of: [1]))", [2]) }

        let rivals = try (0..<8).map { _ in try team.entry(.close, by: laptop) }
        let requests = try rivals.map { try team.request("PUT", "objects/" + $0.name, body: $0.bytes, as: laptop) }
        let answers = try together(requests.count) { try team.send(requests[$0]) }
        #expect(answers.sorted() == ["201"] + Array(repeating: "409 conflict", count: 7))
        #expect(try store.list("\(account)/members", after: "", limit: 99).count == 4)
    }

    @Test(arguments: [TestStore.Kind.relayOverDirectory, .relayOverS3])
    func aRevokedDeviceReachesOnlyItsWipeOrder(_ kind: TestStore.Kind) throws {
        let team = try Team(kind)
        let ((laptop, stolen), account) = (try team.join(), team.account)
        try stolen.put("\(account)/devices/\(laptop.id)/a", [1])
        try team.revoke(laptop)
        let order = team.chain.head
        let ticket = try team.invite()
        try team.place.stopRelay(with: SIGKILL)
        try team.place.startRelay()

        #expect(try stolen.list("\(account)/members", after: "", limit: 99).last == "\(order)")
        #expect(try stolen.get("\(account)/members/\(order)", limit: 9999) == team.chain[order]?.bytes)
        expectFailure(.denied, "revoked") { try stolen.get("\(account)/members/\(team.chain.head)", limit: 9999) }
        expectFailure(.denied, "revoked") { try stolen.get("\(account)/devices/\(laptop.id)/a", limit: 9) }
        expectFailure(.denied, "revoked") { try stolen.put("\(account)/devices/\(laptop.id)/b", [1]) }
        expectFailure(.denied, "revoked") { try stolen.list("\(account)/receipts", after: "", limit: 9) }
        expectFailure(.denied, "revoked") { try stolen.delete("\(account)/invitations/\(ticket.id)/key") }
        expectFailure(.denied, "revoked") { try team.add(.close, by: team.founder, through: stolen) }
        try stolen.put("\(account)/receipts/\(laptop.id)", [1])
        #expect(try team.store.get("\(account)/receipts/\(laptop.id)", limit: 9) == [1])
    }

    @Test func aStoreCannotUndoARevocation() throws {
        let team = try Team()
        let (laptop, stolen) = try team.join()
        try team.revoke(laptop)
        try team.place.stopRelay()
        try team.place.sandbox.shell("rm objects/*/members/\(team.chain.head)").succeeded()
        try team.place.startRelay()
        expectFailure(.denied, "revoked") { try stolen.put("\(team.account)/blobs/a/b", [1]) }
    }

    @Test func anOldCopyOfTheStateCatchesUp() throws {
        let team = try Team()
        let (laptop, stolen) = try team.join()
        try team.place.sandbox.shell("cp -a state old").succeeded()
        try team.revoke(laptop)
        try team.place.stopRelay()
        try team.place.sandbox.shell("rm -r state && mv old state").succeeded()
        try team.place.startRelay()
        expectFailure(.denied, "revoked") { try stolen.put("\(team.account)/blobs/a/b", [1]) }
    }

    @Test func aRevocationStopsAnUploadUnderWay() throws {
        let team = try Team()
        let (laptop, bytes) = (try team.join().laptop, sample(1 << 20))
        var request = try team.request("PUT", "objects/blobs/a/b", body: bytes, as: laptop)
        request.body = Body(size: bytes.count) {
            if $0.upperBound == bytes.count { try team.revoke(laptop) }
            return Bytes(bytes[$0])
        }
        #expect(try team.send(request.with("X-Content-SHA256", SHA256.hash(bytes).hex)) == "403 revoked")
    }
}
