import Basics
import Crypto

/// Where a vault gets a credential when it needs one.
package struct CredentialSource {
    /// A credential that was supplied without being asked for.
    package var given: () throws -> Credential?
    /// The last resort, which throws if nobody can be asked.
    package var ask: () throws -> Credential

    package init(given: @escaping () throws -> Credential?, ask: @escaping () throws -> Credential) {
        self.given = given
        self.ask = ask
    }

    package init(_ credential: Credential?) {
        self.init(given: { credential }) {
            throw VaultError(.locked, "the vault is locked", remedy: "open it with a credential")
        }
    }
}

/// Finds the keys that a vault needs, and remembers enough to follow rotations without asking again.
final class Keyring {
    private let source: CredentialSource
    /// The slot that was opened, and its private key.
    private(set) var opened: (slot: Slot, privateKey: Shared<Key<X25519>>)?
    /// The keys last opened, and the seal of the keystore that they authenticated.
    private var cached: (sealedRoster: Bytes, authenticated: Bytes, keys: MasterKeys)?

    init(_ source: CredentialSource) { self.source = source }

    /// Opens the master key, which takes a credential. The first call may prompt and be slow, so hold no lock for it.
    @discardableResult func master(of keystore: Keystore) throws -> MasterKeys {
        if let cached, cached.sealedRoster == keystore.sealedRoster, cached.authenticated == keystore.authenticated {
            return cached.keys
        }
        let keys: MasterKeys
        if let opened {
            guard let index = keystore.slots.firstIndex(where: { $0.salt == opened.slot.salt }),
                let reopened = try MasterKeys.open(keystore, slot: index, with: opened.privateKey.value)
            else { throw Self.wrongCredential("the credential has been changed or removed meanwhile") }
            keys = reopened
        } else {
            let credential = try source.given() ?? source.ask()
            guard let match = try Self.match(credential, in: keystore) else {
                throw Self.wrongCredential(credential.isKey ? "that key does not open this vault" : "wrong passcode")
            }
            (opened, keys) = ((match.slot, match.privateKey), match.keys)
        }
        try remember(keys, of: keystore)
        return keys
    }

    func classKey(for protection: Protection, of keystore: Keystore) throws -> ClassKey {
        try master(of: keystore)[protection.keyClass]
    }

    /// Takes on keys that this process has just made, and the slot that replaces the one that it used.
    func adopt(_ keys: MasterKeys, of keystore: Keystore, slot: NewSlot? = nil) throws {
        if let slot { opened = (slot.member.slot, slot.privateKey) }
        try remember(keys, of: keystore)
    }

    /// The first slot that `credential` opens, leaving out the one called `skipped`.
    static func match(
        _ credential: Credential, in keystore: Keystore, except skipped: Label? = nil
    ) throws -> (slot: Slot, privateKey: Shared<Key<X25519>>, keys: MasterKeys)? {
        var failure: VaultError?
        for (index, slot) in keystore.slots.enumerated() where slot.label != skipped {
            do {
                for privateKey in try slot.privateKeys(for: credential) {
                    guard let keys = try MasterKeys.open(keystore, slot: index, with: privateKey.value) else {
                        continue
                    }
                    return (slot, privateKey, keys)
                }
            } catch let error as VaultError where error.kind == .failed {
                // One slot that needs more memory than there is must not bar the others.
                failure = error
            }
        }
        if let failure { throw failure }
        return nil
    }

    private func remember(_ keys: MasterKeys, of keystore: Keystore) throws {
        _ = try keys.roster(of: keystore)
        cached = (keystore.sealedRoster, keystore.authenticated, keys)
    }

    private static func wrongCredential(_ problem: String) -> VaultError {
        VaultError(.wrongCredential, problem, remedy: "try again, or use the recovery key in place of the passcode")
    }
}
