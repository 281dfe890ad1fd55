import VaultAge
import VaultAgent
import VaultBasics
import VaultCrypto
import VaultKeystore
import VaultModel
import VaultSystem

/// A vault on disk. It asks for a credential only when something needs one, and is for one thread at a time.
///
/// It only opens accounts. Each other job has a type of its own that takes a vault, such as `SlotManager` or `Rotation`.
package final class OpenVault {
    package let directory: any Directory
    package let environment: Environment
    let liveKeystore: LiveKeystore
    let keyring: Keyring
    let agent: AgentClient?
    let locks: VaultLocks
    private let machineLock: MachineLock?

    package var id: VaultID { liveKeystore.id }

    package init(in directory: any Directory, credentials: CredentialSource, environment: Environment = Environment())
        throws
    {
        (self.directory, self.environment) = (directory, environment)
        let disk = directory as? DiskDirectory
        machineLock = try disk.flatMap {
            try MachineLock(on: Layout.effaceable, in: $0, bytes: LockByte.machines, timeout: environment.timeout)
        }
        let source = try LiveKeystore(in: directory, environment: environment)
        liveKeystore = source
        agent = disk.map { AgentClient(for: $0, id: source.id, postponesIdleLock: environment.postponesIdleLock) }
        keyring = Keyring(for: source, credentials: credentials, others: agent.map { [$0] } ?? [])
        locks = VaultLocks(in: directory, liveKeystore: source, timeout: environment.timeout)
    }

    /// The directory at `path`, where a vault is expected.
    package static func directory(at path: String) throws -> DiskDirectory {
        do {
            return try DiskDirectory(path: path)
        } catch let error as VaultError where error.isAbsence || error.isWrongKind {
            throw VaultError.noVault(at: path)
        }
    }

    /// The keystore as it is now.
    package func keystore() throws -> Keystore { try liveKeystore.current() }

    /// Opens the master key now, which takes a credential, and returns the slot that it fits.
    @discardableResult package func authenticate() throws -> Slot { try keyring.authenticate(keystore()) }

    /// What seals a backup to each slot that may open one, which takes a credential.
    package func backupRecipients(of keystore: Keystore) throws -> [any AgeRecipient] {
        try keyring.backupRecipients(of: keystore)
    }

    /// The key that signs this vault's backups, which takes a credential.
    package func backupSigner() throws -> Signer { try keyring.backupSigner(of: keystore()) }

    /// Opens the account called `name`, or else the default one.
    package func account(_ name: Label? = nil) throws -> OpenAccount {
        let keystore = try liveKeystore.recent(isLastUse: true)
        let record = try keystore.account(named: name ?? keystore.defaultAccount)
        return try account(withID: record.id, in: keystore) ?? account(name)
    }

    /// Opens an account, or returns nil if another process has wiped it.
    package func account(withID id: AccountID, in known: Keystore? = nil) throws -> OpenAccount? {
        try AccountDatabase(id, in: self, known: known).map(OpenAccount.init)
    }

    func home(of record: AccountRecord) throws -> any Directory {
        try directory.openDirectory(Layout.accounts).openDirectory(record.id.description)
    }
}
