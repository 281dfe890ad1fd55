import VaultBackup
import VaultBasics
import VaultCore
import VaultKeystore
import VaultSystem

/// What `config` shows and sets. Where a secret lives is no stored setting, so it cannot differ from the truth.
private enum ConfigKey: Equatable {
    case stored(Setting)
    case deviceSecret
    case effaceable

    static let all = Setting.allCases.map(stored) + [.deviceSecret, .effaceable]

    init(_ name: String) throws {
        guard let key = Self.all.first(where: { $0.name == name }) else {
            let names = Self.all.map(\.name)
            let guess = Spelling.nearest(to: name, among: names)
            throw VaultError(
                .usage, "there is no setting \(name.quoted)",
                remedy: guess.map { "did you mean \($0)?" } ?? "use one of: \(names.joined(separator: ", "))")
        }
        self = key
    }

    var name: String {
        switch self {
        case .stored(let setting): setting.rawValue
        case .deviceSecret: "device-secret"
        case .effaceable: "effaceable"
        }
    }

    func value(in vault: OpenVault) throws -> String {
        switch self {
        case .stored(let setting): try vault.keystore()[setting]
        case .deviceSecret: try (vault.environment.deviceSecretFile?.storage() ?? .file).rawValue
        case .effaceable: try VaultStatus(vault).secretLocation().storage.rawValue
        }
    }
}

struct ConfigGet: Command {
    let name = "config get"

    var usage: Usage {
        Usage(
            summary: "Print one setting", operands: ["KEY"], examples: ["vaultctl config get idle-timeout"],
            unlocks: false)
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let key = try ConfigKey(arguments.operands[0])
        let value = try key.value(in: context.openVault())
        try context.console.result(["key": JSON(key.name), "value": JSON(value)]) { [value] }
    }
}

struct ConfigSet: Command {
    let name = "config set"

    private let backup = Option("backup", value: "FILE", "for `effaceable tpm`: a backup to check against the vault")
    private let noBackup = Option("no-backup", "for `effaceable tpm`: go on without one")

    var usage: Usage {
        Usage(
            summary: "Change one setting",
            operands: ["KEY", "VALUE"],
            options: [backup, .identity, noBackup],
            exclusive: [[backup, noBackup]],
            details: """
                `idle-timeout` is how long the vault stays unlocked without use: a duration such as `15m`, which is the
                default, or `off`.

                `wipe-after-failures` wipes the whole vault after that many different wrong passcodes in a row: 3 to
                100, or `off`, which is the default. Anyone who can run vaultctl as you can then destroy the vault by
                guessing, while someone who copies its files first can guess without limit.

                `device-secret` is `file` or `tpm`, for all of your vaults. In the TPM, class `device` and items for
                this device only withstand a stolen disk.

                `effaceable` is `file` or `tpm`. In the TPM, a wipe or a change of keys also kills every copy and
                snapshot of the vault's directory. A dead or cleared TPM then loses the vault, recovery key or not, so
                the move needs a backup that matches the vault.
                """,
            examples: [
                "vaultctl config set idle-timeout 1h", "vaultctl config set wipe-after-failures 10",
                "vaultctl config set effaceable tpm --backup backup.age --identity recovery.key",
            ],
            exits: [.conflict: "the backup differs from the vault, or this is a copy that shares its TPM secret"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let key = try ConfigKey(arguments.operands[0])
        var value = arguments.operands[1]
        try arguments.require(backup, for: .identity)
        if let option = [backup, noBackup].first(where: arguments.has), key != .effaceable || value != "tpm" {
            throw VaultError(.usage, "\(option.flag) is only for `effaceable tpm`", remedy: "leave it out")
        }
        var warning: String?
        switch (key, SecretStorage(rawValue: value)) {
        case (.stored(let setting), _):
            value = try setting.normalize(value)
            try Configuration(context.openVault()).set(setting, to: value)
            if setting == .wipeAfterFailures, value != "off" {
                warning = "\(value) wrong passcodes in a row will destroy the vault; keep a backup"
            }
        case (.deviceSecret, let storage?):
            try Configuration(context.openVault()).moveDeviceSecret(to: storage)
            if storage == .tpm { warning = "a dead or cleared TPM loses sign-ins, and items for this device only" }
        case (.effaceable, let storage?):
            try moveEffaceable(to: storage, arguments, in: context)
        case (_, nil):
            throw VaultError(.usage, "\(value.quoted) is not valid for \(key.name)", remedy: "give file or tpm")
        }
        context.console.note("\(key.name) is now \(value)")
        if let warning { context.console.warn(warning) }
        try context.console.result([
            "key": JSON(key.name), "value": JSON(value), "warnings": JSON(context.console.warnings),
        ])
    }

    private func moveEffaceable(to storage: SecretStorage, _ arguments: Arguments, in context: Context) throws {
        let vault = try context.openVault()
        let needsMove = try Configuration(vault).needsMove(ofEffaceableTo: storage)
        if try VaultStatus(vault).secretLocation().endsCopies(movingTo: storage) {
            context.console.warn("every other copy of this vault will stop opening")
        }
        if needsMove && storage == .tpm {
            context.console.warn("a dead or cleared TPM will lose the vault, recovery key or not")
            if !arguments.has(noBackup) { try checkBackup(arguments, of: vault, in: context) }
        }
        try Configuration(vault).moveEffaceable(to: storage)
    }

    private func checkBackup(_ arguments: Arguments, of vault: OpenVault, in context: Context) throws {
        guard let path = arguments[backup] else {
            throw VaultError(
                .usage, "the move needs a backup, as nothing else would survive the TPM",
                remedy: "run `vaultctl export -o FILE`, then add --backup FILE --identity RECOVERY-KEY-FILE")
        }
        let input = try BackupInput(path, arguments, in: context)
        try vault.authenticate()
        let (tally, differences) = try Comparison.run(input.open(for: "comparing"), with: vault)
        guard differences.isEmpty else {
            throw VaultError(
                .conflict, "the backup differs from the vault in \(differences.count.counting("place"))",
                remedy: "make a new one with `vaultctl export`; nothing was changed")
        }
        context.console.note("the backup is whole and matches the vault: \(tally.summary)")
    }
}

struct ConfigList: Command {
    let name = "config list"

    var usage: Usage { Usage(summary: "Print every setting", examples: ["vaultctl config list"], unlocks: false) }

    func run(_ arguments: Arguments, in context: Context) throws {
        let vault = try context.openVault()
        let rows = try ConfigKey.all.map { [$0.name, try $0.value(in: vault)] }
        try context.console.result(.object(rows.map { JSON.Member($0[0], JSON($0[1])) })) { columns(rows) }
    }
}
