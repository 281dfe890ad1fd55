import VaultBasics
import VaultCrypto
import VaultModel

/// The role of the secret that belongs to one user on one machine, and to none of their vaults.
package enum DeviceSecretRole {}

/// Keeps the device secret.
package protocol DeviceSecretStore {
    /// The secret, or nil if there is none and `creating` is false.
    func secret(creating: Bool) throws -> Box<Key<DeviceSecretRole>>?
    /// Where it is kept, for messages.
    var path: String? { get }
}

extension DeviceSecretStore {
    package var path: String? { nil }
}

/// The keys that the device secret yields for one vault. It is not read until one is needed.
package final class DeviceKeys: DeviceKeyWrapper {
    private let store: any DeviceSecretStore
    private let vault: VaultID
    private var secret: Box<Key<DeviceSecretRole>>?

    package init(_ store: any DeviceSecretStore, vault: VaultID) {
        self.store = store
        self.vault = vault
    }

    /// The key pair that the key of class `device` is sealed to.
    func privateKey(creating: Bool = false) throws -> Box<Key<X25519>>? {
        try derive(.device, salt: vault.bytes, creating: creating)
    }

    /// The inner wrap of the key of an item that is for this device only.
    package func wrappingKey(creating: Bool = false) throws -> Box<Key<Sealing>>? {
        try derive(.deviceOnly, salt: vault.bytes, creating: creating)
    }

    /// What authenticates an account's inbox.
    package func inboxKey(for account: AccountID, creating: Bool = false) throws -> Box<Key<Authenticating>>? {
        try derive(.inboxMAC, salt: vault.bytes + account.bytes, creating: creating)
    }

    /// What seals the tokens of a sign-in.
    package func signInKey(creating: Bool = false) throws -> Box<Key<Sealing>>? {
        try derive(.signIn, salt: vault.bytes, creating: creating)
    }

    /// What seals the credentials of a remote's store.
    package func storeKey(creating: Bool = false) throws -> Box<Key<Sealing>>? {
        try derive(.storeCredentials, salt: vault.bytes, creating: creating)
    }

    /// What keys the marks of wrong passcodes.
    func attemptKey() throws -> Box<Key<Authenticating>>? {
        try derive(.attemptMark, salt: vault.bytes, creating: true)
    }

    package var path: String? { store.path }

    package var mismatch: String {
        "the device secret\(path.map { " " + $0.quoted } ?? "") is \(secret == nil ? "missing" : "another one")"
    }

    private func derive<Role>(_ label: KeyLabel, salt: Bytes, creating: Bool) throws -> Box<Key<Role>>? {
        if secret == nil { secret = try store.secret(creating: creating) }
        return try secret.map { Box(try $0.value.derive(label, salt: salt)) }
    }
}

extension DeviceKeys: ClassKeySource {
    package func classKey(_ keyClass: KeyClass, of keystore: Keystore, resetsIdleTimer: Bool) throws -> (
        key: ClassKey, access: Access
    )? {
        try keyClass == .device ? deviceClassKey(of: keystore).map { ($0, Access(way: .device)) } : nil
    }

    /// The key of class `device`, if this machine is enrolled.
    func deviceClassKey(of keystore: Keystore) throws -> ClassKey? {
        guard !keystore.sealedDeviceKey.isEmpty, let privateKey = try privateKey() else { return nil }
        for box in keystore.sealedDeviceKey {
            if let key: Key<ClassKeyRole> = try privateKey.value.unseal(box, context: keystore.context(.device)) {
                return ClassKey(key)
            }
        }
        return nil
    }

    /// Why this machine's device secret does not serve the class of `record`, or nil if it does or is not needed.
    package func failure(toServe record: AccountRecord, in keystore: Keystore) throws -> VaultError? {
        switch record.protection {
        case .complete, .afterFirstUnlock, .presence:
            return nil
        case .device:
            guard try deviceClassKey(of: keystore) == nil else { return nil }
        case .unlessOpen:
            guard try inboxKey(for: record.id).flatMap({ record.inboxKey(checkedWith: $0, in: vault) }) == nil else {
                return nil
            }
        }
        return VaultError(
            .locked, "class \(record.protection) does not work here, as \(mismatch)",
            remedy: "put that file back, or \(Advice.enrollAgain(record.protection.description))")
    }
}
