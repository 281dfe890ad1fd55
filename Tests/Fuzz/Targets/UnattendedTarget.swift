import Membership
import Store
import VaultBasics
import VaultCrypto
import VaultModel

@testable import BackupPlans
@testable import Grants
@testable import VaultBackup

/// What a job or a timer reads: grants, snapshots, backup plans, and the names and signatures of backups.
struct UnattendedTarget: FuzzTarget {
    private enum Input: UInt8, Mode { case key, terms, snapshot, items, plans, name, signature }

    private let signer: Signer
    private let seed: GrantSeed
    private var origin = BackupOrigin()

    init() throws {
        (signer, seed) = try (Signer(seed: .fixed()), GrantSeed(Box(.fixed())))
        (origin.vault, origin.created) = (ID(naming: []), Timestamp(seconds: 1))
    }

    func seeds() throws -> [Bytes] {
        let (head, time, label) = (Head(number: 1, of: []), Timestamp(seconds: 1), try Label("a", as: "label"))
        let address = try StoreAddress("/store", endpoint: nil, region: nil)
        let terms = try GrantTerms(label: label, prefixes: [Prefix("a/")], secret: seed.sharedSecret())
        let items = try [
            GrantedItem(contested: ItemName("a")),
            GrantedItem(ItemName("b"), created: time, expires: time, size: 1, fields: Fields(), content: .small([1])),
            GrantedItem(
                ItemName("c"), created: time, expires: nil, size: 70_000, fields: Fields(),
                content: .large(key: Box(.fixed()), pieces: [head.digest])),
        ]
        let header = GrantSnapshot.Header(
            grant: head, author: ID(naming: []), signingKey: signer.publicKey, epoch: head,
            seen: [ID(naming: []): head], time: time, fingerprint: Bytes(zeros: 16))
        let certificate = BackupSignature.Certificate(
            for: signer.publicKey, plan: label, of: ID(naming: []), by: signer)
        let plan = try Plan(
            id: ID(naming: []),
            terms: PlanTerms(
                label: label, destination: address, recipients: ["age1"], retention: Retention([.daily: 7]),
                isForOneAccount: false),
            accounts: [ID(naming: [])], seed: Box(.fixed()), certificate: certificate)
        var signed = origin
        return try [
            Input.key.seed(
                GrantKey(seed, origin: head.digest, entry: head, pin: .none, address: address, authorities: nil).text()
                    .withUnsafeBytes { Bytes($0) }),
            Input.terms.seed(terms.encoded),
            Input.snapshot.seed(
                Bytes(
                    GrantSnapshot.seal(items, header: header, to: seed.grant(until: nil), terms: terms, by: signer)
                        .dropLast(64))),
            Input.items.seed(BinaryWriter.encode { $0.list(items) { $1.encode(to: &$0) } }),
            Input.plans.seed(Plan.encode([plan]) ?? []),
            Input.name.seed(BackupName(stem: "a-", number: 1, time: time).description.bytes),
            Input.signature.seed(
                BackupSignature(plan: signer, certificate: certificate).file(for: &signed, digest: [])),
        ]
    }

    func run(_ input: Bytes) throws {
        let (mode, bytes) = Input.split(input)
        switch mode {
        case .key:
            let key = try GrantKey(in: Secret(copying: bytes))
            require(
                must("a grant can be read back") { try GrantKey(in: key.text()) }.entry == key.entry, "it is the same")
        case .terms: _ = try GrantTerms(bytes)
        case .snapshot: _ = try GrantSnapshot(Signed(.snapshot, bytes, by: signer).bytes).open(with: seed)
        case .items:
            let names = try GrantedItem.list(bytes).map(\.version.name)
            require(Set(names).count == names.count, "no item comes twice")
        case .plans: _ = try Plan.list(bytes)
        case .name:
            let name = String(decoding: bytes, as: UTF8.self)
            require(BackupName(name, stem: "a-").map { $0.description == name } != false, "a backup has one name")
        case .signature:
            let signed = (try? JSON(parsing: bytes[...])).flatMap { BackupSignature.check($0, of: origin, digest: []) }
            require(signed.map { $0.signer == signer.publicKey } != false, "only the signer's own key is named")
        }
    }
}
