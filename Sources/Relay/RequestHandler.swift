import HTTP
import Membership
import Store
import VaultBasics
import VaultCrypto
import VaultSystem

/// Authenticates, authorises and serves one request to the relay.
final class RequestHandler: StreamingHandler {
    /// How often a key's role is checked again while a body arrives.
    private static let recheckPeriod = Duration.seconds(1)

    private let head: RequestHead
    private let relay: Relay
    private let buffer: BodyBuffer
    private let hash = SHA256()
    private var digest: StreamHash?
    private var length = 0
    private var received = 0
    /// What the head asks for, or why the request has failed so far.
    private var request: Result<(route: Route, signature: RequestSignature), any Error> = .failure(Refusal.malformed)
    /// Set once the signature has been checked and the nonce recorded.
    private var key: EnrolledKey?
    private var isActive = false
    private var lastCheck = Clock.uptime()
    /// The key, method and target for the log. Nothing from an unauthenticated request is logged.
    private var summary = "- - -"

    init(_ head: RequestHead, at relay: Relay) {
        (self.head, self.relay, buffer) = (head, relay, BodyBuffer(in: relay.state))
    }

    func begin() -> ServerResponse? {
        guard head.header("Transfer-Encoding") == nil,
            let length = Int(digits: head.header("Content-Length") ?? "0")
        else { return refuse(Refusal.malformed) }
        if head.method == "GET", head.target == "/v1/health" {
            return labelled(ServerResponse(200, Body("ok\n".bytes)))
        }
        self.length = length
        request = Result { try readHead() }
        // A small body is read and dropped, since a client that is still sending would miss the answer.
        guard case .failure(let error) = request, length > Connection.smallBodyLimit else { return nil }
        return refuse(error)
    }

    func receive(_ bytes: ArraySlice<UInt8>) -> Bool {
        received += bytes.count
        guard received <= length, case .success(let (route, _)) = request else { return received <= length }
        hash.write(bytes)
        digest?.write(bytes)
        do {
            if let key, Clock.uptime() - lastCheck > Self.recheckPeriod { try authorise(key, to: route) }
            try buffer.write(bytes, at: buffer.size)
        } catch {
            // Allow a short time for the rest of the body, so that the client can still be told why it failed.
            if isActive { head.extendDeadline(.seconds(Server.unauthenticatedLimit)) }
            (request, isActive) = (.failure(error), false)
        }
        return true
    }

    func finish() -> ServerResponse {
        do {
            let (route, signature) = try request.get()
            let bodyHash = hash.finish().hex
            guard head.header("X-Content-SHA256") ?? bodyHash == bodyHash else { throw Refusal.unknownKey }
            guard route.action != .enrol else { return try answer(enrol(route, signature, bodyHash: bodyHash)) }
            let key = try key ?? authenticate(route, signature, bodyHash: bodyHash)
            // The wait is now for the store, which may have to move a whole object.
            allowTime(for: ObjectContent.sizeLimit)
            return try answer(serve(route, to: key, bodyHash: bodyHash))
        } catch {
            return refuse(error)
        }
    }

    private func readHead() throws -> (route: Route, signature: RequestSignature) {
        let signature = try RequestSignature(header: head.header)
        let route = try Route(method: head.method, target: head.target)
        guard length <= route.bodyLimit else { throw Refusal.tooLarge }
        guard !route.isWrite || head.header("Idempotency-Key").map(RequestSignature.isValidNonce) == true else {
            throw Refusal.malformed
        }
        try NonceLog.checkTime(signature.time, now: Clock.now())
        if route.action == .put, route.digest != nil { digest = StreamHash() }
        let isLarge = length > Connection.smallBodyLimit
        if route.action != .enrol, let promised = head.header("X-Content-SHA256") {
            try authorise(authenticate(route, signature, bodyHash: promised), to: route)
            if isLarge { try relay.hosted(route.account).checkRoom(for: length, at: route) }
        } else if isLarge {
            // A body that would go to disk must be signed for before it is read.
            throw Refusal.tooLarge
        }
        return (route, signature)
    }

    private func authenticate(_ route: Route, _ signature: RequestSignature, bodyHash: String) throws -> EnrolledKey {
        guard let key = try relay.key(signature.keyID, of: route.account) else { throw Refusal.unknownKey }
        try signature.verify(head.method, route, bodyHash: bodyHash, under: key.secret)
        summary = "\(key.id) \(head.method) \(route.target)"
        isActive = try relay.record(signature, of: key, in: route.account)
        allowTime(for: length)
        self.key = key
        return key
    }

