import HTTP
import Membership
import Store
import TestSupport
import Testing
import VaultBasics
import VaultCrypto

/// What a relay lets each key do in an account of format 2.
@Suite(.needsServers) struct RoleAccessTests {
    private let team: Team

    init() throws { team = try Team(format: 2) }

    private func name(_ folder: String, _ number: Int = 1) -> String {
        "\(team.account)/\(folder)/\(Head(number: number, of: [1]))"
    }

    @Test func eachRolePutsOnlyWhatItMay() throws {
        for role in Role.allCases {
            let (laptop, store) = try team.join(as: role)
            let needs: [(String, Role?)] = [
                ("devices/\(laptop.id)", .writer), ("blobs/a", .writer), ("invitations/a", .admin),
                ("checkpoints/\(laptop.id)", .admin),
                ("devices/\(team.founder.id)", nil), ("checkpoints/\(team.founder.id)", nil),
            ]
            for (folder, need) in needs {
                #expect(
                    ((try? store.put(name(folder), [1])) != nil) == (need.map { role >= $0 } == true),
                    "\(role) in \(folder)")
            }
            #expect(try store.list("\(team.account)/devices/\(team.founder.id)", after: "", limit: 9).isEmpty)
        }
    }

    @Test func aDemotedAdminCannotAddABackdatedEntry() throws {
        let (laptop, store) = try team.join()
        let before = team.chain
        try team.add(.role(.writer, Cut(device: laptop.device.id, ends: [:])), by: team.founder)
        let forged = try team.entry(
            .revoke([Cut(device: team.founder.device.id, ends: [:])]), by: laptop, after: before)
        expectFailure(.denied) { try store.put("\(team.account)/\(forged.name)", forged.bytes) }
        try team.add(.merge, by: laptop, through: store)
    }

    @Test func onlyWhatACheckpointCoversCanBeDeleted() throws {
        let ((writer, store), (other, admin)) = try (team.join(as: .writer), team.join())
        let (feed, part) = ("devices/\(writer.id)", name("checkpoints/\(team.founder.id)"))
        for object in [name(feed), name(feed, 2), name("blobs/a")] { try store.put(object, [1]) }
        try team.store.put(part, [1])
        for object in [name(feed), name("blobs/a")] { expectFailure(.denied) { try team.store.delete(object) } }

        let head = Head(number: 1, of: [1])
        let terms = Compaction(index: head, kind: .plain, covers: [writer.device.id.firstFeed: head])
        try team.add(.checkpoint(terms), by: team.founder)
        for object in [name(feed), name("blobs/a"), part] {
            for key in [store, admin] { expectFailure(.denied) { try key.delete(object) } }
        }
        expectFailure(.denied) { try team.store.delete(name(feed, 2)) }
        for object in [name(feed), name("blobs/a")] { try team.store.delete(object) }
        try team.add(.checkpoint(terms), by: other, through: admin)
        try admin.delete(part)
        expectFailure(.denied) { try team.store.delete(name("checkpoints/\(other.id)")) }
    }

    @Test func aWatchKeyReadsOnlyTheChainAndIsTheOnlyOne() throws {
        let (laptop, _) = try team.join()
        let watch = try team.relay(as: Laptop())
        expectFailure(.denied) { try watch.enrol(invitation: laptop.id, ticket: team.founder.signer) }
        try watch.enrol(invitation: laptop.id, ticket: laptop.signer)
        expectFailure(.denied) { try team.relay(as: Laptop()).enrol(invitation: laptop.id, ticket: laptop.signer) }
        #expect(try watch.list("\(team.account)/members", after: "", limit: 9).count == 3)
        expectFailure(.denied) { try watch.list("\(team.account)/devices/\(laptop.id)", after: "", limit: 9) }
        expectFailure(.denied) { try watch.put(name("blobs/a"), [1]) }
        expectFailure(.denied) { try team.add(.close, by: laptop, through: watch) }
        try watch.put("\(team.account)/receipts/\(laptop.id)", [1])
    }

    @Test func theHealthCheckNeedsNoSignature() throws {
        var request = try team.request("GET", "list/members")
        (request.url, request.headers) = (try request.url.with(target: "/v1/health"), [])
        #expect(try team.send(request) == "200")
    }
}
