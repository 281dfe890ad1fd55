import VaultAge
import VaultBasics
import VaultCore
import VaultCrypto
import VaultItems
import VaultKeystore
import VaultModel
import VaultTar

package struct ExportOptions {
    /// Who can open the backup. If there are none, every slot can.
    package var recipients: [any AgeRecipient] = []
    /// Or else recipients of any kind, as text. The `age` program seals to those that vaultctl cannot.
    package var recipientTexts: [String] = []
    /// The one account to back up, in place of all.
    package var account: Label?
    package var isArmored = false
    /// Whether to leave out what is damaged, rather than fail.
    package var skipsDamage = false

    package init() {}
}

package struct ExportReport {
    package internal(set) var tally = Tally()
    package internal(set) var skipped: [Damage] = []
    /// How many items were left out because they are for one device only.
    package internal(set) var deviceOnlyItems = 0
    /// Whether `age` alone can open the backup, which it cannot with a vault's passcode.
    package internal(set) var opensWithAge = true
    /// The slot that does not open the backup, because it is bound to a TPM.
    package internal(set) var boundSlot: Label?
    /// Whether there are also slots that do not open it because they are for security keys.
    package internal(set) var leavesOutSecurityKeys = false
    package internal(set) var origin = BackupOrigin()
}

/// Writes a backup in which each account is as it was at one moment. A failure leaves one that does not open.
package struct BackupWriter {
    private let vault: OpenVault

    package init(_ vault: OpenVault) { self.vault = vault }

    @discardableResult package func write(to sink: any ByteSink, options: ExportOptions = ExportOptions()) throws
        -> ExportReport
    {
        let keystore = try vault.keystore()
        let records = try keystore.accounts(only: options.account)
        let slots = try vault.backupRecipients(of: keystore)
        var options = options
        let isForSlots = options.recipients.isEmpty && options.recipientTexts.isEmpty
        if isForSlots {
            guard !slots.isEmpty else {
                throw VaultError(
                    .usage, "the vault's only slots are security keys, and no backup can be sealed to one",
                    remedy: .advice(.addBackupSlot))
            }
            options.recipients = slots
        }
        var report = try write(records, to: sink, options: options, by: BackupSignature(vault: vault.backupSigner()))
        if isForSlots { report.boundSlot = keystore.slots.first(where: \.method.isBound)?.label }
        report.leavesOutSecurityKeys = isForSlots && keystore.slots.contains { $0.securityKey != nil }
        report.opensWithAge = !isForSlots || !slots.allSatisfy { $0 is PasscodeRecipient }
        return report
    }

    /// Writes those accounts for the recipients in `options`. It needs no credential but what opens them.
    package func write(
        _ records: [AccountRecord], to sink: any ByteSink, options: ExportOptions, by signature: BackupSignature
    )
        throws -> ExportReport
    {
        let environment = vault.environment
        var report = ExportReport()
        (report.origin.vault, report.origin.created) = (vault.id, environment.now())
        let file = try sealer(to: sink, options)
        let hashed = HashedSink(file)
        let archive = TarWriter(to: hashed)
        let manifest: JSON = [
            "format": JSON(BackupLayout.format), "vault": JSON(vault.id.description),
            "created": JSON(report.origin.created),
        ]
        try archive.add(BackupLayout.manifest, bytes: manifest.encoded + [10], modified: environment.now())
        for record in records {
            var hasBegun = false
            do {
                guard let account = try vault.account(withID: record.id) else { continue }
                try account.snapshot(for: options.skipsDamage ? account.policy.rescue() : .export) { snapshot in
                    let lost = try InboxDrain(account: account).damagedEntries()
                    if let first = lost.first, !options.skipsDamage { throw VaultError.damaged(first.problem) }
                    report.skipped += lost
                    hasBegun = true
                    let export = AccountExport(snapshot, of: account.record, to: archive, environment: environment)
                    try export.run(skippingDamage: options.skipsDamage, report: &report)
                }
            } catch let error as VaultError where error.kind == .damaged || error.kind == .denied && options.skipsDamage
            {
                guard options.skipsDamage, !hasBegun else {
                    throw error.about("account \(record.name.quoted)").advising(.advice(.skipDamaged))
                }
                report.skipped.append(Damage(account: record.name, problem: error.problem))
            }
        }
        try archive.add(BackupSignature.path, size: BackupSignature.size, modified: environment.now()) {
            try $0.write(signature.file(for: &report.origin, digest: hashed.finish()))
        }
        try archive.finish()
        try file.finish()
        return report
    }

    private func sealer(to sink: any ByteSink, _ options: ExportOptions) throws -> any Sealer {
        let native = options.recipientTexts.compactMap { try? X25519Recipient(parsing: $0) }
        guard native.count == options.recipientTexts.count else {
            return try AgeProgram.seal(to: sink, for: options.recipientTexts, armored: options.isArmored)
        }
        return try AgeWriter(to: sink, recipients: options.recipients + native, armored: options.isArmored)
    }
}

