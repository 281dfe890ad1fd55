internal import VaultBackup
internal import VaultBasics
public import VaultCore
public import VaultKeystore
internal import VaultModel
internal import VaultSystem

/// A vault on disk. It asks for a credential only when something needs one, and is for one thread at a time.
public final class Vault {
    private let vault: OpenVault

    private init(_ vault: OpenVault) { self.vault = vault }

    /// Makes a vault with one account, `default`, in a directory that is new or empty.
    ///
    /// `credential` is the only way in. A passcode gets the usual Argon2id settings: 256 MiB and 3 passes.
    public static func create(at path: String, credential: Credential) throws -> Vault {
        let path = try filePath(path)
        let slot = try NewSlot(.passcodeSlot, credential: credential, created: Clock.now())
        return try Vault(VaultCreation.inNewDirectory(at: path) { try VaultCreation(slots: [slot]).create(in: $0) })
    }

    /// Opens the vault at `path`, and proves `credential` if one is given.
    ///
    /// Without one, an account opens if `vaultctl unlock` or this machine's device secret allows it, and anything else
    /// fails as `locked`, as one of class `presence` always does. Nothing ever prompts, and no variable gives a credential. Only a TPM's owner
    /// password, where one is needed, is taken from `VAULTCTL_PASSCODE_TPM_OWNER_FILE` or `_COMMAND`.
    public static func open(at path: String, credential: Credential? = nil) throws -> Vault {
        let vault = try OpenVault(
            in: OpenVault.directory(at: filePath(path)), credentials: CredentialSource(credential))
        if credential != nil { try vault.authenticate() }
        return Vault(vault)
    }

    /// Destroys the vault at `path` for good, its keys first. That needs no credential.
    ///
    /// Only the vault's own files are deleted. Anything that is left behind is an error, which names it.
    public static func wipe(at path: String) throws {
        let path = Path.resolved(try filePath(path))
        let receipt = try Wipe(OpenVault.directory(at: path)).all()
        DiskDirectory.removeEmpty([path])
        if let failure = receipt.failure { throw failure }
    }

    /// Opens the account called `name`, or for nil the one that `vaultctl account use` chose.
    public func openAccount(_ name: String? = nil) throws -> Account {
        try Account(vault.account(name.map { try Label($0, as: "account name") }))
    }

    /// Replaces keys, in every account. That needs a credential, and revokes none. Open accounts go on working.
    ///
    /// Scopes `keys` and `all` also destroy what `vaultctl rm` has put in the trash on this device.
    public func rotate(scope: RotationScope) throws { try Rotation(vault, scope: scope).run() }

    /// Writes a backup of every account to a new file, whole or not at all. That needs a credential.
    ///
    /// Each of the vault's credentials opens it in `vaultctl restore`, and a key in `age` too, but not a security key or a
    /// passcode that is bound to a TPM. Items that were stored for this device only are in no backup.
    public func export(toFile path: String) throws {
        let path = try filePath(path)
        let file = try OutputFile.outside(vault: vault.directory.path, at: path, replacing: false)
        try BackupWriter(vault).write(to: file)
        try file.commit()
    }
}

/// A caller's path, where `-` is a file like any other. The system would cut one short at a NUL.
func filePath(_ path: String) throws -> String {
    guard !path.isEmpty, !path.utf8.contains(0) else {
        throw VaultError(.usage, "the path \(path.quoted) is empty or holds a NUL", remedy: "check the path")
    }
    return path == "-" ? "./-" : path
}
