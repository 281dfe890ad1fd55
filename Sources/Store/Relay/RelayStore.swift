import HTTP
import VaultBasics
import VaultCrypto

/// Keeps one account's objects at a relay.
package final class RelayStore: ObjectStore {
    private let address: URL
    private let key: RelayKey
    private let client: RetryingClient

    package init(_ address: URL, key: RelayKey, trust: Trust) throws {
        try ObjectName.parts("\(key.account)/\(key.id)")
        (self.address, self.key, client) = (address, key, try RetryingClient(trust: trust))
    }

    /// Enrols the first key of an account. The same key may be enrolled again.
    package func enrol(token: borrowing Secret) throws {
        try enrol(proof: "token=".bytes + RelayProtocol.token(in: token).exposed)
    }

    /// Enrols a key that an invitation lets in. The same key may be enrolled again.
    package func enrol(invitation: String, ticket: Signer) throws {
        try enrol(proof: "invitation=\(invitation)\nticket=\(ticket.sign(key.ticketStatement).hex)".bytes)
    }

    package func put(_ name: String, _ content: ObjectContent) throws {
        try send("PUT", "objects/" + path(name), body: content.body(), expecting: 201)
    }

    package func get(_ name: String, limit: Int, receive: (ArraySlice<UInt8>, Int) throws -> Void) throws -> Int? {
        try lending(receive) { receive in
            let download = Download(name, limit: limit) { try receive(($0, $1)) }
            let response = try send("GET", "objects/" + path(name), into: download, expecting: 200)
            return response.status == 200 ? download.size : nil
        }
    }

    package func list(_ folder: String, after start: String, limit: Int) throws -> [String] {
        try ObjectName.checkStart(start)
        var names: [String] = []
        while names.count < limit {
            let (last, wanted) = (names.last ?? start, min(limit - names.count, RelayProtocol.pageSize))
            let reply = try send("GET", "list/\(path(folder))?after=\(last)&limit=\(wanted)", expecting: 200)
            guard let page = Self.page(reply.body, after: last), page.count <= wanted else {
                throw VaultError.badStore("the relay's listing of \(folder.quoted) is malformed")
            }
            names += page
            if page.count < wanted { break }
        }
        return names
    }

    package func delete(_ name: String) throws { try send("DELETE", "objects/" + path(name), expecting: 204) }

    /// The names in a reply, or nil unless they are valid, whole and in order.
    package static func page(_ reply: Bytes, after start: String) -> [String]? {
        guard reply.last ?? 10 == 10 else { return nil }
        let lines = reply.split(separator: 10, maxSplits: RelayProtocol.pageSize, omittingEmptySubsequences: false)
        guard lines.last?.isEmpty == true, lines.dropLast().allSatisfy(ObjectName.isPart) else { return nil }
        let names = lines.dropLast().map { String(decoding: $0, as: UTF8.self) }
        return zip([start] + names, names).allSatisfy { $0 < $1 } ? names : nil
    }

    private func enrol(proof: Bytes) throws {
        let body = "secret=\(key.secret.value.exposed.hex)\n".bytes + proof + [10]
        try send("POST", "keys", body: Body(body), expecting: 201)
    }

    /// A name without the account's folder.
    private func path(_ name: String) throws -> String {
        let parts = try ObjectName.parts(name)
        guard parts.count > 1, parts[0] == key.account else { throw failure(.forbidden) }
        return parts.dropFirst().joined(separator: "/")
    }

    /// Returns a reply with the expected `status` or, for a download, one that says there is no such object.
    @discardableResult private func send(
        _ method: String, _ path: String, body: Body? = nil, into download: Download? = nil, expecting status: Int
    ) throws -> Response {
        let (target, hash) = ("/v1/\(key.account)/\(path)", try (body ?? Body([])).sha256())
        // A proxy may put the relay below a path of its own, which the relay never sees.
        let url = try address.with(target: address.target + target)
        let constant =
            ["X-Key-Id: \(key.id)", "X-Content-SHA256: \(hash)"]
            + (method == "GET" ? [] : ["Idempotency-Key: \(Random.bytes(16).hex)"])
        return try client.send(into: download) { time in
            let nonce = Random.bytes(16).hex
            let tag = key.secret.value.hmac(
                RelayProtocol.statement(method: method, target: target, bodyHash: hash, time: time, nonce: nonce))
            let signature = String(decoding: Base64.encode(tag[...], padded: true), as: UTF8.self)
            let fresh = ["X-Timestamp: \(time.seconds)", "X-Nonce: \(nonce)", "X-Signature: \(signature)"]
            return Request(method, url, headers: constant + fresh, body: body)
        } interpret: { response in
            // Any web server can say 200 or 404, and that must not pass for an empty store.
            guard response.header("x-relay") == "1" else { throw failure(foreign: response) }
            let refusal = response.header("x-error").flatMap(Refusal.init)
            if response.status == status || (download != nil && refusal == .absent) { return response }
            throw refusal.map(failure) ?? failure(foreign: response)
        }
    }

    private func failure(_ refusal: Refusal) -> any Error {
        func error(_ kind: VaultError.Kind, _ remedy: String) -> VaultError {
            VaultError(kind, "the relay \(address.authority.quoted) says that \(refusal.explanation)", remedy: remedy)
        }
        return switch refusal {
        // libcurl itself repeats a request when a connection dies, which the relay can take for a replay.
        case .busy, .tooFast, .clock, .replayed:
            RetryingClient.RetryableError(error: error(.busy, "try again later"), isThrottling: refusal == .tooFast)
        case .conflict: error(.conflict, "sync, and try again")
        case .uninvited: error(.denied, "check the operator's token, or ask for a new invitation")
        case .unknownKey:
            error(
                .denied, "if the relay has lost its state, run `vaultctl remote add` again; or ask for a new invitation"
            )
        case .forbidden, .revoked: error(.denied, "ask a device that is in for a new invitation")
        case .full, .tooLarge: error(.failed, "ask the relay's operator for more room")
        case .malformed, .unsigned, .absent, .unknownPath, .reusedKey:
            error(.failed, "check the address and any proxy, and that both ends run the same vaultctl")
        }
    }

    private func failure(foreign response: Response) -> any Error {
        let problem = "\(address.authority.quoted) did not answer as a relay does: status \(response.status)"
        return response.isOverloaded
            ? RetryingClient.RetryableError(
                error: VaultError(.busy, problem, remedy: "try again later"), isThrottling: response.status == 429)
            : VaultError(.failed, problem, remedy: "check the address; an S3 store is s3://BUCKET with --endpoint")
    }
}
