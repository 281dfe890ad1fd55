import HTTP
import Membership
import Store
import VaultBasics
import VaultCrypto
import VaultSystem

/// Serves a store to many accounts. It lets each device do what its account's membership chain allows, and can decrypt
/// nothing.
package final class Relay: @unchecked Sendable {
    package struct Limits {
        package var accounts = 100
        /// Bytes for each account.
        package var storage = 10 << 30
        /// Requests in five minutes for one rate-limit group.
        package var requests = NonceLog.groupLimit
        package init() {}
    }

    package enum Event {
        case request(String)
        case error(VaultError)
    }

    let store: any ObjectStore
    let state: any Directory
    let writes = IdempotencyCache()
    let log: @Sendable (Event) -> Void
    private let accounts: any Directory
    private let records: DirectoryStore
    private let nonces: NonceLog
    private let token: Secret
    private let limits: Limits
    private let lock: ByteLock
    private let hostedAccounts = Monitor<[String: HostedAccount]>([:])
    private let enrolling = Monitor(())

    /// - Parameters:
    ///   - state: A private directory for keys, chains and nonces.
    ///   - open: Makes one more connection to the store.
    package init(
        state: any Directory, token: consuming Secret, limits: Limits, log: @escaping @Sendable (Event) -> Void,
        open: @escaping () throws -> any ObjectStore
    ) throws {
        guard let lock = try ByteLock(state.openOrCreate("lock"), byte: 0, .exclusive) else {
            throw VaultError(.busy, "another relay is using \(state.path.quoted)", remedy: "stop it first")
        }
        let (accounts, first) = try (state.openOrMakeDirectory("accounts"), open())
        nonces = NonceLog(in: try state.openOrMakeDirectory("nonces"), allowing: limits.requests)
        // This shows the operator a wrong address or credential at the start, before any device meets it.
        _ = try first.list("probe", after: "", limit: 1)
        let marker = try StoreMarker(state: state, store: first)
        try marker.check(first)
        let store = StorePool { try marker.check(open()) }
        (self.state, self.accounts, self.store, records) = (state, accounts, store, DirectoryStore(accounts))
        (self.limits, self.log, self.lock) = (limits, log, lock)
        self.token = token
    }

    package func handler(for head: RequestHead) -> any StreamingHandler { RequestHandler(head, at: self) }

    /// Reads one small file at most, so that an unauthenticated request costs little.
    func key(_ id: ID<Device>, of account: String) throws -> EnrolledKey? {
        try records.get("\(account)/keys/\(id)", limit: 1024).map { try EnrolledKey(id, encoded: $0) }
    }

    /// Call this only for an account that has a key. The result is cached, so made-up names would fill memory.
    func hosted(_ account: String) -> HostedAccount {
        hostedAccounts.update {
            let entry =
                $0[account]
                ?? HostedAccount(account, records: accounts, store: store, quota: limits.storage) { [log] in
                    log(.error($0))
                }
            $0[account] = entry
            return entry
        }
    }

    func role(of key: EnrolledKey, in chain: Chain, of account: String) throws -> KeyRole {
        try KeyRole(of: key, in: chain, at: Clock.now()) {
            try records.list("\(account)/keys", after: "", limit: 2).count == 1
        }
    }

    /// Records the nonce of a request that `key` has signed, and returns whether the key is active.
    ///
    /// An account's inactive keys share one rate limit, since a thief may have enrolled many before being revoked.
    @discardableResult func record(_ signature: RequestSignature, of key: EnrolledKey, in account: String) throws
        -> Bool
    {
        let chain = try? hosted(account).membership.chain()
        let isActive = try chain.map { try role(of: key, in: $0, of: account).isActive } == true
        try record(signature, in: account, against: isActive ? nil : account)
        return isActive
    }

    /// Enrols the key that signed the request. Nothing is written for anyone who lacks a valid proof.
    func enrol(_ request: EnrolmentRequest, for signature: RequestSignature, in account: String) throws {
        let (id, secret) = (signature.keyID, request.secret)
        func enrolled() throws -> EnrolledKey? {
            try key(id, of: account).flatMap { $0.secret.value.equals(secret.value) ? $0 : nil }
        }
        if let key = try enrolled() {
            try record(signature, of: key, in: account)
            return
        }
        let (sponsor, isLimited) = try check(request, for: id, in: account)
        // The rate limit is for the token or sponsor, since its holder can make up any number of key ids.
        try record(signature, in: account, against: sponsor.map { "\(account)/ticket/\($0)" } ?? "token")
        try enrolling.tryUpdate { _ in
            if try enrolled() != nil { return }
            guard try key(id, of: account) == nil else { throw Refusal.uninvited }
            if let sponsor, isLimited {
                let name = "\(account)/tickets/\(sponsor)"
                guard try records.get(name, limit: 1024) ?? id.bytes == id.bytes else { throw Refusal.uninvited }
                try records.put(name, id.bytes)
            } else if sponsor == nil {
                guard try records.list("\(account)/keys", after: "", limit: 1).isEmpty else { throw Refusal.uninvited }
                guard try accounts.entries().count(where: { $0 != account }) < limits.accounts else {
                    throw Refusal.full
                }
            }
            try records.put(
                "\(account)/keys/\(id)", EnrolledKey(id: id, secret: secret, sponsor: sponsor).encoded)
        }
    }

    private func record(_ signature: RequestSignature, in account: String, against group: String?) throws {
        try nonces.record(
            signature.nonce, of: "\(account)/\(signature.keyID)", against: group, at: signature.time, now: Clock.now())
    }

    /// Returns the sponsor that the proof names, or nil for the operator's token, and whether it may enrol only one such key.
    private func check(_ request: EnrolmentRequest, for id: ID<Device>, in account: String) throws -> (
        sponsor: ID<Device>?, isLimited: Bool
    ) {
        switch request.proof {
        case .token(let given):
            // Comparing keys that are derived from the two hides the token's length.
            guard try token.hmacKey([]).equals(Secret(copying: given).hmacKey([])) else { throw Refusal.uninvited }
            // Otherwise the token could impersonate a device of an account whose keys are lost, or that never used this relay.
            guard try store.list("\(account)/members", after: "", limit: 1).isEmpty else { throw Refusal.uninvited }
            return (nil, false)
        case .ticket(let sponsor, let signature):
            guard try accounts.kind(of: account) != nil else { throw Refusal.uninvited }
            let chain = try hosted(account).membership.chain()
            let statement = RelayKey(account: account, id: id.description, secret: request.secret).ticketStatement
            let device =
                chain.format > 1
                ? chain.holder(ofKey: sponsor).flatMap { chain.counts($0.link) ? $0.link.change.device : nil } : nil
            let grant = id == sponsor ? chain.grant(id, liveAt: Clock.now()) : nil
            let recovery = chain.recovery?.change.recoveryKey.flatMap { $0.id == sponsor ? $0 : nil }
            let signer =
                device?.signingKey ?? grant?.signingKey ?? recovery?.signingKey
                ?? chain.invitation(sponsor, openAt: Clock.now())?.ticketKey
            // A device's keys and a grant may enrol their own id. Any other must be one that the chain does not know.
            let isOwn = (device != nil || grant != nil) && id == sponsor
            guard signer?.accepts(signature, of: statement) == true,
                isOwn || id != sponsor && chain.holder(ofKey: id) == nil
            else { throw Refusal.uninvited }
            return (sponsor, !isOwn && recovery == nil)
        }
    }
}
