import VaultBasics
import VaultCore
import VaultItems
import VaultKeystore
import VaultModel
import VaultSystem

/// Takes accounts out of a backup and into a vault, under new keys.
///
/// They are built beside the vault's own and named by the keystore only after the backup's last byte has
/// authenticated, so a restore happens wholly or not at all. What is merged is stored after that, in one transaction for each account.
package struct Restore {
    private let backup: BackupReader
    private let selection: (name: Label, newName: Label)?
    /// Only the items that these cover are restored. With none, all are.
    package var prefixes: [Prefix] = []
    /// Whether an account that exists takes the current values that it lacks, in place of being refused or replaced.
    package var merges = false
    private var matched: Set<Int> = []
    package private(set) var tally = Tally()
    /// What becomes of each item, if this merges or is a rehearsal.
    package private(set) var changes: [(account: Label, name: ItemName, outcome: Importer.Outcome)] = []

    /// Prepares to restore every account, or else only `account`, under `newName` if that is given.
    package init(_ backup: BackupReader, account: Label? = nil, as newName: Label? = nil) {
        self.backup = backup
        selection = account.map { ($0, newName ?? $0) }
    }

    package var origin: BackupOrigin { backup.origin }

    /// Makes a new vault that holds the accounts.
    package mutating func create(
        in directory: any Directory, slots: [NewSlot], environment: Environment = Environment()
    ) throws -> OpenVault {
        try VaultCreation(slots: slots, environment: environment).create(in: directory) {
            try read(into: $0, of: nil, warn: environment.warn)
        }
    }

    /// Adds the accounts to `vault`, where each may take the place of an empty one.
    package mutating func add(to vault: OpenVault) throws {
        var mergers: [Merger] = []
        try AccountManager(vault).install { mergers = try read(into: $0, of: vault, warn: vault.environment.warn) }
        for merger in mergers { try merger.commit() }
    }

    /// Reads the whole backup, and finds what restoring it would do.
    package mutating func rehearse(in vault: OpenVault?) throws { try read(into: nil, of: vault) { _ in } }

    /// Returns what waits to be merged. With no `builder`, it stores nothing.
    @discardableResult private mutating func read(
        into builder: AccountBuilder?, of vault: OpenVault?, warn: (String) -> Void
    ) throws
        -> [Merger]
    {
        var (passed, mergers) = ([Label](), [Merger]())
        while let found = try backup.nextAccount() {
            passed.append(found.name)
            if let selection, selection.name != found.name { continue }
            let (name, first) = (selection?.newName ?? found.name, try nextEntry())
            guard first != nil || prefixes.isEmpty else { continue }
            tally.accounts.append(name)
            let existing =
                try vault?.keystore().accounts.contains { $0.name == name } == true && (merges || builder == nil)
                ? vault?.account(name) : nil
            if merges, let existing {
                let merger = Merger(existing, isTrial: builder == nil)
                try forEach(from: first, in: name) {
                    try $0.isCurrent ? merger.take($0.version, fields: $0.fields, from: $1) : nil
                }
                mergers.append(merger)
            } else if let builder {
                // An empty account that was made with class presence was made so for these items.
                let isGuarded = try vault?.keystore().accounts.contains {
                    $0.name == name && $0.protection == .presence
                }
                let protection = isGuarded == true ? .presence : found.protection
                try builder.add(
                    name, protection: protection, isDefault: found.isDefault, isNewName: name != found.name
                ) { loader in
                    if protection == .device {
                        warn("account \(name.quoted) has class device, so it will open here with no credential")
                    }
                    try loader.settings.setKeep(found.keep)
                    var conflicts: Set<ItemName> = []
                    try forEach(from: first, in: name, isListed: merges) { entry, content in
                        if entry.isRival { conflicts.insert(entry.version.name) }
                        _ = try loader.add(entry.version, fields: entry.fields, content: content)
                        return .added
                    }
                    try conflicts.forEach(loader.restoreConflict)
                }
            } else {
                try existing.map(AccountBuilder.checkUnused)
                try forEach(from: first, in: name) { _, _ in .added }
            }
        }
        try checkFound(among: passed)
        return mergers
    }

    /// Visits the chosen entries of one account, and records what `take` says has become of each.
    private mutating func forEach(
        from first: BackupEntry?, in account: Label, isListed: Bool = true,
        take: (BackupEntry, any ByteSource) throws -> Importer.Outcome?
    ) throws {
        var next = first
        while let entry = next {
            if let outcome = try take(entry, backup.content) {
                tally.count(entry.version)
                if isListed, entry.isCurrent { changes.append((account, entry.version.name, outcome)) }
            }
            next = try nextEntry()
        }
    }

    private mutating func nextEntry() throws -> BackupEntry? {
        while let entry = try backup.nextEntry() {
            let covering = prefixes.indices.filter { prefixes[$0].covers(entry.version.name) }
            matched.formUnion(covering)
            if prefixes.isEmpty || !covering.isEmpty { return entry }
        }
        return nil
    }

    private func checkFound(among passed: [Label]) throws {
        if let selection, !passed.contains(selection.name) { throw backup.lacking(selection.name.description) }
        guard let missing = prefixes.indices.first(where: { !matched.contains($0) }) else { return }
        throw VaultError(
            .notFound, "the backup has no item at or below \(prefixes[missing].description.quoted)",
            remedy: .advice(.listBackup))
    }
}
