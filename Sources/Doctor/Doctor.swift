import VaultBasics
import VaultCore
import VaultCrypto
import VaultKeystore
import VaultSystem

/// Something about a vault or its machine that weakens it.
package struct Finding: Sendable {
    package enum Check: String, CaseIterable, Sendable {
        case modes
        case owner
        case hardLinks = "hard-links"
        case git
        case syncedFolder = "synced-folder"
        case copyOnWrite = "copy-on-write"
        case swap
        case tracer
        case preload
        case recoveryKey = "recovery-key"
        case weakKDF = "weak-kdf"
        case oldKeys = "old-keys"
        case unfinishedRotation = "unfinished-rotation"
        case deviceSecret = "device-secret"
        case tpm
        case copy
        case unboundPasscode = "unbound-passcode"
        case damage
        case keptFiles = "kept-files"
        case olderKeystore = "older-keystore"
        case trash
        case format
        case sync
    }

    package let check: Check
    package let problem: String
    package let remedy: String
}

/// Examines a vault and its surroundings. It needs no credential.
package struct Doctor {
    private static let keyLifetime = 365 * 86400
    /// What the folders of sync tools are called, and what those tools leave in them.
    private static let syncedNames = [
        "dropbox", "nextcloud", "owncloud", "onedrive", "google drive", "googledrive", "mega", "seafile",
    ]
    private static let syncMarkers = [
        ".stfolder", ".dropbox.cache", ".nextcloudsync.log", ".owncloudsync.log", ".sync",
    ]

    let vault: OpenVault
    private let directory: DiskDirectory
    private let path: String

    var deviceSecret: DeviceSecretFile? { vault.environment.deviceSecretFile }

    package init(_ directory: DiskDirectory, environment: Environment) throws {
        self.directory = directory
        vault = try OpenVault(in: directory, credentials: CredentialSource(nil), environment: environment)
        path = Path.resolved(directory.path)
    }

    /// With `fixing`, it first takes away what modes allow to others, and returns how many it mended.
    package func examine(fixing: Bool) throws -> (findings: [Finding], fixed: Int) {
        var files = FileSurvey(isFixing: fixing)
        try files.visit(vault: path)
        if let secret = deviceSecret?.path { try files.visit(secret: secret) }
        let secret = try VaultStatus(vault).secretLocation()
        // What a copy keeps is of no use once the TPM has dropped its secret.
        let location = location().filter { secret.storage == .file || $0.check != .copyOnWrite }
        return (
            try files.findings + location + machine() + keys() + hardware(secret) + Accidents(vault: vault).findings()
                + Sharing(in: vault).findings,
            files.fixed
        )
    }

    /// What could make the vault safer. None of it is a problem.
    package func suggestions(askingTPM: Bool) throws -> [Finding] {
        try Accidents(vault: vault).suggestions() + Sharing(in: vault).suggestions
            + (askingTPM ? hardwareSuggestions() : [])
    }

    private func location() -> [Finding] {
        var findings: [Finding] = []
        let ancestors = Array(sequence(first: path) { $0 == "/" ? nil : Path.split($0).parent })
        let holds = { (folder: String, name: String) in FileStatus(path: Path.join(folder, name)) != nil }
        let remedy = "move it elsewhere, then run `vaultctl passcode`; back it up with `vaultctl export`"
        if let tree = ancestors.first(where: { holds($0, ".git") }) {
            let problem = "the vault is in the git work tree \(tree.quoted), and a commit of it would outlive a wipe"
            findings.append(Finding(check: .git, problem: problem, remedy: remedy))
        }
        let synced = ancestors.first { folder in
            let name = Path.split(folder).name.lowercased()
            return Self.syncedNames.contains { name == $0 || name.hasPrefix($0 + " ") }
                || Self.syncMarkers.contains { holds(folder, $0) }
        }
        if let synced {
            let problem =
                "the vault is in the synced folder \(synced.quoted), whose copies outlive a wipe and can mix old files with new"
            findings.append(Finding(check: .syncedFolder, problem: problem, remedy: remedy))
        }
        if case let system = directory.fileSystem, system.overwriting == .copyOnWrite {
            findings.append(
                Finding(
                    check: .copyOnWrite,
                    problem: "\(system.name) copies on write, so the secret that a wipe overwrites may survive",
                    remedy: "keep the vault on ext4 or xfs, or on an encrypted disk, and out of snapshots"))
        }
        return findings
    }

    private func machine() -> [Finding] {
        let swap = Host.unencryptedSwap.map {
            Finding(
                check: .swap, problem: "the swap area \($0.quoted) is not encrypted, and values could be written to it",
                remedy: "put it on dm-crypt, use zram, or turn it off with `swapoff`")
        }
        let tracer = [Host.tracer].compactMap(\.self).map {
            Finding(
                check: .tracer, problem: "process \($0) is tracing vaultctl, and can read its keys",
                remedy: "if it is not yours, type no passcode here")
        }
        let preloads = Host.preloads.map {
            Finding(
                check: .preload, problem: "\($0) loads a library into vaultctl, which can read its keys",
                remedy: "empty it, unless you trust that library")
        }
        return swap + tracer + preloads
    }

    private func keys() throws -> [Finding] {
        let keystore = try vault.keystore()
        var findings: [Finding] = []
        if keystore.slots.count == 1 || !keystore.slots.contains(where: \.method.isRecoveryKey) {
            findings.append(
                Finding(
                    check: .recoveryKey, problem: "there is no recovery key, so a lost credential loses the vault",
                    remedy: "run `vaultctl slot add recovery --write-key PATH`, and keep that file elsewhere"))
        }
        let standard = Argon2Cost.standard
        for slot in keystore.slots {
            guard let cost = slot.method.cost, cost.mebibytes * cost.passes < standard.mebibytes * standard.passes
            else {
                continue
            }
            findings.append(
                Finding(
                    check: .weakKDF,
                    problem:
                        "slot \(slot.label.quoted) uses only \(cost.mebibytes) MiB and \(cost.passes) passes of Argon2id",
                    remedy:
                        "run `vaultctl passcode --slot LABEL --kdf-memory \(standard.mebibytes) --kdf-passes \(standard.passes)`"
                ))
        }
        let age = vault.environment.now() - (keystore.accounts.map(\.rotated) + [keystore.rotated]).min()!
        if age > Self.keyLifetime {
            findings.append(
                Finding(
                    check: .oldKeys, problem: "some keys are \(age / 86400) days old", remedy: "run `vaultctl rotate`"))
        }
        if keystore.accounts.contains(where: { !$0.awaitsNewKeys && VaultStatus(vault).hasUnfinishedRotation($0) }) {
            findings.append(
                Finding(
                    check: .unfinishedRotation, problem: "a rotation is unfinished", remedy: "run `vaultctl rotate`"))
        }
        for record in keystore.accounts {
            guard let failure = try? VaultStatus(vault).deviceSecretFailure(of: record) else { continue }
            findings.append(
                Finding(
                    check: .deviceSecret, problem: "account \(record.name.quoted): \(failure.problem)",
                    remedy: failure.remedy))
        }
        return findings
    }
}
