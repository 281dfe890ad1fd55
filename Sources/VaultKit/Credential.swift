internal import VaultBasics
internal import VaultCrypto
internal import VaultFIDO2
public import VaultKeystore
internal import VaultModel
internal import VaultSystem

extension Credential {
    /// Takes a passcode, or a key (`AGE-SECRET-KEY-1...`), exactly as it is.
    ///
    /// A `String` cannot be wiped from memory, so prefer ``init(file:)`` where there is a file.
    public convenience init(text: String) throws { try self.init(Secret(copying: text.utf8)) }

    /// Reads a passcode or a key from a file, as `--passcode-file` does: without one final line ending.
    public convenience init(file path: String) throws {
        try self.init(fileContents: Channel.reading(filePath(path)).readSecret(upTo: Self.sizeLimit + 1))
    }

    /// Stands for a FIDO2 security key that has a slot in the vault. Each ``Vault/open(at:credential:)`` takes a touch.
    ///
    /// - Parameters:
    ///   - device: The path of the key. By default it is `VAULTCTL_FIDO2_DEVICE`, or else any key that is plugged in.
    ///   - pin: Gives the key's PIN, and is told its slot if that is known. A few wrong ones block the key, so ask a person.
    ///   - willWaitForTouch: Is called when the key is about to blink.
    public static func securityKey(
        device: String? = nil, pin: (@Sendable (String?) throws -> String)? = nil,
        willWaitForTouch: @escaping @Sendable () -> Void = {}
    ) throws -> Credential {
        let holder = Callbacks(askForPIN: pin, willWaitForTouch: willWaitForTouch)
        return try Credential(FIDO2Keys(holder: holder, paths: device.map { [try filePath($0)] }))
    }
}

private struct Callbacks: KeyHolder {
    let askForPIN: (@Sendable (String?) throws -> String)?
    let willWaitForTouch: @Sendable () -> Void

    func pin(for purpose: PINPurpose) throws -> Secret {
        guard let askForPIN, case .open(let label) = purpose else {
            throw VaultError(.locked, "the security key needs its PIN", remedy: "give one")
        }
        return try Secret(copying: askForPIN(label?.description).utf8)
    }

    func requestTouch(for purpose: TouchPurpose) { willWaitForTouch() }
}
