import ExportFormats
import VaultAge
import VaultBackup
import VaultBasics
import VaultModel
import VaultSystem

struct Export: Command {
    let name = "export"

    private let output = Option("output", letter: "o", value: "FILE", "where to write; - is standard output")
    private let passphraseFile = Option("passphrase-file", value: "PATH", "seal it to the passphrase in a file")
    private let armor = Option("armor", "write text in place of binary")
    private let skipDamaged = Option("skip-damaged", "leave out what is damaged, and name it")
    private let plaintext = Option("plaintext", "write one account's current values unencrypted, in place of a backup")
    private let format = Option(
        "format", value: "F", choices: PlaintextFormat.allCases.map(\.rawValue),
        "with --plaintext: dotenv, shell, json, csv or bitwarden")
    private let prefix = Option("prefix", value: "P", "with --plaintext: only the items below P, named without it")

    var usage: Usage {
        Usage(
            summary: "Write an encrypted backup, or values as plain text",
            options: [output, .force, .recipient, passphraseFile, armor, skipDamaged, plaintext, format, prefix],
            exclusive: [[.recipient, passphraseFile, plaintext], [armor, plaintext], [skipDamaged, plaintext]],
            details: """
                A backup holds every kept version of every account, or of the one given with `--account`. Each
                account is as it was at one moment, and writers do not wait for the backup.

                It is an age file that holds a tar, so `age -d -i recovery.key FILE | tar x` recovers everything
                without vaultctl. Every passcode and key of the vault opens it, unless `--recipient` or `--passphrase-file` takes
                their place. Only vaultctl can open it with a slot's passcode. SSH, plugin and post-quantum recipients
                need the program `age`. The vault signs each backup, and `--json` gives its key as `signer`.

                `--plaintext` writes current values, to standard output unless there is `-o`. For dotenv and shell, a
                name becomes a variable: upper case, with `_` for anything but letters and digits. JSON keeps the
                names. Only csv, which has KeePassXC's columns, and bitwarden, which is its JSON, keep fields too. If
                the format cannot carry a value exactly, the item is named and nothing is written. A cell that a
                spreadsheet would run as a formula gets a warning, and is not altered.
                """,
            examples: [
                "vaultctl export -o backup.age",
                "vaultctl export -o - -a work --recipient team.txt | ssh host 'cat > w.age'",
                "vaultctl export --plaintext --format dotenv --prefix shop -o .env",
                "vaultctl export --plaintext --format bitwarden -o everything.json",
            ],
            exits: [
                .notFound: "no such account, or no item for --plaintext", .conflict: "the file exists",
                .damaged: "something is damaged; with --skip-damaged, the rest was written",
                .denied: "denied by policy",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        try arguments.require(plaintext, for: format)
        try arguments.require(plaintext, for: prefix)
        try arguments.require(format, for: plaintext)
        if let format = try arguments.choice(format, of: PlaintextFormat.allCases, name: \.rawValue) {
            return try PlaintextExport(format: format, prefix: Prefix(arguments[prefix] ?? ""))
                .run(to: arguments[output] ?? "-", replacing: arguments.has(.force), in: context)
        }
        guard let path = arguments[output] else {
            throw VaultError(
                .usage, "`export` needs somewhere to write", remedy: "add -o FILE, or -o - for standard output")
        }
        var options = ExportOptions()
        options.account = try context.flaggedAccount()
        (options.recipients, options.recipientTexts) = try (passphrase(arguments), Recipients.texts(in: arguments))
        options.isArmored = arguments.has(armor)
        options.skipsDamage = arguments.has(skipDamaged)
        let inputs = arguments.all(.recipient) + arguments.all(passphraseFile)
        let file = try context.output(path, replacing: arguments.has(.force), inputs: inputs)
        guard !context.console.isJSON || file.channel !== Channel.standardOutput else {
            throw VaultError(
                .usage, "the backup and --json would share standard output",
                remedy: "name a file with -o FILE, or leave out --json")
        }
        guard options.isArmored || !file.channel.isTerminal else {
            throw VaultError(
                .usage, "a backup is binary, and could upset the terminal",
                remedy: "name a file, use a pipe, or add --armor")
        }

        let report = try BackupWriter(context.openVault()).write(to: file, options: options)
        try file.commit()
        context.console.note("exported \(report.tally.summary)")
        if report.deviceOnlyItems > 0 {
            context.console.warn("left out \(report.deviceOnlyItems.counting("item")) for this device only")
        }
        if let slot = report.boundSlot {
            context.console.note("slot \(slot) is bound to the TPM, so its passcode does not open the backup")
        }
        if report.leavesOutSecurityKeys { context.console.note("no security key opens the backup") }
        if !report.opensWithAge {
            context.console.warn(
                "only vaultctl can open this backup; for plain `age`, add a key with `vaultctl slot add`")
        }
        for damage in report.skipped { context.console.detail("left out: \(damage.line)") }
        let facts: JSON = [
            "path": JSON(path), "opens_with_age": JSON(report.opensWithAge),
            "device_only_left_out": JSON(report.deviceOnlyItems), "skipped": .array(report.skipped.map(\.json)),
        ]
        try context.console.result(report.tally.json.adding(facts).adding(report.origin.json))
        guard report.skipped.isEmpty else {
            throw VaultError(
                .damaged, "the backup was written without what is damaged",
                remedy: "`vaultctl repair` may rescue more; get the rest from an earlier backup")
        }
    }

    private func passphrase(_ arguments: Arguments) throws -> [any AgeRecipient] {
        guard let path = arguments[passphraseFile] else { return [] }
        let credential = try Credentials.read(file: path)
        guard !credential.isKey else {
            throw VaultError(
                .usage, "\(path.quoted) holds a key, not a passphrase", remedy: "give its public key to --recipient")
        }
        try credential.verbatim.value.refusePublicKey(as: "passphrase")
        return [ScryptRecipient(passphrase: credential.verbatim)]
    }
}
