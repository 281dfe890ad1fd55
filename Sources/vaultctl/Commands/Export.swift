import Age
import Basics
import System
import VaultKit

struct Export: Command {
    let name = "export"

    private let output = Option("output", letter: "o", value: "FILE", "where to write the backup; - is standard output")
    private let recipient = Option(
        "recipient", value: "age1...|PATH", repeats: true, "seal it to this age recipient, or those in a file")
    private let passphraseFile = Option("passphrase-file", value: "PATH", "seal it to the passphrase in a file")
    private let armor = Option("armor", "write text in place of binary")
    private let skipDamaged = Option("skip-damaged", "leave out what is damaged, and name it")

    var usage: Usage {
        Usage(
            summary: "Write an encrypted backup",
            options: [output, .force, recipient, passphraseFile, armor, skipDamaged],
            exclusive: [[recipient, passphraseFile]],
            details: """
                A backup holds every kept version of every account, or of the one given with `--account`. Each
                account is as it was at one moment, and writers do not wait for the backup.

                It is an age file that holds a tar, so `age -d -i recovery.key FILE | tar x` recovers everything
                without vaultctl. Every slot of the vault opens it, unless `--recipient` or `--passphrase-file` takes
                their place. Only vaultctl can open it with a slot's passcode.
                """,
            examples: [
                "vaultctl export -o backup.age",
                "vaultctl export -o - -a work --recipient team.txt | ssh host 'cat > w.age'",
            ],
            exits: [
                .notFound: "no such account", .conflict: "the file exists",
                .damaged: "something is damaged; with --skip-damaged, the rest was written",
                .denied: "denied by policy",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        guard let path = arguments[output] else {
            throw VaultError(
                .usage, "`export` needs somewhere to write", remedy: "add -o FILE, or -o - for standard output")
        }
        var options = ExportOptions()
        options.account = try context.flaggedAccount()
        options.recipients = try recipients(arguments)
        options.isArmored = arguments.has(armor)
        options.skipsDamage = arguments.has(skipDamaged)
        let file = try context.output(path, replacing: arguments.has(.force))
        guard options.isArmored || !file.channel.isTerminal else {
            throw VaultError(
                .usage, "a backup is binary, and could upset the terminal",
                remedy: "name a file, use a pipe, or add --armor")
        }

        let report = try context.openVault().export(to: file, options: options)
        try file.commit()
        context.console.note("exported \(report.tally.summary)")
        if report.deviceOnlyItems > 0 {
            context.console.warn("left out \(report.deviceOnlyItems.counting("item")) for this device only")
        }
        if !report.opensWithAge {
            context.console.warn(
                "only vaultctl can open this backup; for plain `age`, add a key with `vaultctl slot add`")
        }
        for damage in report.skipped { context.console.detail("left out: \(damage.line)") }
        if file.channel !== Channel.standardOutput {
            let facts: JSON = [
                "path": JSON(path), "opens_with_age": JSON(report.opensWithAge),
                "device_only_left_out": JSON(report.deviceOnlyItems),
                "skipped": .array(report.skipped.map(\.json)),
            ]
            try context.console.result(report.tally.json.adding(facts))
        }
        guard report.skipped.isEmpty else {
            throw VaultError(
                .damaged, "the backup was written without what is damaged",
                remedy: "get the rest from an earlier backup")
        }
    }

    private func recipients(_ arguments: Arguments) throws -> [any AgeRecipient] {
        if let path = arguments[passphraseFile] {
            let credential = try Credentials.read(file: path)
            guard !credential.isKey else {
                throw VaultError(
                    .usage, "\(path.quoted) holds a key, not a passphrase", remedy: "give its public key to --recipient"
                )
            }
            return [ScryptRecipient(passphrase: credential.verbatim)]
        }
        return try arguments.all(recipient).flatMap { text in
            let isLiteral =
                ["age1", "age-secret-key-", "ssh-"].contains(where: text.lowercased().hasPrefix)
                && FileStatus(path: text) == nil
            if isLiteral { return [try X25519Recipient(parsing: text)] }
            let contents = try Channel.reading(text).read(upTo: (1 << 20) + 1)
            guard contents.count <= 1 << 20 else {
                throw VaultError(
                    .usage, "\(text.quoted) is too large for a list of recipients", remedy: "check the path")
            }
            do { return try X25519Recipient.parse(file: contents) } catch let error as VaultError {
                throw error.about(text.quoted)
            }
        }
    }
}
