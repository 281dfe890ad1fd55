import VaultBasics

/// What libfido2 returns: a status of CTAP, the protocol of security keys, or below zero one of its own.
struct Status: Equatable {
    static let success = Self(0)
    static let notSent = Self(-1)
    static let notReceived = Self(-2)
    static let wrongPIN = Self(0x31)
    static let hasNoPIN = Self(0x35)
    static let needsPIN = Self(0x36)
    static let fingerprintBlocked = Self(0x3c)

    let code: Int32

    init(_ code: Int32) { self.code = code }

    var isUnknownCredential: Bool { code == 0x22 || code == 0x2e }

    func check() throws { if self != .success { throw error } }

    /// What it means to the user.
    var error: VaultError {
        switch code {
        case 0x27, 0x2d, 0x30:
            Self.locked("the security key refused the touch", "try again, and touch it when it blinks", "refused")
        case 0x3f, Self.fingerprintBlocked.code:
            Self.locked(
                "the security key did not accept the fingerprint", "try again, or give a passcode or a key", "refused")
        case 0x37:
            Self.locked("the security key wants its PIN changed first", "run `fido2-token -C DEVICE`", "pin-blocked")
        case 0x19:
            VaultError(.conflict, "that security key opens a slot already", remedy: "plug in the new one")
        case 0x05, 0x2f, 0x3a:
            Self.untouched
        case 0x06:
            VaultError(.busy, "another program is using the security key", remedy: "try again when it has finished")
        case Self.wrongPIN.code:
            Self.wrongPIN(triesLeft: nil)
        case 0x32:
            Self.locked(
                "the security key has blocked its PIN for good",
                "give a passcode or a key, and replace the slot; resetting the security key erases its secrets",
                "pin-blocked")
        case 0x34:
            Self.locked(
                "the security key takes no more PINs for now", "unplug it and plug it in again", "pin-blocked")
        case Self.hasNoPIN.code:
            VaultError(.usage, "the security key has no PIN", remedy: "set one with `fido2-token -S DEVICE`")
        case Self.needsPIN.code:
            VaultError(
                .usage, "the security key wants its PIN or a fingerprint every time",
                remedy: .advice(.addSecurityKeyWithPIN))
        case 0x16, 0x26, 0x2b:
            Self.unsuitable
        default:
            VaultError(
                .failed, "the security key did not answer as it should (libfido2's status \(code))",
                remedy: "plug it in again, or give a passcode or a key")
        }
    }

    static let untouched = locked(
        "the security key was not touched in time", "try again, and touch it when it blinks", "timeout")
    static let unplugged = locked("the security key was unplugged", "plug it in and try again", "unplugged")
    static let absent = locked("no security key is plugged in", "plug one in, or give a passcode or a key", "absent")
    static let unsuitable = VaultError(
        .usage, "the security key cannot keep a secret: it lacks FIDO2's hmac-secret", remedy: "use a newer one")
    static let outOfMemory = VaultError(.failed, "libfido2 ran out of memory", remedy: "free some memory")

    static func wrongPIN(triesLeft: Int?) -> VaultError {
        let warning = triesLeft.map { "; \($0) more will block the security key" } ?? ""
        return VaultError(
            .wrongCredential, "wrong PIN" + warning, remedy: "try again, or give a passcode or a key",
            reason: "fido2-pin")
    }

    static func locked(_ problem: String, _ remedy: String, _ reason: String) -> VaultError {
        VaultError(.locked, problem, remedy: remedy, reason: "fido2-" + reason)
    }
}