    /// Gives an active key the time that `size` bytes take at the lowest rate that a client accepts.
    private func allowTime(for size: Int) {
        if isActive { head.extendDeadline(.seconds(Server.idleLimit + size / Connection.lowestRate)) }
    }

    @discardableResult private func authorise(_ key: EnrolledKey, to route: Route, refreshing: Bool = false) throws
        -> (role: KeyRole, chain: Chain)
    {
        let chain = try relay.hosted(route.account).membership.chain(refreshing: refreshing)
        lastCheck = Clock.uptime()
        let role = try relay.role(of: key, in: chain, of: route.account)
        try role.check(route, in: chain)
        return (role, chain)
    }

    private func enrol(_ route: Route, _ signature: RequestSignature, bodyHash: String) throws -> ServerResponse {
        let request = try EnrolmentRequest(buffer.body.read(0..<buffer.size))
        try signature.verify(head.method, route, bodyHash: bodyHash, under: request.secret)
        try relay.enrol(request, for: signature, in: route.account)
        summary = "\(signature.keyID) \(head.method) \(route.target)"
        return ServerResponse(201)
    }

    /// The key is authorised again here, since it may have been revoked while the body arrived.
    private func serve(_ route: Route, to key: EnrolledKey, bodyHash: String) throws -> ServerResponse {
        var (role, chain) = try authorise(key, to: route)
        // Refreshing the chain from the store blocks the whole account, so only an active key may cause that.
        if role.isActive, route.parts == [Route.Area.members.rawValue] {
            (role, chain) = try authorise(key, to: route, refreshing: true)
        }
        switch route.action {
        case .list(let start, let limit):
            let names =
                if !role.isActive {
                    Array(
                        role.visibleEntries(of: chain).map(\.head.description).filter { $0 > start }.sorted().prefix(
                            limit))
                } else {
                    try relay.store.list(route.name, after: start, limit: limit)
                }
            return ServerResponse(200, Body(names.map { $0 + "\n" }.joined().bytes))
        case .get:
            if route.area == .members,
                let entry = try relay.hosted(route.account).membership.entry(at: route, in: chain)
            {
                return ServerResponse(200, Body(entry))
            }
            guard let size = try relay.store.get(route.name, limit: ObjectContent.sizeLimit, receive: buffer.write)
            else { throw Refusal.absent }
            return ServerResponse(200, buffer.body[0..<size])
        case .put, .delete, .enrol:
            let name = "\(route.account) \(key.id) \(head.header("Idempotency-Key") ?? "")"
            let request = "\(head.method) \(route.target) \(bodyHash)"
            try relay.writes.once(key: SHA256.hash(name.bytes), request: SHA256.hash(request.bytes)) {
                try write(route, by: key, bodyHash: bodyHash)
            }
            return ServerResponse(route.action == .put ? 201 : 204)
        }
    }

    private func write(_ route: Route, by key: EnrolledKey, bodyHash: String) throws {
        let hosted = relay.hosted(route.account)
        // No write is accepted until the store has the last membership entry. `StoredChain.put` ensures that for a
        // new entry, and a wipe receipt comes from a device that has already read its revocation.
        if route.area != .members, route.area != .receipts { try hosted.membership.publish() }
        guard route.action == .put else { return try hosted.delete(route) }
        guard digest?.finish() == route.digest else { throw Refusal.malformed }
        guard route.area == .members else { return try hosted.put(buffer.body, hash: bodyHash, at: route) }
        try hosted.membership.put(buffer.body.read(0..<buffer.size), at: route, by: key.id) {
            try relay.role(of: key, in: $0, of: route.account)
        }
    }

    private func refuse(_ error: any Error) -> ServerResponse {
        if let error = error as? VaultError { relay.log(.error(error)) }
        let refusal = error as? Refusal ?? .busy
        var reply = ServerResponse(refusal.status, Body("\(refusal.explanation)\n".bytes))
        reply.headers = [("X-Error", refusal.rawValue)] + (refusal == .tooFast ? [("Retry-After", "60")] : [])
        return answer(reply, note: refusal.rawValue)
    }

    private func answer(_ reply: ServerResponse, note: String = "ok") -> ServerResponse {
        relay.log(.request("\(head.peer) \(summary) \(reply.status) \(note) \(received) \(reply.body.size)"))
        allowTime(for: reply.body.size)
        return labelled(reply)
    }

    private func labelled(_ reply: ServerResponse) -> ServerResponse {
        var reply = reply
        reply.headers += [
            ("X-Relay", "1"), ("Cache-Control", "no-store"), ("Content-Type", "application/octet-stream"),
        ]
        return reply
    }
}
