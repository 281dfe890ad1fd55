import VaultBasics
import VaultCrypto
import VaultKeystore
import VaultSystem

/// Names one secret of a security key: the credential that the key made for a slot, and the salt to show it.
struct Handle {
    private static let saltSize = 32

    let salt: Bytes
    let credential: Bytes

    var bytes: Bytes { salt + credential }

    init(credential: Bytes) { (salt, self.credential) = (Random.bytes(Self.saltSize), credential) }

    init(_ method: SecurityKeyMethod) throws {
        guard method.handle.count > Self.saltSize else {
            throw VaultError.damaged("the keystore's record of a security key was changed")
        }
        (salt, credential) = (Bytes(method.handle[..<Self.saltSize]), Bytes(method.handle[Self.saltSize...]))
    }
}

/// One security key. While this object lives, no other program can use it.
final class Device {
    /// The relying party that credentials are made for. No web site can have this name, and so ask for them.
    private static let party = "vaultctl.invalid"
    /// Most keys give up after half a minute. This is for one that never does.
    private static let touchTimeout = Duration.seconds(60)
    private static let replyTimeout = Duration.seconds(5)
    // libfido2's constants.
    private static let (hmacSecret, es256, optionOff): (Int32, Int32, Int32) = (1, -7, 1)
    private static let (wasTouched, wasVerified): (UInt8, UInt8) = (1, 4)

    private let device: LibraryObject

    init(path: String) throws {
        device = try LibraryObject("dev")
        try setTimeout(Self.replyTimeout)
        guard try device.call("open", path) == .success else {
            try Interruption.check()
            guard FileStatus(path: path) != nil else { throw Status.absent }
            throw Status.locked(
                "\(path.quoted) does not answer as a security key",
                "check that you may read and write it, and that no other program is using it", "absent")
        }
    }

    deinit { _ = try? device.call("close") }

    func checkSuitability(withPIN: Bool) throws {
        guard try device.test("is_fido2") else { throw Status.unsuitable }
        guard try !withPIN || device.test("has_pin") else { throw Status.hasNoPIN.error }
    }

    /// Whether this key made the credential, or nil if it will not say without a touch. It takes no touch and no PIN.
    func knows(_ handle: Handle) throws -> Bool? {
        guard try device.test("is_fido2") else { return false }
        let assertion = try assertion(of: handle)
        try assertion.call("set_up", Self.optionOff)
        let status = try send(assertion, as: "get_assert", pin: nil, timeout: Self.replyTimeout)
        return status == .success ? true : status.isUnknownCredential ? false : nil
    }

    /// Has the key make a credential, which takes a touch and no room in it. It is nil if the key wants its PIN first.
    func makeCredential(pin: Box<Secret>?, excluding others: [Handle]) throws -> Handle? {
        let request = try LibraryObject("cred")
        defer { extendLifetime(request) }
        for other in others { try request.call("exclude", other.credential) }
        try request.call("set_type", Self.es256)
        try request.call("set_clientdata_hash", Random.bytes(32))
        try request.call("set_extensions", Self.hmacSecret)
        let setParty: @convention(c) (Library.Object, Library.Text, Library.Text) -> Int32 = try request.function(
            "set_rp")
        try Status(setParty(request.pointer, Self.party, "vaultctl")).check()
        let setUser:
            @convention(c) (Library.Object, Library.Buffer, Int, Library.Text, Library.Text?, Library.Text?) -> Int32 =
                try request.function("set_user")
        try Status(setUser(request.pointer, Random.bytes(16), 16, "vaultctl", nil, nil)).check()
        let status = try send(request, as: "make_cred", pin: pin, timeout: Self.touchTimeout)
        if status == .needsPIN, pin == nil { return nil }
        try status.check()
        let start: @convention(c) (Library.Object) -> Library.Buffer? = try request.function("id_ptr")
        let count: @convention(c) (Library.Object) -> Int = try request.function("id_len")
        let handle = Handle(
            credential: Bytes(UnsafeBufferPointer(start: start(request.pointer), count: count(request.pointer))))
        guard handle.bytes.count <= SecurityKeyMethod.handleLimit else { throw Status.unsuitable }
        return handle
    }

