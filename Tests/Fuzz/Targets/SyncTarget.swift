import Store
import VaultBasics
import VaultCrypto
import VaultItems
import VaultModel

@testable import Membership
@testable import Sync
@testable import SyncFormats

/// What a store or another device can send. Entries and segment bodies are taken as if a member had signed them.
struct SyncTarget: FuzzTarget {
    private enum Input: UInt8, Mode {
        case entry, segment, body, index, receipt, code, name, oldEntry, oldBody, paperKey, invitationKeys
    }

    private let signer: Signer
    private let epoch: EpochKey
    private let epochs: EpochKeys
    private let founder: Device
    /// A chain of one entry in each format.
    private var chains: [Int: Chain] = [:]

    init() throws {
        let boxKey = try Box(Key<X25519>.fixed())
        (signer, epoch, epochs) = try (
            Signer(seed: .fixed()), EpochKey(.fixed()), EpochKeys(for: [boxKey], secret: nil)
        )
        founder = Device(
            id: Self.id(1), membershipKey: signer.publicKey, signingKey: signer.publicKey,
            boxKey: boxKey.value.publicKey)
        for format in 1...2 {
            // Its keys are left out, so that the chain is the same in every run.
            var entry = Entry(
                format: format, parents: [], time: Timestamp(seconds: 1), author: founder.id, change: .found(founder))
            entry.boxes = [[]]
            chains[format] = try Chain().adding(Signed(.membership, entry.encoded, by: signer).bytes)
        }
    }

    func seeds() throws -> [Bytes] {
        let (time, head, feed) = (Timestamp(seconds: 2), chains[2]!.head, founder.id.firstFeed)
        let invitation = Invitation(
            id: Self.id(2), signingKey: signer.publicKey, boxKey: founder.boxKey, ticketKey: signer.publicKey,
            expires: time, checkpoint: head.digest)
        let cut = Cut(device: Self.id(5), ends: [feed: head])
        let changes: [Change] = [
            .invite(invitation), .close, .revoke([cut]), .merge, .role(.reader, cut),
            .rekey(founder, Cut(device: founder.id, ends: [:])),
            .checkpoint(Compaction(index: head, kind: .resend, covers: [feed: head])),
            .grant(Grant(signingKey: signer.publicKey, boxKey: founder.boxKey, expires: time)),
            .recoveryKey(RecoveryKey(signingKey: signer.publicKey, boxKey: founder.boxKey, sealedSecret: [1])),
        ]
        let entry = { (change: Change, format: Int) in
            let chain = chains[format]!
            var entry = Entry(format: format, parents: chain.tips, time: time, author: founder.id, change: change)
            (entry.key, entry.appointment) = (chain.head, change.need == nil ? .none : chain.head)
            return Bytes(try epochs.seal(entry, by: signer, in: chain).dropLast(64))
        }
        let records = try [1, 70_000].map { size in
            let content = try SharedVersion.Content(expires: time, size: size, key: Box(.fixed()), body: [1])
            var version = try SharedVersion(
                name: ItemName("a/b"), id: Self.id(3), parents: [Self.id(4)], created: time, fate: .value,
                content: content)
            version.origin = size > 1 ? Origin(feed: feed, number: 1, epoch: 1).encoded : nil
            return Record(version: version, pieces: size > 1 ? [head.digest] : [])
        }
        let body = Segment.Body(time: time, seen: [(feed, head)], records: records)
        let header = Segment.Header(format: 2, feed: feed, previous: .none, epoch: head)
        let code = try InvitationCode(
            secret: Box(.fixed()), id: Self.id(2), origin: head.digest, entry: head,
            address: StoreAddress("/store", endpoint: nil, region: nil))
        let index = CheckpointIndex(cursors: [feed: Cursor(head: head)], parts: [head.digest])
        let keys = try InvitationKeys(passingOn: (Box(.fixed()), head)).object(id: Self.id(2), secret: Box(.fixed()))
        return try changes.map { Input.entry.seed(try entry($0, 2)) }
            + changes.prefix(2).map { Input.oldEntry.seed(try entry($0, 1)) } + [
                Input.segment.seed(Segment.seal(body, header: header, under: epoch, by: signer)),
                Input.body.seed(body.encoded(under: epoch, format: 2)),
                Input.oldBody.seed(body.encoded(under: epoch, format: 1)),
                Input.index.seed(index.encoded),
                Input.receipt.seed(Bytes(Receipt.make(for: head, at: time, by: signer).dropLast(64))),
                Input.code.seed(code.text().withUnsafeBytes { Bytes($0) }), Input.name.seed(head.description.bytes),
                Input.paperKey.seed(PaperKey(for: head.digest).text().withUnsafeBytes { Bytes($0) }),
                Input.invitationKeys.seed(keys),
            ]
    }

    func run(_ input: Bytes) throws {
        let (mode, bytes) = Input.split(input)
        let chain = chains[mode == .oldEntry || mode == .oldBody ? 1 : 2]!
        switch mode {
        case .entry, .oldEntry:
            let signed = Signed(.membership, bytes, by: signer).bytes
            _ = chain.isForked(by: signed, for: founder.id)
            let longer = try chain.adding(signed)
            guard let link = longer.links.dropFirst().first else { return }
            require(link.entry.encoded.count == bytes.count, "an entry has one encoding")
            require(longer.members.map(\.isIn) == [true], "one device alone can neither add another nor leave")
            _ = try epochs.current(in: longer)
        case .segment:
            _ = try Segment(bytes).open(with: epoch)
        case .body, .oldBody:
            for record in try Segment.Body(bytes, under: epoch, format: chain.format).records {
                let version = record.version
                require((try? ItemName(version.name.description)) == version.name, "only a legal name is merged")
                require((version.content != nil) == (version.fate == .value), "only a value has content")
                require(record.pieces.isEmpty == (version.content?.blobSize == nil), "only a large value has pieces")
                require(version.origin.map { Origin($0) != nil } != false, "an origin can be read")
            }
        case .index:
            _ = try CheckpointIndex(bytes)
        case .receipt:
            let time = Receipt.time(
                in: Signed(.receipt, bytes, by: signer).bytes, for: [chain.head], signedBy: signer.publicKey)
            let named = [chain.head, .none].contains { bytes.dropFirst(10).starts(with: $0.digest.bytes) }
            require(time == nil || named, "a receipt names its order, or none")
        case .code:
            let code = try InvitationCode(in: Secret(copying: bytes))
            require(
                must("a code can be read back") { try InvitationCode(in: code.text()) }.entry == code.entry,
                "it is the same")
        case .paperKey:
            let key = try PaperKey(in: Secret(copying: bytes))
            require(
                try must("a key can be read back") { try PaperKey(in: key.text()) }.id() == key.id(), "it is the same")
        case .invitationKeys:
            let keys = try InvitationKeys(opening: bytes, id: Self.id(2), format: 2, secret: Box(.fixed()))
            require(keys.map { $0.inheritance?.pin == chain.head } != false, "its pin cannot be changed")
        case .name:
            let name = String(decoding: bytes, as: UTF8.self)
            require(Head(name: name).map { $0.description == name } != false, "an object has one name")
        }
    }

    private static func id<Subject>(_ byte: UInt8) -> ID<Subject> { ID(Bytes(repeating: byte, count: 16))! }
}
