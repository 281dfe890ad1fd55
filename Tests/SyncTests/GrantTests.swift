import Membership
import TestSupport
import Testing
import VaultBasics
import VaultCore
import VaultCrypto
import VaultModel

@testable import Grants
@testable import Sync
@testable import SyncFormats

@Suite struct GrantTests {
    private let admin: Machine, writer: Machine
    private let key: GrantKey
    private var cloud: Cloud { admin.cloud }

    init() throws {
        admin = try Machine.group("admin")[0]
        writer = try admin.admit("writer", as: .writer)
        for name in ["ci/token", "hidden-name", "cis"] {
            try admin.put(name, name == "ci/token" ? "1" : "hidden-value")
        }
        try admin.put("hidden-large", "hidden-value".large)
        key = try Self.grant("deploy", of: "ci", on: admin)
        try writer.sync()
    }

    private static func grant(_ label: String, of prefix: String, on machine: Machine, for lifetime: Period? = nil)
        throws -> GrantKey
    {
        var key: GrantKey?
        _ = try Grantor(machine.shared()).add(Label(label, as: "label"), prefixes: [Prefix(prefix)], for: lifetime) {
            key = try GrantKey(in: $0.text())
        }
        return try #require(key)
    }

    private func job(_ key: GrantKey? = nil, maxAge: String? = nil, view: Cloud.View? = nil) throws -> GrantReader {
        try GrantReader(
            key ?? self.key, maxAge: maxAge.flatMap(Period.init), at: Timestamp(seconds: admin.time), pauses: [],
            through: view ?? Cloud.View(cloud))
    }

    private func read(_ name: String = "ci/token", by key: GrantKey? = nil) throws -> String {
        String(decoding: try job(key).get(item(name)).content.read(upTo: 1 << 20).prefix { $0 != 32 }, as: UTF8.self)
    }

    private var snapshots: [String] { cloud.names(holding: "/grants/") }

