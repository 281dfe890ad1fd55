import TestSupport
import Testing
import VaultBasics
import VaultCrypto
import VaultItems
import VaultModel

@testable import Membership
@testable import Sync
@testable import SyncFormats

/// A member that runs altered code: it has all its keys, writes to the store as it likes, and lies about the time.
private struct Forger {
    let local: LocalDevice
    let cloud: Cloud

    init(_ machine: Machine) throws { (local, cloud) = (try machine.device(), machine.cloud) }

    /// Every key that the device has ever signed with.
    func signers() throws -> [Signer] {
        try local.keyring.generations.flatMap { [$0.signer, try local.replica.membershipKey(salt: $0.salt)] }
    }

    /// Each signed form of `change`: in both formats, from each point of the chain, resting on any of its appointments or an admin's.
    func entries(making change: Change) throws -> [Bytes] {
        let chain = cloud.chain()
        let own = chain.links.filter { $0.change.device?.id == local.id || $0.appointed?.device == local.id }.map(
            \.head)
        var forged: [Bytes] = []
        for parents in [chain.tips] + chain.links.map({ [$0.head] }) {
            for (key, appointment) in (own + [chain.links[0].head]).flatMap({ key in
                (own + [chain.links[0].head, .none]).map { (key, $0) }
            }) {
                var entry = Entry(
                    format: 2, parents: parents, time: Timestamp(seconds: 1), author: local.id, change: change)
                (entry.key, entry.appointment) = (key, appointment)
                forged += try signers().map { Signed(.membership, entry.encoded, by: $0).bytes }
            }
            guard case .revoke = change, parents.count == 1 else { continue }
            let old = Entry(format: 1, parents: parents, time: Timestamp(seconds: 1), author: local.id, change: change)
            forged += try signers().map { Signed(.membership, old.encoded, by: $0).bytes }
        }
        return forged
    }

    func put(entry bytes: Bytes) throws {
        try local.folder().put(bytes, number: Entry(Signed(.membership, reading: bytes)).number, in: ChainReader.series)
    }

    /// Puts, as the next segment of `feed`, a removal of `version` that is dated long ago.
    func putRemoval(of version: Version, in feed: ID<Feed>, after last: Head, epoch: Link, by signer: Signer) throws {
        let removal = SharedVersion(
            name: version.name, id: ID(), parents: [version.id], created: Timestamp(seconds: 1), fate: .removal,
            content: nil)
        let body = Segment.Body(time: Timestamp(seconds: 1), seen: [], records: [Record(version: removal, pieces: [])])
        let header = Segment.Header(format: 2, feed: feed, previous: last, epoch: epoch.head)
        let bytes = try Segment.seal(body, header: header, under: local.key(of: epoch), by: signer)
        try local.folder().put(bytes, number: last.number + 1, in: SegmentStore.series(of: feed))
    }
}

@Suite struct ForgeryTests {
    private let admin: Machine, victim: Machine
    private var cloud: Cloud { admin.cloud }

    init() throws {
        admin = try Machine.group("admin")[0]
        victim = try admin.admit("victim", as: .writer)
        try admin.put("k", "true")
        for machine in [admin, victim] { try machine.sync() }
    }

    /// A member that has `role`, and had `former` before.
    private func rogue(_ role: Role, formerly former: Role) throws -> Machine {
        let rogue = try admin.admit("rogue", as: former)
        _ = try admin.shared().setRole(of: "rogue", to: role)
        #expect(try rogue.shared().replaceKeys())
        for machine in [rogue, admin, victim] { try machine.sync() }
        return rogue
    }