    /// Asks for the secret, which takes a touch. The key's refusal is returned, so that the caller can expect some.
    ///
    /// The signature is not checked. Only the right secret opens a slot, so it would add nothing.
    func secret(of handle: Handle, pin: Box<Secret>?) throws -> Answer {
        let assertion = try assertion(of: handle)
        try assertion.call("set_extensions", Self.hmacSecret)
        try assertion.call("set_hmac_salt", handle.salt)
        let status = try send(assertion, as: "get_assert", pin: pin, timeout: Self.touchTimeout)
        guard status == .success else { return .refusal(status) }
        let start: @convention(c) (Library.Object, Int) -> Library.Buffer? = try assertion.function("hmac_secret_ptr")
        let count: @convention(c) (Library.Object, Int) -> Int = try assertion.function("hmac_secret_len")
        let flags = try (assertion.function("flags") as @convention(c) (Library.Object, Int) -> UInt8)(
            assertion.pointer, 0)
        let secret = UnsafeRawBufferPointer(start: start(assertion.pointer, 0), count: count(assertion.pointer, 0))
        defer { extendLifetime(assertion) }
        guard secret.count == Key<SlotMaterialRole>.size else { throw Status.unsuitable }
        guard flags & Self.wasTouched != 0 else {
            throw VaultError(.usage, "the security key answered without a touch", remedy: "use one that waits for it")
        }
        return try .secret(SlotMaterial(Key { $0.copyMemory(from: secret) }), isVerified: flags & Self.wasVerified != 0)
    }

    enum Answer {
        /// It is verified if the key had its PIN, or knew its owner's finger.
        case secret(SlotMaterial, isVerified: Bool)
        case refusal(Status)
    }

    private func assertion(of handle: Handle) throws -> LibraryObject {
        let assertion = try LibraryObject("assert")
        try assertion.call("set_rp", Self.party).check()
        try assertion.call("set_clientdata_hash", Random.bytes(32))
        try assertion.call("allow_cred", handle.credential)
        return assertion
    }

    /// Sends one request, once. It throws for a wrong PIN, and if no answer comes.
    private func send(_ request: LibraryObject, as name: String, pin: Box<Secret>?, timeout: Duration) throws -> Status
    {
        try Interruption.check()
        try setTimeout(timeout)
        let perform: Library.Request = try device.function(name)
        let deadline = Clock.uptime() + timeout - .seconds(1)
        let status = try withText(of: pin) { Status(perform(device.pointer, request.pointer, $0)) }
        try setTimeout(Self.replyTimeout)
        if status == .wrongPIN { throw Status.wrongPIN(triesLeft: try triesLeft()) }
        guard status == .notSent || status == .notReceived else { return status }
        // libfido2 reports Ctrl-C, its timeout and a key that has gone all alike. Cancelling stops the blinking, and
        // shows whether the key is still there.
        let isThere = try device.call("cancel") == .success
        try Interruption.check()
        guard isThere else { throw Status.unplugged }
        throw timeout == Self.touchTimeout && Clock.uptime() >= deadline ? Status.untouched : status.error
    }

    private func withText(of pin: Box<Secret>?, _ body: (Library.Text?) -> Status) throws -> Status {
        guard let pin else { return body(nil) }
        let text = try Secret.build(upTo: pin.value.count + 1) {
            $0.append(secret: pin.value)
            $0.append(byte: 0)
        }
        return text.withUnsafeBytes { body($0.baseAddress?.assumingMemoryBound(to: CChar.self)) }
    }

    private func triesLeft() throws -> Int? {
        let get: @convention(c) (Library.Object, UnsafeMutablePointer<Int32>) -> Int32 = try device.function(
            "get_retry_count")
        var count: Int32 = 0
        return Status(get(device.pointer, &count)) == .success ? Int(count) : nil
    }

    private func setTimeout(_ timeout: Duration) throws {
        try device.call("set_timeout", Int32(timeout / .milliseconds(1)))
    }
}
