import HTTP
import Membership
import Store
import TestSupport
import Testing
import VaultBasics
import VaultCrypto
import VaultSystem

extension Trait where Self == ConditionTrait {
    static var needsServers: Self { .enabled(if: S3Server.isInstalled, "run Scripts/test-servers.sh") }
    static var needsMinIO: Self { .enabled(if: S3Server.hasMinIO, "needs micromamba, for MinIO") }
}

/// Expects a `VaultError` of one kind, whose problem or remedy holds `text`.
func expectFailure(
    _ kind: VaultError.Kind, _ text: String = "", sourceLocation: SourceLocation = #_sourceLocation,
    _ body: () throws -> Any?
) {
    let error = #expect(throws: VaultError.self, sourceLocation: sourceLocation) { _ = try body() }
    #expect(
        error?.kind == kind && (text.isEmpty || "\(error!)".contains(text)), "\(error as Any)",
        sourceLocation: sourceLocation)
}

/// Bytes whose period is prime, so that no two parts are alike.
func sample(_ count: Int) -> Bytes {
    var bytes = Bytes(0..<251)
    while bytes.count < count { bytes += bytes }
    bytes.removeLast(bytes.count - count)
    return bytes
}

/// A device's keys.
struct Laptop {
    let device: Device
    let signer: Signer
    let secret: Box<Key<Authenticating>>

    /// With a `sponsor`, its id follows from that and its keys, as format 2 requires.
    init(id: ID<Device> = ID(), under sponsor: Bytes? = nil) throws {
        (signer, secret) = try (Signer(seed: .random()), Box(.random()))
        let box = try Key<X25519>.random().publicKey
        let named = { [key = signer.publicKey] in Device(id: $0, membershipKey: key, signingKey: key, boxKey: box) }
        device = named(sponsor.map(named(id).id(under:)) ?? id)
    }

    var id: String { device.id.description }
}

/// An invitation's keys, of which one serves as both its signing key and its ticket key.
typealias Ticket = Laptop

/// An account in a store, whose founder has enrolled and put the first entry.
final class Team {
    let place: TestStore
    let founder: Laptop
    let format: Int
    private(set) var chain = Chain()
    private(set) var store: (any ObjectStore)!

    var account: String { chain.folder ?? "" }

    convenience init(_ kind: TestStore.Kind = .relayOverDirectory, options: [String] = [], format: Int = 1) throws {
        try self.init(at: TestStore(kind, relayOptions: options), format: format)
    }

    /// Unless it `isFounded`, nothing is sent.
    init(at place: TestStore, isFounded: Bool = true, format: Int = 1) throws {
        (self.place, self.format, founder) = (place, format, try Laptop())
        let first = try entry(.found(founder.device), by: founder)
        chain = try chain.adding(first.bytes)
        store = try open(as: founder)
        guard isFounded else { return }
        try (store as? RelayStore)?.enrol(token: token())
        try store.put("\(account)/\(first.name)", first.bytes)
    }

    func token() throws -> Secret { try Secret(copying: place.sandbox.read("token")) }

    func open(as laptop: Laptop) throws -> any ObjectStore {
        try place.address().open(
            s3: place.credentials, relay: { RelayKey(account: account, id: laptop.id, secret: laptop.secret) })
    }