    @Test(arguments: [(Role.reader, Role.reader), (.writer, .writer), (.reader, .admin), (.writer, .admin)])
    func noEntryGivesWhatARoleForbids(role: Role, former: Role) throws {
        let forger = try Forger(rogue(role, formerly: former))
        let (target, own) = try (victim.device().id, forger.local.publicKeys(forger.local.current.keys))
        let order = Cut(device: target, ends: [:], wipes: true)
        let changes: [Change] = [
            .revoke([order]), .role(.admin, Cut(device: own.id, ends: [:])),
            .role(.reader, Cut(device: target, ends: [:])),
            .invite(
                Invitation(
                    id: ID(), signingKey: own.signingKey, boxKey: own.boxKey, ticketKey: own.signingKey,
                    expires: Timestamp(seconds: admin.time + 600), checkpoint: .zero)),
            .checkpoint(
                Compaction(index: cloud.chain().head, kind: .move, covers: [target.firstFeed: Head(number: 99, of: [])])
            ),
            .recoveryKey(RecoveryKey(signingKey: own.signingKey, boxKey: own.boxKey, sealedSecret: [])),
            .recover(Settlement(admin: own.id, newDevice: nil)), .join(own), .found(own),
            .rekey(
                Device(id: target, membershipKey: own.membershipKey, signingKey: own.signingKey, boxKey: own.boxKey),
                Cut(device: target, ends: [:])),
        ]
        let (team, honest) = (try victim.team(), cloud.chain())
        var (tried, valid) = (0, 0)
        for change in changes {
            let forged = try forger.entries(making: change)
            let accepted = forged.filter { (try? honest.adding($0)) != nil }
            (tried, valid) = (tried + forged.count, valid + accepted.count)
            // The store's limit on junk would stop a device before it had looked at them all.
            try (accepted + forged.suffix(3)).forEach(forger.put)
        }
        #expect(tried > 1000 && (valid > 0) == (former == .admin))
        for machine in [victim, admin] {
            let (problems, now) = try (machine.sync().problems, machine.team())
            #expect(problems.isEmpty && now == team, "\(problems)")
            #expect(try machine.get("k") == "true")
            let chain = try machine.device().chain
            #expect(chain.invitations.isEmpty && chain.recovery == nil && chain.compactions.isEmpty)
        }
    }

    @Test(arguments: [Role.reader, .writer, .admin]) func noSegmentOfAReaderIsAccepted(former: Role) throws {
        let forger = try Forger(rogue(.reader, formerly: former))
        let (chain, version) = (cloud.chain(), try admin.account().items.get(item("k")).version)
        let device = try admin.device()
        // Its own feeds, those that it might have, and the others'.
        for feed in Set(chain.feeds.map(\.id) + [forger.local.id.firstFeed]) {
            let honest = cloud.objects
            for (epoch, signer) in try chain.links.flatMap({ epoch in try forger.signers().map { (epoch, $0) } })
                .suffix(24)
            {
                try forger.putRemoval(
                    of: version, in: feed, after: device.cursor(of: feed).head, epoch: epoch, by: signer)
            }
            for machine in [admin, victim].map(Machine.init(copying:)) {
                // Junk in another's feed can only make a device wait.
                #expect([nil, .busy].contains(try machine.verdict()))
                #expect(try machine.get("k") == "true")
            }
            cloud.objects = honest
        }
    }

    @Test func theSameSegmentFromAWriterIsAccepted() throws {
        let forger = try Forger(rogue(.writer, formerly: .writer))
        let feed = try #require(forger.local.feed?.id)
        try forger.putRemoval(
            of: admin.account().items.get(item("k")).version, in: feed, after: forger.local.cursor(of: feed).head,
            epoch: cloud.chain().links[0], by: forger.local.current.keys.signer)
        #expect(try victim.verdict() == nil && victim.state().isEmpty)
    }

    @Test func aWriterCannotPassItsChangeOffAsAnothers() throws {
        let (rogue, claimed) = (try rogue(.writer, formerly: .writer), try admin.device().id.firstFeed)
        try rogue.put("k", "false")
        let (local, version) = try (rogue.device(), rogue.account().items.get(item("k")).version)
        var forged = try #require(try local.replica.value(of: version.id, in: version.name)).version
        forged.origin = Origin(feed: claimed, number: 1, epoch: 0).encoded
        try Outbox(local: local).send([Record(version: forged, pieces: [])], unqueuing: [])
        try victim.sync()
        let history = try victim.account().items.history(of: item("k")).map(\.version)
        #expect(try victim.shared().authors(of: history)?.map { $0?.name } == ["admin", "rogue"])
    }
}
