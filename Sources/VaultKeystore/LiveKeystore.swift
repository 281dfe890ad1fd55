import VaultBasics
import VaultModel
import VaultSystem

/// One vault's keystore, followed as other processes replace it. Nothing here needs a credential.
package final class LiveKeystore {
    package let id: VaultID
    let file: KeystoreFile
    let environment: any KeystoreEnvironment
    /// The keystore as it was when the vault was opened, which spares a command from reading it twice.
    private var unused: Keystore?

    package init(in directory: any Directory, environment: any KeystoreEnvironment) throws {
        self.environment = environment
        file = KeystoreFile(directory: directory, environment: environment)
        let state = try file.load()
        (id, unused) = (state.keystore.id, state.keystore)
        if state.lacksCopy {
            let damaged = state.envelope.isWhole ? "effaceable secret" : "keystore"
            environment.warn(
                "one of the two copies of the \(damaged) is damaged; nothing is lost, and \(Advice.mendCopy)")
        }
    }

    /// The format of the vault's files, and whether the keystore or its secret has lost a copy.
    package func condition() throws -> (format: Int, lacksCopy: Bool) {
        let state = try file.load()
        return (state.envelope.format, state.lacksCopy)
    }

    /// Writes the keystore and its secret anew, which also migrates format 1. That needs no credential.
    package func rewrite() throws { try roll().replace { _ in } }

    /// The keystore as it is now.
    package func current() throws -> Keystore {
        unused = nil
        return try ours(file.current())
    }

    /// The keystore as it was a moment ago. Whatever acts on it checks it again under a lock.
    package func recent(isLastUse: Bool = false) throws -> Keystore {
        try (isLastUse ? unused.take() : unused) ?? current()
    }

    /// The keystore, after mending it and finishing any interrupted roll, so that no power cut can take it back.
    package func durable() throws -> Keystore {
        var state = try file.load()
        if state.lacksCopy {
            // One copy is enough to go on with, so a disk that takes no second must not stop the write.
            try? rewrite()
            state = try file.load()
        }
        return try ours(state.staleSectors.isEmpty ? state.keystore : roll().finishInterrupted().keystore)
    }

    /// Removes the drafts that interrupted rolls left.
    package func discardDrafts() throws { try roll().discardDrafts() }

    /// Where the effaceable secret is, as the files say now.
    package func secretLocation() throws -> SecretLocation {
        SecretLocation(state: try file.load(), directory: file.directory)
    }

    /// Moves the effaceable secret, or makes this directory its home. The caller holds the administration lock.
    package func moveSecret(to storage: SecretStorage) throws { try roll(movingTo: storage).replace { _ in } }

    /// Destroys every TPM index that an interrupted move left, even if this directory has been moved since.
    package func destroyStaleIndices() throws { try roll().finishInterrupted(endingOtherCopies: true) }

    func roll(movingTo storage: SecretStorage? = nil) throws -> KeystoreRoll {
        unused = nil
        let roll = try KeystoreRoll(file, environment: environment)
        roll.storage = storage
        return roll
    }

    private func ours(_ keystore: Keystore) throws -> Keystore {
        guard keystore.id == id else {
            throw VaultError(.noVault, "the vault was wiped, and another made in its place", remedy: "open it again")
        }
        return keystore
    }
}
