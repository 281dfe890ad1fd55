import VaultAge
import VaultBasics
import VaultCrypto
import VaultModel

/// Finds the keys that a vault needs, and remembers enough to follow rotations without asking again.
///
/// A class key comes from a credential that was given, else from the first of `sources` that has it, else by asking.
package final class Keyring {
    package let device: DeviceKeys
    package let attempts: Attempts
    private let credentials: CredentialSource
    private let sources: [any ClassKeySource]
    private let environment: any KeystoreEnvironment
    /// Class keys that came from `sources`.
    private var borrowed: [KeyClass: (keySet: ID<KeySet>, key: ClassKey, access: Access)] = [:]
    /// The slot that was opened, and its private key.
    private(set) var opened: (slot: Slot, privateKey: Box<Key<X25519>>)? {
        didSet { openedAt = environment.uptime() }
    }
    /// The uptime at which the credential was given.
    private var openedAt: Duration?
    /// The keys last opened, and the seal of the keystore that they authenticated.
    private var cached: (sealedRoster: Bytes, authenticated: Bytes, keys: MasterKeys)?
    /// The passcode last found wrong. Trying it again would use up another of a TPM's few tries.
    private var refused: (credential: Credential, masters: [Bytes], error: VaultError)?

    /// The device secret is the first source of class keys, and `others` follow in order.
    package init(for keystore: LiveKeystore, credentials: CredentialSource, others: [any ClassKeySource]) {
        (self.credentials, environment) = (credentials, keystore.environment)
        device = DeviceKeys(environment.deviceSecret, vault: keystore.id)
        attempts = Attempts(directory: keystore.file.directory, environment: environment)
        sources = [device] + others
    }

    /// Takes a credential, authenticates `keystore` with it, and returns the slot that it fits.
    @discardableResult package func authenticate(_ keystore: Keystore) throws -> Slot {
        try master(of: keystore)
        guard let slot = opened?.slot else { preconditionFailure("the master key opens only through a slot") }
        return slot
    }

    /// The keys of an account, asking for a credential if nothing else yields them.
    package func keys(of record: AccountRecord, in keystore: Keystore) throws -> AccountKeys {
        try record.open(with: classKey(for: record.protection, of: keystore), in: keystore.id)
    }

    /// Whether an account of class `protection` opens without asking.
    package func canOpen(_ protection: Protection, of keystore: Keystore, resetsIdleTimer: Bool) throws -> Bool {
        try availableKey(for: protection, of: keystore, resetsIdleTimer: resetsIdleTimer) != nil
    }

    /// The class keys that the agent may hold. That takes a credential.
    package func classKeys(of keystore: Keystore) throws -> [KeyClass: ClassKey] { try master(of: keystore).all }

    /// What seals a backup to each slot that may open one. That takes a credential.
    package func backupRecipients(of keystore: Keystore) throws -> [any AgeRecipient] {
        try roster(of: keystore).slots.compactMap(\.backupRecipient)
    }

    /// The key that signs changes of membership, or nil if the vault has no seed for one yet. That takes a credential.
    package func membershipKey(of keystore: Keystore, salt: Bytes) throws -> Signer? {
        try roster(of: keystore).membershipSeed.map { try Signer(seed: $0.value.derive(.syncMembership, salt: salt)) }
    }

    /// The key that signs the vault's backups and backup plans. That takes a credential.
    package func backupSigner(of keystore: Keystore) throws -> Signer {
        try Signer(seed: seed(of: keystore).value.derive(.backupSigning))
    }

    func seed(of keystore: Keystore) throws -> Box<Key<MembershipSeed>> {
        try master(of: keystore).seed(in: roster(of: keystore))
    }

    /// A slot other than `label` that `credential` opens already.
    package func slot(of keystore: Keystore, otherThan label: Label, openedBy credential: Credential) throws -> Slot? {
        try roster(of: keystore).slots.first { try $0.slot.label != label && $0.has(credential) }?.slot
    }

    /// How the key of `protection` was last got.
    package func access(to protection: Protection) -> Access {
        opened.map { Access(way: .credential, slot: $0.slot.label) } ?? protection.keyClass.flatMap {
            borrowed[$0]?.access
        }
            ?? Access(way: .credential)
    }

    /// How many seconds before `uptime` this process was given a credential. It is nil if it was given none.
    package func credentialAge(at uptime: Duration) -> Int? {
        openedAt.map { max(0, Int((uptime - $0).components.seconds)) }
    }

    /// Opens the master key, which takes a credential. The first call may prompt and be slow, so hold no lock for it.
    @discardableResult func master(of keystore: Keystore, toOpen protection: Protection? = nil) throws -> MasterKeys {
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
            let match = try admit(credentials.given() ?? credentials.ask(protection), to: keystore)
            (opened, keys) = ((match.slot, match.privateKey), match.keys)
        }
        try remember(keys, of: keystore)
        return keys
    }

    func roster(of keystore: Keystore) throws -> Roster { try master(of: keystore).roster(of: keystore) }

    /// A class key, asking for a credential if nothing else yields it.
    func classKey(for protection: Protection, of keystore: Keystore) throws -> ClassKey {
        if let key = try availableKey(for: protection, of: keystore, resetsIdleTimer: true) { return key }
        do {
            return try master(of: keystore, toOpen: protection).classKey(for: protection)
        } catch let error as VaultError where error.kind == .locked {
            guard let record = keystore.accounts.first(where: { $0.protection == protection }),
                let cause = try? device.failure(toServe: record, in: keystore)
            else { throw error }
            throw VaultError(
                .locked, "\(error.problem), and \(cause.problem)", remedy: "\(error.remedy); or \(cause.remedy)")
        }
    }

    private func availableKey(for protection: Protection, of keystore: Keystore, resetsIdleTimer: Bool) throws
        -> ClassKey?
    {
        if try opened != nil || credentials.given() != nil { return try master(of: keystore).classKey(for: protection) }
        guard let keyClass = protection.keyClass else { return nil }
        if let held = borrowed[keyClass], held.keySet == keystore.keySet { return held.key }
        var tpmFailure: VaultError?
        for source in sources {
            do {
                guard let (key, access) = try source.classKey(keyClass, of: keystore, resetsIdleTimer: resetsIdleTimer)
                else { continue }
                borrowed[keyClass] = (keystore.keySet, key, access)
                return key
            } catch let error as VaultError where error.isTPMFailure {
                tpmFailure = error
            }
        }
        if let tpmFailure { throw tpmFailure }
        return nil
    }

    /// Takes on keys that this process has just made, and the slot that replaces the one that it used.
    func adopt(_ keys: MasterKeys, of keystore: Keystore, slot: NewSlot? = nil) throws {
        if let slot { opened = (slot.keys.slot, slot.privateKey) }
        try remember(keys, of: keystore)
    }

    typealias Match = (slot: Slot, privateKey: Box<Key<X25519>>, keys: MasterKeys)

    /// Tries a credential, counting and delaying passcodes that are wrong. No other kind can be guessed.
    private func admit(_ credential: Credential, to keystore: Keystore) throws -> Match {
        if credential.isPasscode { try attempts.checkDelay() }
        if let refused, refused.credential === credential, refused.masters == keystore.sealedMaster {
            throw refused.error
        }
        var firstMiss: Box<Key<X25519>>?
        if let match = try match(credential, in: keystore, missed: { firstMiss = firstMiss ?? $0 }) {
            guard credential.isPasscode else { return match }
            // Guesses that were made side by side get no verdict once one of them has brought on a delay.
            try attempts.checkDelay()
            attempts.clear(warning: true)
            return match
        }
        guard credential.securityKeys == nil else {
            let isEnrolled = keystore.slots.contains { $0.securityKey != nil }
            throw VaultError(
                .wrongCredential,
                isEnrolled ? "that security key does not open this vault" : "this vault has no slot for a security key",
                remedy: isEnrolled ? "plug in one that does, or give a passcode or a key" : .advice(.addSecurityKey))
        }
        guard !credential.isKey else { throw Self.wrongCredential("that key does not open this vault") }
        guard let firstMiss else {
            throw Self.wrongCredential("this vault has no passcode").advising("give one of its keys")
        }
        let error = try attempts.fail(with: firstMiss, in: keystore)
        if keystore.slots.contains(where: \.method.isBound) { refused = (credential, keystore.sealedMaster, error) }
        throw error
    }

    /// The first slot that `credential` opens. One that is bound comes last, as each miss counts against the TPM.
    private func match(_ credential: Credential, in keystore: Keystore, missed: (Box<Key<X25519>>) -> Void)
        throws -> Match?
    {
        var failure: VaultError?
        for (index, slot) in keystore.slots.enumerated().sorted(by: {
            !$0.element.method.isBound && $1.element.method.isBound
        }) {
            do {
                for privateKey in try slot.privateKeys(for: credential, in: environment) {
                    guard let keys = try MasterKeys.open(keystore, slot: index, with: privateKey.value) else {
                        missed(privateKey)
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