/// Writes one account: each manifest, and then the values that it lists.
private final class AccountExport {
    private let snapshot: Snapshot
    private let record: AccountRecord
    private let environment: Environment
    private let archive: TarWriter
    private var manifest = Bytes()
    private var listed: [(entry: BackupEntry, value: Value)] = []
    private var listedBytes = 0
    private var parts = 0
    private var rivals: [ItemName: [Int]] = [:]

    private var name: Label { record.name }

    init(_ snapshot: Snapshot, of record: AccountRecord, to archive: TarWriter, environment: Environment) {
        (self.snapshot, self.record, self.archive, self.environment) = (snapshot, record, archive, environment)
    }

    func run(skippingDamage: Bool, report: inout ExportReport) throws {
        environment.progress?.begin("exporting \(name)", total: snapshot.work.map { skippingDamage ? 2 &* $0 : $0 })
        // If the setting is lost, keeping every version is the choice that loses nothing more.
        let keep =
            skippingDamage
            ? (try? snapshot.items.settings.keep()) ?? SettingsTable.keepRange.upperBound
            : try snapshot.items.settings.keep()
        let header = BackupAccount(name: name, protection: record.protection, keep: keep, isDefault: record.isDefault)
        try archive.add(BackupLayout.accountFile(name), bytes: header.json.encoded + [10], modified: environment.now())
        report.tally.accounts.append(name)

        // Only the next row shows whether a version is the current one.
        var held: Version?
        var tally = report.tally
        let now = snapshot.now
        let expired = skippingDamage ? (try? snapshot.expiredItems()) ?? [] : try snapshot.expiredItems()
        var deviceOnly = skippingDamage ? (try? snapshot.deviceOnlyItems()) ?? [] : try snapshot.deviceOnlyItems()
        for conflict in skippingDamage ? (try? snapshot.conflicts()) ?? [] : try snapshot.conflicts() {
            rivals[conflict.name] = conflict.versions
        }
        let visit = { [self] (version: Version) in
            guard !version.isExpired(at: now), !expired.contains(version.name) else { return }
            if version.isDeviceOnly { deviceOnly.insert(version.name) }
            guard !deviceOnly.contains(version.name) else { return }
            if let held { try add(held, before: version.name) }
            held = version
            tally.count(version)
        }
        if skippingDamage {
            report.skipped += try snapshot.salvage(each: visit)
        } else {
            try snapshot.items.scan(visit)
        }
        if let held { try add(held, before: nil) }
        for item in (try? snapshot.outdatedItems()) ?? [] {
            environment.warn("\(item.quoted) lost its newest version to damage, so the backup holds an earlier one")
        }
        try flush()
        report.tally = tally
        report.deviceOnlyItems += deviceOnly.subtracting(expired).count
    }

    private func add(_ version: Version, before next: ItemName?) throws {
        let (value, fields) = try snapshot.open(version)
        // Names come in order, so unless the next one continues this one, none does. The longer path is always right.
        let hasChildren = { [snapshot] in
            next?.bytes.starts(with: version.name.bytes) == true && (try? snapshot.hasChildren(version.name)) ?? true
        }
        let path =
            next != version.name
            ? BackupLayout.value(version.name, in: name, hasChildren: hasChildren())
            : BackupLayout.olderValue(version.name, number: version.number, in: name)
        let entry = BackupEntry(
            version: version, fields: fields, path: path,
            isRival: !rivals.isEmpty && rivals[version.name]?.contains(version.number) == true)
        manifest += entry.json.encoded + [10]
        listed.append((entry, value))
        listedBytes += version.bodySize
        if listed.count == BackupLayout.entriesPerManifest
            || max(manifest.count, listedBytes) >= BackupLayout.manifestTarget
        {
            try flush()
        }
    }

    private func flush() throws {
        guard !listed.isEmpty else { return }
        parts += 1
        try archive.add(BackupLayout.manifest(name, part: parts), bytes: manifest, modified: environment.now())
        for (entry, value) in listed {
            try archive.add(entry.path, size: value.size, modified: entry.version.created) { sink in
                if let bytes = value.inlineBytes { return try sink.write(bytes) }
                try environment.progress.observing(snapshot.content(of: value, name: entry.version.name)).copy(to: sink)
            }
            snapshot.advanceProgressByOneRow()
        }
        (manifest, listed, listedBytes) = ([], [], 0)
    }
}
