import VaultAge
import VaultBasics
import VaultCrypto
import VaultItems
import VaultKeystore
import VaultModel
import VaultTar

/// Reads a backup as a stream, and refuses anything that `export` would not have written.
///
/// Nothing that it yields may be relied on until `nextAccount` has returned nil: only then is the file known whole.
package final class BackupReader {
    private let archive: TarReader
    private let hashed: HashedSource
    private let requiredSigner: VerifyingKey?
    private var awaitsSignature = false
    /// The next file of the archive, when it has been reached and not yet used.
    private var upcoming: TarEntry??
    private var accounts: [Label] = []
    private var part = 0
    private var lines: ArraySlice<ArraySlice<UInt8>> = []
    private var previous: (version: Version, isCurrent: Bool)?

    /// The value of the entry that `nextEntry` returned last.
    package var content: any ByteSource { archive }
    package static var newestFormat: Int { BackupLayout.format }

    /// What the backup says of itself. A required signer is known to have signed it once `nextAccount` has returned nil.
    package private(set) var origin: BackupOrigin

    /// Opens an age file with the first of `credentials` that fits, trying keys before passcodes, and then `foreignKeys`.
    ///
    /// With a `signer`, a backup that it has not signed is damaged. With none the signature is not checked: anyone can
    /// make a key, so it would prove nothing, and hashing takes longer than decrypting.
    package convenience init(
        _ source: any ByteSource, credentials: [Credential], foreignKeys: ForeignKeys = ForeignKeys(),
        signer: VerifyingKey? = nil
    ) throws {
        let identities = (credentials.filter(\.isKey) + credentials.filter { !$0.isKey }).flatMap(\.backupIdentities)
        let archive =
            try foreignKeys.files.isEmpty
            ? AgeReader(from: source, identities: identities)
            : AgeProgram.open(source, with: foreignKeys, after: identities)
        try self.init(archive: archive, signer: signer)
    }

    /// Reads the tar inside a backup.
    package init(archive source: any ByteSource, signer: VerifyingKey? = nil) throws {
        (hashed, requiredSigner, origin) = (HashedSource(source, isHashing: signer != nil), signer, BackupOrigin())
        archive = TarReader(from: hashed)
        guard try peek()?.path == BackupLayout.manifest, case let manifest = try document(readManifest()[...]),
            let format = manifest["format"]?.int, format >= 1
        else {
            throw VaultError(
                .damaged, "the file opens, but does not start as a vaultctl backup does",
                remedy: .advice(.useUnchangedTar))
        }
        guard format <= BackupLayout.format else { throw VaultError.newer("the backup", format: format) }
        origin.vault = manifest["vault"]?.string.flatMap(VaultID.init(hex:))
        origin.created = manifest["created"]?.string.flatMap(Timestamp.init(rfc3339:))
        (awaitsSignature, origin.isSigned) = (format > 1, format > 1)
        if !awaitsSignature { try origin.check(signedBy: signer) }
    }

    /// Moves to the next account, checking whatever is left of this one.
    package func nextAccount() throws -> BackupAccount? {
        while try nextEntry() != nil {}
        if awaitsSignature, try peek()?.path == BackupSignature.path { try checkSignature() }
        guard let file = try peek() else {
            guard !awaitsSignature else { throw Self.malformed("has lost its signature") }
            return nil
        }
        guard file.path.utf8.reversed().starts(with: "/account.json".utf8.reversed()),
            let account = BackupAccount(try document(readManifest()[...])),
            file.path.bytes == BackupLayout.accountFile(account.name).bytes
        else { throw Self.malformed("holds a file that its manifest does not list") }
        guard !accounts.contains(account.name) else { throw Self.malformed("holds an account twice") }
        guard accounts.count < AccountRecord.countLimit else { throw Self.malformed("holds too many accounts") }
        accounts.append(account.name)
        (part, previous) = (0, nil)
        return account
    }

    /// Moves to the account's next version. They come in order of name, and then of number.
    package func nextEntry() throws -> BackupEntry? {
        guard let account = accounts.last else { return nil }
        if lines.isEmpty, try peek()?.path == BackupLayout.manifest(account, part: part + 1) {
            part += 1
            lines = try readManifest().split(maxSplits: BackupLayout.entriesPerManifest) { $0 == .lineFeed }[...]
            guard (1...BackupLayout.entriesPerManifest).contains(lines.count) else {
                throw Self.malformed("has a malformed manifest")
            }
        }
        guard let line = lines.popFirst() else {
            guard previous?.isCurrent != false else { throw Self.malformed("lacks the current version of an item") }
            return nil
        }
        guard var entry = BackupEntry(try document(line)) else { throw Self.malformed("has a malformed manifest") }
        try checkPlace(of: entry, in: account)
        guard let file = try peek(), file.path.bytes == entry.path.bytes, file.size == entry.version.size else {
            throw Self.malformed("does not hold what its manifest lists for \(entry.version.name.quoted)")
        }
        (upcoming, entry.isCurrent) = (nil, previous?.isCurrent == true)
        return entry
    }

    /// Reads to the end, and counts what the backup holds.
    package func check() throws -> Tally {
        var tally = Tally()
        while let account = try nextAccount() {
            tally.accounts.append(account.name)
            while let entry = try nextEntry() { tally.count(entry.version) }
        }
        return tally
    }

    /// Reads to the end, and returns the current versions in `account`, or else in the only or default one.
    package func currentVersions(below prefix: Prefix, in account: Label?) throws -> [Version] {
        var found: [(account: BackupAccount, versions: [Version])] = []
        while let next = try nextAccount() {
            var versions: [Version] = []
            while account ?? next.name == next.name, let entry = try nextEntry() {
                if entry.isCurrent, prefix.covers(entry.version.name) { versions.append(entry.version) }
            }
            found.append((next, versions))
        }
        let name = account ?? (found.count == 1 ? found.first : found.first(where: \.account.isDefault))?.account.name
        guard let chosen = found.first(where: { $0.account.name.description == name?.description ?? "default" }) else {
            throw lacking(name?.description ?? "default")
        }
        return chosen.versions
    }

    /// The error for an account that the backup, which has been read to its end, does not hold.
    func lacking(_ account: String) -> VaultError {
        VaultError(
            .notFound, "the backup has no account \(account.quoted)",
            remedy: "it holds \(accounts.isEmpty ? "none" : accounts.map(\.quoted).joined(separator: ", "))")
    }

    private func checkSignature() throws {
        guard try peek()?.size == BackupSignature.size else { throw Self.malformed("has a malformed signature") }
        let digest = hashed.finish(allowing: BackupSignature.size)
        let json = try document(readManifest()[...])
        guard try peek() == nil else { throw Self.malformed("holds a file after its signature") }
        awaitsSignature = false
        guard let requiredSigner else { return }
        guard let signed = BackupSignature.check(json, of: origin, digest: digest) else {
            throw Self.malformed("was changed after it was signed")
        }
        try signed.check(signedBy: requiredSigner)
        origin = signed
    }

    private func checkPlace(of entry: BackupEntry, in account: Label) throws {
        let (version, path) = (entry.version, entry.path.bytes)
        let isCurrent = [false, true].contains {
            path == BackupLayout.value(version.name, in: account, hasChildren: $0).bytes
        }
        guard isCurrent || path == BackupLayout.olderValue(version.name, number: version.number, in: account).bytes
        else {
            throw Self.malformed("has a path that does not belong to \(version.name.quoted)")
        }
        if let (last, wasCurrent) = previous {
            guard wasCurrent ? last.name < version.name : last.name == version.name && last.number < version.number
            else {
                throw Self.malformed("lists \(version.name.quoted) twice or out of order")
            }
        }
        previous = (version, isCurrent)
    }

    private func peek() throws -> TarEntry? {
        if let upcoming { return upcoming }
        let file = try archive.next()
        upcoming = .some(file)
        return file
    }

    private func readManifest() throws -> Bytes {
        guard let file = try peek(), file.size <= BackupLayout.manifestLimit else {
            throw Self.malformed("has a manifest of more than \(BackupLayout.manifestLimit.asSize)")
        }
        upcoming = nil
        return try archive.read(upTo: file.size)
    }

    private func document(_ bytes: ArraySlice<UInt8>) throws -> JSON {
        do { return try JSON(parsing: bytes) } catch { throw Self.malformed("has a manifest that is not JSON") }
    }

    private static func malformed(_ flaw: String) -> VaultError {
        VaultError(.damaged, "the backup \(flaw)", remedy: .advice(.useUnchangedBackup))
    }
}
