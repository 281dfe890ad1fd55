import Interchange
import VaultBasics
import VaultCore
import VaultItems
import VaultModel
import VaultSystem

struct Import: Command {
    let name = "import"

    /// What comes through a pipe is set aside before it is read, so an endless one must not fill the disk.
    private static let pipeLimit = 1 << 30
    /// A value of over 512 KiB is encrypted on up to 8 threads, each with a stack and buffers of its own.
    private static let largeValueFootprint = min(WorkerThread.usableCores, 8) * 10 << 20

    private let format = Option(
        "format", value: "F", choices: ImportFormat.allCases.map(\.rawValue),
        "dotenv, csv, json, bitwarden, keepass-xml, 1password, protonpass, dashlane, enpass, keeper, roboform, "
            + "directory or pass (default: detected)")
    private let encoding = Option("encoding", value: "NAME", "the text's encoding, as `iconv -l` names it")
    private let prefix = Option("prefix", value: "P", "put every item below P")
    private let dryRun = Option("dry-run", "list what would happen to each name, and change nothing")
    private let overwrite = Option("overwrite", "add a new version where an item differs")

    var usage: Usage {
        Usage(
            summary: "Bring in a .env file, a directory or another password store",
            operands: ["PATH"],
            options: [format, encoding, prefix, dryRun, overwrite],
            details: """
                PATH is a dotenv file, JSON, a directory, a `pass` store, KeePass's XML, 1Password's export.data, the
                JSON or CSV of Bitwarden, Proton Pass, Dashlane, Enpass or Keeper, or CSV from KeePassXC, RoboForm,
                LastPass, Chrome, Firefox or anything else with name and password columns. `-` is standard input.

                The password is the value, other columns become fields, a one-time seed is the field `totp`, and
                folders become prefixes. An attachment is an item below its entry. A trash, and an attachment that the
                export lacks, are left out and counted. A title that repeats or is not a legal name gets another, which
                is reported. Nothing in a dotenv file is expanded.

                An import happens wholly or not at all, and a second run adds nothing.
                """,
            examples: [
                "vaultctl import .env --prefix shop",
                "vaultctl import ~/.password-store --dry-run",
                "keepassxc-cli export old.kdbx | vaultctl import -",
                "unzip -p old.1pux export.data | vaultctl import -",
                "vaultctl import old.csv --encoding CP1251",
            ],
            exits: [
                .denied: "denied by policy", .notFound: "no such account", .conflict: "an item exists and differs",
                .unsupported: "needs libexpat or gzip, or a newer vaultctl",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let path = arguments.operands[0]
        let format = try arguments.choice(format, of: ImportFormat.allCases, name: \.rawValue)
        let stem = try Prefix(arguments[prefix] ?? "").stem?.description
        let accountName = try context.chosenAccount()
        let vault = try context.openVault()
        // The input comes before the credential, since whatever feeds the pipe may be asking on the terminal too.
        let (plan, isOnDisk) = try read(path, format: format, encoding: arguments[encoding], stem: stem, in: context)
        let importer = Importer(try vault.account(accountName), overwrites: arguments.has(overwrite))
        var report = ImportReport(
            plan.format, isDryRun: arguments.has(dryRun), console: context.console,
            listing: Spool(in: try context.vaultPath()))

        func feed(_ intake: Importer.Intake) throws {
            let progress = context.console.progress
            progress?.begin("importing", total: plan.count)
            report.notes = try plan.forEach { name, record in
                let entry = try Self.entry(name, record)
                try report.count(intake(entry), of: name)
                progress?.advance(by: 1)
            }
            try Memory.require(report.footprint)
        }
        if arguments.has(dryRun) {
            try importer.rehearse(feed)
        } else {
            if plan.largestValue > Value.inlineLimit {
                context.console.progress?.begin("encrypting", total: nil)
                try plan.forEach { name, record in
                    try Memory.require(record.size > 512 << 10 ? Self.largeValueFootprint : 4 * record.size)
                    try importer.prepare(Self.entry(name, record, observedIn: context.environment))
                }
            }
            try importer.commit { intake in
                try feed(intake)
                if report.hasConflicts { throw report.conflict() }
            }
        }
        try report.print(plaintextSource: isOnDisk && plan.format != .pass ? path : nil)
        if report.hasConflicts { throw report.conflict() }
    }

    private func read(_ path: String, format: ImportFormat?, encoding: String?, stem: String?, in context: Context)
        throws
        -> (plan: ImportPlan, isOnDisk: Bool)
    {
        let channel = path != "-" && FileStatus(path: path)?.kind == .directory ? nil : try Channel.reading(path)
        do {
            guard let channel else {
                guard encoding == nil else {
                    throw VaultError(
                        .usage, "the files of a directory are kept byte for byte", remedy: "leave out --encoding")
                }
                let plan = try ImportPlan(
                    tree: FileTree(path: path, vault: context.vaultPath()), format: format, prefix: stem,
                    gpgEnvironment: Credentials.childEnvironment)
                return (plan, true)
            }
            let open = try Self.reopener(channel, at: path, scratch: context.vaultPath())
            let plan = try ImportPlan(
                open: open, fileName: path, format: format, encoding: encoding, prefix: stem,
                scratch: context.vaultPath())
            return (plan, channel.size != nil)
        } catch let error as VaultError {
            throw error.about(channel?.name ?? path.quoted)
        }
    }

    /// A way to read `channel` from its start, any number of times. A pipe can be read only once, so it is set aside.
    private static func reopener(_ channel: Channel, at path: String, scratch: String) throws -> () throws ->
        any ByteSource
    {
        if channel.size != nil, path != "-", Channel.inheritedDescriptor(path) == nil {
            return { try Channel.reading(path) }
        }
        return try Spool(channel, in: scratch, limit: pipeLimit).open
    }

    private static func entry(_ name: String, _ record: Record, observedIn environment: Environment? = nil) throws
        -> Importer.Entry
    {
        var fields = Fields()
        for (key, value) in record.fields { try fields.set(key, to: value) }
        return Importer.Entry(name: try ItemName(name), fields: fields, size: record.size) {
            try (environment?.progress).observing(record.open())
        }
    }
}
