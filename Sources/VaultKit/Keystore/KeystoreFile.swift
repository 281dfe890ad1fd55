import Basics
import Crypto
import System

/// Reads the keystore from a vault's directory. `KeystoreRoll` is the only thing that replaces it.
struct KeystoreFile {
    /// The keystore, and the secrets that were beside it.
    struct State {
        let keystore: Keystore
        let bytes: Bytes
        let cells: Effaceable.Contents
        let liveSector: Int

        /// Sectors that a cut roll left with a secret. While there are any, the keystore may not be durable.
        var staleSectors: [Int] { cells.secrets.keys.filter { $0 != liveSector }.sorted() }
    }

    let directory: any Directory

    /// Reads without a lock, so that no stuck process can hold a reader up, nor a reader anyone else.
    ///
    /// A roll keeps the old secret until it has replaced the keystore. So a keystore that is the same before and
    /// after the secrets were read, and that none of them opens, is damaged rather than caught in a roll.
    func load() throws -> State {
        var bytes = try readKeystore()
        for _ in 0..<1000 {
            let cells = try readCells()
            if let bytes, let cells, !cells.secrets.isEmpty {
                let envelope = try Envelope(bytes)
                for (sector, secret) in cells.secrets {
                    guard let keystore = try envelope.open(with: secret.value) else { continue }
                    return State(keystore: keystore, bytes: bytes, cells: cells, liveSector: sector)
                }
            }
            let again = try readKeystore()
            if again == bytes, let failure = try diagnose(bytes, cells) { throw failure }
            bytes = again
        }
        throw VaultError.busy("the keystore")
    }

    /// The file's bytes, or nil if there is none.
    func readKeystore() throws -> Bytes? {
        try openIfPresent(Layout.keystore).map { try $0.read(min($0.size(), Envelope.sizeLimit + 1), at: 0) }
    }

    private func readCells() throws -> Effaceable.Contents? {
        try openIfPresent(Layout.effaceable).map { try Effaceable(file: $0).read() }
    }

    private func openIfPresent(_ name: String) throws -> (any File)? {
        do {
            return try ifPresent { try directory.open(name, .read) }
        } catch let error as VaultError where error.isWrongKind {
            throw VaultError(
                .damaged, "\(Path.join(directory.path, name).quoted) is not a regular file",
                remedy: "put the file itself there; vaultctl follows no link inside a vault")
        }
    }

    /// Why the vault does not open, or nil if it has changed since it was read.
    private func diagnose(_ bytes: Bytes?, _ cells: Effaceable.Contents?) throws -> VaultError? {
        if let bytes, Envelope.hasMagic(bytes) { _ = try Envelope(bytes) }
        if bytes == nil {
            if try directory.kind(of: Layout.firstKeystore) != nil { return .noVault(at: directory.path) }
            if try directory.kind(of: Layout.keystore) != nil { return nil }
        }
        // A wipe zeroes the secrets before it deletes anything, so they are read again after the keystore.
        guard let cells = try cells == nil ? nil : readCells() else {
            let isOurs = try readKeystore().map(Envelope.hasMagic) ?? false
            return isOurs ? .keystoreLost("the vault's file 'effaceable' is missing") : .noVault(at: directory.path)
        }
        if cells.isWhole && cells.secrets.isEmpty { return .wiped(at: directory.path) }
        return bytes == nil ? .keystoreLost("the vault's keystore is missing") : Envelope.damage
    }
}

extension VaultError {
    package static func noVault(at path: String) -> Self {
        Self(
            .noVault, "there is no vault at \(path.quoted)",
            remedy: "make one with `vaultctl init`, or name another with --vault")
    }

    static func wiped(at path: String) -> Self {
        Self(
            .noVault, "the vault at \(path.quoted) was wiped",
            remedy: "run `vaultctl wipe --all` to clear away its remains")
    }
}