    func relay(as laptop: Laptop) throws -> RelayStore { try #require(open(as: laptop) as? RelayStore) }

    /// A next entry, which is not sent.
    func entry(_ change: Change, by author: Laptop, after past: Chain? = nil) throws -> (name: String, bytes: Bytes) {
        let (chain, id) = (past ?? chain, author.device.id)
        var entry = Entry(format: format, parents: chain.tips, time: Clock.now(), author: id, change: change)
        let source = chain.links.first { $0.change.invitation?.id == id || $0.change.recoveryKey?.id == id }
        entry.key = (chain.member(id)?.key ?? source)?.head ?? .none
        entry.appointment = change.need == nil ? .none : chain.member(id)?.appointment?.head ?? .none
        let bytes = try EpochKeys(for: [], secret: nil).seal(entry, by: author.signer, in: chain)
        return ("members/\(Head(number: entry.number, of: bytes))", bytes)
    }

    func add(_ change: Change, by author: Laptop, through store: (any ObjectStore)? = nil) throws {
        let (name, bytes) = try entry(change, by: author)
        try (store ?? self.store).put("\(account)/\(name)", bytes)
        chain = try chain.adding(bytes)
    }

    func invite(lasting seconds: Int = 3600, as role: Role = .admin) throws -> Ticket {
        let ticket = try Ticket()
        let invitation = Invitation(
            id: ticket.device.id, signingKey: ticket.signer.publicKey, boxKey: ticket.device.boxKey,
            ticketKey: ticket.signer.publicKey, expires: Clock.now() + seconds, checkpoint: .zero, role: role)
        try add(.invite(invitation), by: founder)
        return ticket
    }

    func join(as role: Role = .admin) throws -> (laptop: Laptop, store: RelayStore) {
        let ticket = try invite(as: role)
        let laptop = try Laptop(under: chain.head.digest.bytes)
        let store = try relay(as: laptop)
        try store.enrol(invitation: ticket.id, ticket: ticket.signer)
        try add(.join(laptop.device), by: ticket, through: store)
        return (laptop, store)
    }

    func revoke(_ laptop: Laptop) throws {
        try add(.revoke([Cut(device: laptop.device.id, ends: [:], wipes: true)]), by: founder)
    }

    /// A request that is signed here, with none of the product's code for that.
    func request(
        _ method: String, _ path: String, body: Bytes = [], hash: String? = nil, as laptop: Laptop? = nil,
        skew: Int = 0,
        nonce: String = Random.bytes(16).hex
    ) throws -> Request {
        let (laptop, target, time) = (laptop ?? founder, "/v1/\(account)/\(path)", Clock.now().seconds + skew)
        let hash = hash ?? SHA256.hash(body).hex
        let tag = laptop.secret.value.hmac("\(method)\n\(target)\n\(hash)\n\(time)\n\(nonce)".bytes)
        let headers = [
            "X-Key-Id: \(laptop.id)", "X-Timestamp: \(time)", "X-Nonce: \(nonce)",
            "X-Signature: \(Base64.encode(tag[...], padded: true).text)", "Idempotency-Key: \(Random.bytes(16).hex)",
        ]
        // A `Bench` has no address, and reads only the target.
        let url = try URL((place.kind.isRelay ? place.url : "https://127.0.0.1") + target)
        return Request(method, url, headers: headers, body: body.isEmpty ? nil : Body(body))
    }

    /// The status of the reply, and after it the reason for any refusal.
    func send(_ request: Request) throws -> String {
        let response = try Connection(trust: place.address().trust).send(request)
        return "\(response.status)" + (response.header("x-error").map { " " + $0 } ?? "")
    }
}

extension Request {
    /// The same request with another value for one header, or with none.
    func with(_ name: String, _ value: String?) -> Request {
        var copy = self
        copy.headers = headers.filter { !$0.hasPrefix(name + ":") } + (value.map { ["\(name): \($0)"] } ?? [])
        return copy
    }
}

extension TestStore {
    func address() throws -> StoreAddress {
        var address = try StoreAddress(url, endpoint: endpoint, region: endpoint == nil ? nil : "us-east-1")
        address.trust.authorityFile = authorityFile
        address.trust.pins = try pin.map { [try Pin($0)] } ?? []
        return address
    }

    func credentials() throws -> S3Credentials {
        try S3Credentials(keyID: S3Server.keyID, secret: (environment["AWS_SECRET_ACCESS_KEY"] ?? "").bytes)
    }
}

/// Runs `count` copies of `body` on threads of their own.
func together<Value>(_ count: Int, _ body: @escaping (Int) throws -> Value) throws -> [Value] {
    nonisolated(unsafe) let body = body
    let results = Monitor<[Result<Value, any Error>]>([])
    let threads = (0..<count).map { index in
        WorkerThread {
            let result = Result { try body(index) }
            results.update { $0.append(result) }
        }
    }
    for thread in threads { try #require(thread).join() }
    return try results.update { $0 }.map { try $0.get() }
}