    /// Leaves in the store, for the grant, only a snapshot that `machine` has signed with its current keys.
    private func forge(as machine: Machine, for entry: Head? = nil) throws {
        let (local, chain) = (try machine.device(), cloud.chain())
        let link = try #require(chain[key.entry])
        let (grant, terms) = try (#require(link.change.grant), #require(local.terms(of: link)))
        let header = GrantSnapshot.Header(
            grant: entry ?? link.head, author: local.id, signingKey: local.current.keys.signer.publicKey,
            epoch: chain.head, seen: [:],
            time: local.now, fingerprint: Bytes(zeros: 16))
        let forged = try GrantedItem(
            item("ci/token"), created: local.now, expires: nil, size: 1, fields: Fields(), content: .small([57]))
        for name in snapshots { cloud.objects[name] = nil }
        _ = try SnapshotShelf(of: grant.id, in: local.folder())
            .put(
                GrantSnapshot.seal([forged], header: header, to: grant, terms: terms, by: local.current.keys.signer),
                number: 1)
    }

    @Test func aJobSeesWhatWritersSyncAndWritesNothing() throws {
        try writer.put("ci/token", "2") { try $0.fields.set("user", to: "jo") }
        try writer.put("ci/large", "3".large)
        try writer.put("ci/brief", "4") { $0.lifetime = Period("1h") }
        try writer.put("ci/mine", "5") { $0.isDeviceOnly = true }
        try writer.sync()
        try admin.put("ci/token", "overlay") { $0.isDeviceOnly = true }
        for machine in [admin, writer] { machine.time += 7 * 3600 }
        try admin.sync()
        let view = Cloud.View(cloud)
        #expect(
            try job(view: view).versions(.everything).map(\.name.description) == ["ci/large", "ci/token"]
                && view.written.isEmpty)
        #expect(
            try [read(), read("ci/large")] == ["2", "3"]
                && job().field("user", of: item("ci/token")).fields["user"] == "jo")
        #expect(try failure { try read("cis") }?.kind == .notFound && snapshots.count == 1)
    }

    @Test func aSyncThatChangesNoneOfItsItemsPublishesNothing() throws {
        let before = snapshots
        try writer.put("other", "v")
        for machine in [writer, admin] { try machine.sync() }
        #expect(snapshots == before)
    }

    @Test func itsKeysOpenNothingElseAndNothingAfterItsRemoval() throws {
        let chain = cloud.chain()
        let epochs = try EpochKeys(for: [key.seed.boxKey()], secret: admin.device().epochs.secret)
        #expect(try chain.links.allSatisfy { try epochs.key(of: $0, in: chain) == nil })
        #expect(!cloud.objects.flatMap { $0.key.bytes + $0.value }.holds("hidden-"))
        let other = try Self.grant("other", of: "hidden-name", on: admin)
        let opened = { () throws -> [String] in
            cloud.objects.values.compactMap { try? GrantSnapshot($0).open(with: key.seed) }.flatMap {
                $0.map(\.version.name.description)
            }
        }
        #expect(try opened() == ["ci/token"] && read("hidden-name", by: other) == "hidden-value")

        #expect(
            try Grantor(admin.shared()).remove(Label("deploy", as: "label")).map(\.name.description) == ["ci/token"])
        try writer.put("ci/later", "v")
        try writer.sync()
        #expect(try opened().isEmpty && failure { try read() }?.kind == .denied)
    }

    @Test func onlyAWritersSnapshotForThisGrantGivesAValue() throws {
        let (reader, former, copy) = try (
            admin.admit("reader", as: .reader), admin.admit("former", as: .writer), Machine(copying: writer)
        )
        try admin.revoke(former)
        #expect(try writer.shared().replaceKeys())
        try writer.sync()
        for machine in [reader, former, copy] {
            try forge(as: machine)
            #expect(try failure { try read() }?.kind == .damaged, "\(machine.name)")
        }
        try forge(as: writer, for: cloud.chain().head)
        #expect(try failure { try read() }?.kind == .damaged)
        try forge(as: writer)
        #expect(try read() == "9")
        try admin.sync()
        #expect(try read() == "1")
    }

    @Test func anAlteredSnapshotGivesAnErrorUntilAWriterSyncs() throws {
        let (name, honest) = (snapshots[0], cloud.objects)
        for offset in stride(from: 0, to: honest[name]!.count, by: 37) {
            var bytes = honest[name]!
            bytes[offset] ^= 1
            for target in [name, "\(name.dropLast(64))\(Digest(of: bytes[...]))"] {
                cloud.objects = honest.filter { $0.key != name }.merging([target: bytes]) { $1 }
                #expect(try failure { try read() } != nil, "byte \(offset)")
            }
        }
        try writer.sync()
        #expect(try read() == "1")
    }

    @Test func aRolledBackStoreFailsTheMaximumAge() throws {
        let old = cloud.objects
        for machine in [admin, writer] { machine.time += 2 * 86400 }
        try writer.sync()
        _ = try job(maxAge: "1d")
        cloud.objects = old
        #expect(try failure { try job(maxAge: "1d") }?.kind == .busy && read() == "1")
    }

    @Test func aWriterThatLagsReplacesNoNewerSnapshot() throws {
        try writer.missing {
            try admin.put("ci/token", "2")
            try admin.sync()
        }
        writer.view.late = writer.view.late.filter { $0.key.contains("/devices/") }
        writer.time += 86400
        #expect(try writer.verdict() == .busy && read() == "2")
        #expect(try writer.catchUp() == nil)
    }

    @Test func twoWritersAtOnceLeaveASnapshotWithBothChanges() throws {
        for machine in [admin, writer] { try machine.put("ci/\(machine.name)", "v") }
        // The other's whole sync falls just before this one puts its snapshot.
        writer.view.beforePut = { [admin, writer] name in
            guard name.contains("/grants/") else { return }
            writer.view.beforePut = nil
            admin.view.hidden = try "/devices/\(writer.device().id)/000000000002"
            try admin.sync()
        }
        #expect(
            try writer.verdict() == nil && [read("ci/admin"), read("ci/writer")] == ["v", "v"] && snapshots.count == 1)
    }

    @Test func aConflictOrADisputeGivesNoValue() throws {
        for machine in [admin, writer] { try machine.put("ci/token", machine.name) }
        for machine in [admin, writer] { try machine.sync() }
        #expect(try failure { try read() }?.kind == .conflict)
        let thief = try writer.shared().summary().device
        try admin.sync()
        let other = try admin.admit("other", as: .writer)
        try writer.put("ci/planted", "v")
        for machine in [writer, other] { try machine.sync() }
        _ = try admin.shared().revoke(thief.description, on: RevocationTerms(discards: true))
        try other.sync()
        #expect(try failure { try read("ci/planted") } != nil)
    }

    @Test func aLargeValueOutlivesACompactionAndNewItemKeys() throws {
        try writer.put("ci/large", "v".large)
        try writer.sync()
        try admin.sync()
        try admin.vault().rotate(.all)
        _ = try admin.shared().compact()
        #expect(try read("ci/large") == "v")
    }

    @Test func itEndsWithItsTimeItsAdminOrItsStore() throws {
        let second = try admin.admit("second")
        let (brief, seconds) = try (
            Self.grant("brief", of: "ci", on: admin, for: Period("1h")), Self.grant("second", of: "ci", on: second)
        )
        admin.time += 7200
        for role in [Role.writer, .admin] { _ = try admin.shared().setRole(of: "second", to: role) }
        for ended in [brief, seconds] { #expect(try failure { try read(by: ended) }?.kind == .denied) }
        #expect(try failure { try Self.grant("own", of: "ci", on: writer) }?.kind == .denied && read() == "1")
        admin.elsewhere["/new"] = Cloud.View(Cloud())
        try admin.shared().move(to: admin.settings("/new"))
        #expect(try failure { try read() }?.problem.contains("moved") == true)
    }

    @Test func aJobsRequestsDoNotGrowWithTheAccount() throws {
        let counts = try [0, 200].map { count in
            for index in 0..<count { try writer.put("other/\(index)", "v") }
            try writer.sync()
            let view = Cloud.View(cloud)
            _ = try job(view: view)
            return view.requests.count
        }
        #expect(counts[0] == counts[1])
    }
}
