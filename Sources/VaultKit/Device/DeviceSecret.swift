import Basics
import Crypto
import System

/// The role of the secret that belongs to one user on one machine, and to none of their vaults.
package enum DeviceSecretRole {}

/// Keeps the device secret.
package protocol DeviceSecretStore {
    /// The secret, or nil if there is none and `creating` is false.
    func secret(creating: Bool) throws -> Shared<Key<DeviceSecretRole>>?
}

/// The device secret in a file of the user's state directory.
package struct DeviceSecretFile: DeviceSecretStore {
    /// The magic string, format 1, and 1 for a secret that is in the file itself.
    private static let header = "vaultdev".bytes + [0, 1, 1]
    private static let checkSize = 16
    private static let size = header.count + Key<DeviceSecretRole>.size + checkSize

    package init() {}

    package var path: String? {
        let configured = Process.variable("XDG_STATE_HOME").flatMap { Path.isAbsolute($0) ? $0 : nil }
        let state = configured ?? Process.homeDirectory.map { Path.join($0, ".local/state") }
        return state.map { Path.join($0, "vaultctl/device-secret") }
    }

    package func secret(creating: Bool) throws -> Shared<Key<DeviceSecretRole>>? {
        guard let path else {
            if !creating { return nil }
            throw VaultError(
                .usage, "there is no home directory to keep the device secret in", remedy: "set XDG_STATE_HOME")
        }
        if let secret = try read(path) { return secret }
        guard creating else { return nil }
        _ = try DiskDirectory.makePath(Path.split(path).parent)
        do {
            let file = try OutputFile(path: path, replacing: false)
            let secret = try Key<DeviceSecretRole>.random()
            try file.write(Self.header)
            try secret.withUnsafeBytes { try file.channel.write($0) }
            try file.write(Self.check(secret))
            try file.commit()
        } catch let error as VaultError where error.kind == .conflict {
            // Another process has just made one, which is the one to use.
        }
        return try read(path)
    }

    private func read(_ path: String) throws -> Shared<Key<DeviceSecretRole>>? {
        guard let file = try ifPresent({ try Channel.reading(path) }) else { return nil }
        let contents = try Secret(upTo: Self.size + 1, read: file.read(into:))
        let header = (0..<min(contents.count, Self.header.count)).map { contents[$0] }
        if header.count == Self.header.count, header.starts(with: Self.header.prefix(8)),
            Self.header.lexicographicallyPrecedes(header)
        {
            throw VaultError.newer("the device secret", format: Int(header[8]) << 8 | Int(header[9]))
        }
        if header == Self.header, contents.count == Self.size {
            let secret = try Key<DeviceSecretRole>(copying: contents, at: header.count)
            if try Self.check(secret) == (Self.size - Self.checkSize..<Self.size).map({ contents[$0] }) {
                return Shared(secret)
            }
        }
        throw VaultError(
            .damaged, "the device secret in \(path.quoted) is damaged",
            remedy: "put back a copy of it; or remove it, which loses every item that is for this device only")
    }

    /// Tells a damaged secret from another machine's.
    private static func check(_ secret: borrowing Key<DeviceSecretRole>) throws -> Bytes {
        let key: Key<Authenticating> = try secret.derive("vaultctl/1/device check")
        return key.hash([], size: checkSize)
    }
}

/// The keys that the device secret yields for one vault. It is not read until one is needed.
final class DeviceKeys {
    private let store: any DeviceSecretStore
    private let vault: ID<Vault>
    private var secret: Shared<Key<DeviceSecretRole>>?

    init(_ store: any DeviceSecretStore, vault: ID<Vault>) {
        self.store = store
        self.vault = vault
    }

    /// The key pair that the key of class `device` is sealed to.
    func privateKey(creating: Bool = false) throws -> Shared<Key<X25519>>? {
        try derive("vaultctl/1/device", salt: vault.bytes, creating: creating)
    }

    /// The inner wrap of the key of an item that is for this device only.
    func wrappingKey(creating: Bool = false) throws -> Shared<Key<Sealing>>? {
        try derive("vaultctl/1/device only", salt: vault.bytes, creating: creating)
    }

    /// What authenticates an account's inbox.
    func inboxKey(for account: ID<Account>, creating: Bool = false) throws -> Shared<Key<Authenticating>>? {
        try derive("vaultctl/1/inbox mac", salt: vault.bytes + account.bytes, creating: creating)
    }

    /// What seals the tokens of a sign-in.
    func signInKey(creating: Bool = false) throws -> Shared<Key<Sealing>>? {
        try derive("vaultctl/1/sign-in", salt: vault.bytes, creating: creating)
    }

    private func derive<Role>(_ purpose: String, salt: Bytes, creating: Bool) throws -> Shared<Key<Role>>? {
        if secret == nil { secret = try store.secret(creating: creating) }
        return try secret.map { Shared(try $0.value.derive(purpose, salt: salt)) }
    }
}
