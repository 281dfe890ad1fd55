import TestSupport
import Testing
import VaultAge
import VaultBasics
import VaultDatabase
import VaultKeystore
import VaultTar

@testable import VaultBackup
@testable import VaultCore
@testable import VaultItems
@testable import VaultModel

extension Environment {
    /// That of a made-up later version, whose step fails if it runs twice.
    fileprivate static var later: Environment {
        var environment = Environment.test
        let step: Schema.Upgrade = {
            try $0.run(
                script: "CREATE TABLE sizes AS SELECT name, size FROM versions; CREATE INDEX by_size ON versions(size)")
        }
        environment.schema = Schema(upgrades: Schema.current.upgrades + [step])
        return environment
    }
}

extension Scenario {
    static let upgrade = Scenario(
        name: "put, upgrading the format",
        operation: { try $0.vault(environment: .later).account().put("mail", value(10)) }, environment: { .later },
        observe: { disk in
            let state = try VaultState(of: disk, environment: .later)
            let isWritten = state.facts["item default:mail#1"] == nil || state.facts["item default:next#1"] != nil
            let refusal = try failure { _ = try disk.copy().account().items.keep() }
            try require(refusal == (isWritten ? .unsupported : nil), "the format and the write have parted")
            return state
        })
}

@Suite struct FormatTests {
    private let disk: SimulatedDisk

    init() throws { disk = try .filled() }

    private func upgradedRows() throws -> Int? {
        try disk.vault(environment: .later).account().read(for: .raw) {
            try $0.tables.connection.first("SELECT count(*) FROM sizes") { $0.integer(0) }
        }
    }

    @Test(arguments: [false, true]) func readingAnOlderFormatChangesNothing(isReadOnly: Bool) throws {
        let (files, state) = try (disk.vaultFiles(), VaultState(of: disk))
        disk.isReadOnly = isReadOnly
        let vault = try disk.vault(environment: .later)
        let sink = MemorySink()
        try BackupWriter(vault).write(to: sink)
        #expect(try VaultState(backup: sink.bytes) == state.items)
        #expect(try Verifier(vault).run().damage.isEmpty)
        #expect(try vault.account().bytes(of: "mail") == value(2))
        #expect(try upgradedRows() == 2)
        #expect(try disk.holdsOnly(files))
    }

    @Test func aRotationUpgradesEveryAccount() throws {
        let state = try VaultState(of: disk)
        try disk.vault(environment: .later).rotate(.keys)
        #expect(try VaultState(of: disk, environment: .later).withoutKeys == state.withoutKeys)
        #expect(try failure { _ = try disk.account("work").items.keep() } == .unsupported)
    }

    @Test(arguments: ["database", "keystore"]) func aNewerFormatIsRefusedUntouched(_ part: String) throws {
        let backup = try disk.backup()
        var commands: [() throws -> Void] = [
            { _ = try disk.account().bytes(of: "mail") }, { try disk.account().put("scan", value(4, size: large)) },
            { try disk.account().items.remove([item("mail")]) }, { _ = try disk.vault().verify() },
            { _ = try disk.backup() },
            { try disk.vault().rotate(.all) }, { try disk.vault().removeSlot(label("spare")) },
            {
                var restore = try Restore(backup)
                try restore.add(to: disk.vault())
            },
        ]
        if part == "database" {
            try disk.vault(environment: .later).account().put("mail", value(5))
        } else {
            var bytes = try disk.contents(of: Layout.keystore)
            for copy in [0, bytes.count / 2] { bytes[copy + "vaultctl".utf8.count + 1] = UInt8(Envelope.format + 1) }
            try disk.replace(Layout.keystore, with: bytes)
            commands += [{ try disk.wipe() }, { try disk.wipe("work") }]
        }
        let files = try disk.vaultFiles()
        for (index, command) in commands.enumerated() {
            #expect(try failure(of: command) == .unsupported, "command \(index)")
            #expect(try disk.holdsOnly(files), "command \(index)")
        }
    }

    @Test func aNewerBackupIsRefusedBeforeAnythingIsRestored() throws {
        let sink = MemorySink()
        let file = try AgeWriter(to: sink, recipients: [Keys.main.keys[0].recipient], armored: false)
        let archive = TarWriter(to: file)
        let manifest: JSON = ["format": JSON(BackupLayout.format + 1)]
        try archive.add(BackupLayout.manifest, bytes: manifest.encoded, modified: Environment.test.now())
        try archive.finish()
        try file.finish()
        #expect(try failure { _ = try Restore(sink.bytes) } == .unsupported)
    }
}
