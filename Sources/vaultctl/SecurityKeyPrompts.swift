import VaultBasics
import VaultCrypto
import VaultFIDO2
import VaultKeystore
import VaultModel
import VaultSystem

/// Tells the user when to touch a security key, and asks for its PIN.
///
/// A PIN comes only from the terminal. One in a file would be sent again by every run of a script, until the key blocked.
struct SecurityKeyPrompts: KeyHolder, @unchecked Sendable {
    let console: Console
    /// The terminal, if someone there may be asked.
    let terminal: () -> Terminal?

    func pin(for purpose: PINPurpose) throws -> Secret {
        let prompt =
            switch purpose {
            case .open(let label): "PIN of the security key\(Self.naming(label)): "
            case .enroll(slotUsesPIN: true): "PIN of the new security key: "
            case .enroll(slotUsesPIN: false):
                "The key wants its PIN now, but the slot will open without it.\nPIN of the new security key: "
            }
        guard let pin = try terminal()?.secret(prompt, limit: Credential.passcodeLimit) else {
            throw VaultError(.locked, "the security key needs its PIN", remedy: "type it on a terminal")
        }
        return pin
    }

    func requestTouch(for purpose: TouchPurpose) {
        let request =
            switch purpose {
            case .open(let label): "Touch the security key\(Self.naming(label))."
            case .makeCredential: "Touch the new security key."
            case .fetchSecret: "Touch it again."
            case .checkPIN: "Touch it once more if it blinks, to check that the PIN guards it."
            }
        // Like a prompt, this must show even if standard error goes elsewhere.
        if let terminal = terminal() { terminal.channel.say(request + "\n") } else { console.note(request) }
    }

    private static func naming(_ slot: Label?) -> String { slot.map { " for slot \($0)" } ?? "" }
}

/// Asks a security key once for each slot, so that a command takes one touch however often it opens the vault.
final class SingleTouch: SecurityKeys, @unchecked Sendable {
    private let keys: any SecurityKeys
    private var outcomes: [SecurityKeyMethod: Result<SlotMaterial?, any Error>] = [:]

    /// Whether a key has given a secret.
    var hasAnswered: Bool { outcomes.values.contains { (try? $0.get()) != nil } }

    init(_ keys: any SecurityKeys) { self.keys = keys }

    func material(for method: SecurityKeyMethod, of label: Label) throws -> SlotMaterial? {
        let outcome = outcomes[method] ?? Result { try keys.material(for: method, of: label) }
        outcomes[method] = outcome
        return try outcome.get()
    }
}
