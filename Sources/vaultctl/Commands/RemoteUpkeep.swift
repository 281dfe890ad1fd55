import Membership
import Sync
import VaultBasics
import VaultCrypto
import VaultSystem

struct RemoteUpgrade: Command {
    let name = "remote upgrade"

    var usage: Usage {
        Usage(
            summary: "Take a remote from format 1 to format 2",
            details: """
                Format 2 has roles, compaction and a paper key, and changes of membership merge in it. Every device
                stays an admin, and open invitations end. It also joins a list of devices that has forked.

                There is no way back. A device with an older vaultctl then exits 11, and keeps its unsent changes until
                it is brought up to date. Update a relay first. This takes a credential.
                """,
            examples: ["vaultctl remote upgrade"],
            exits: [.notFound: "no such account, or it has no remote", .busy: "the store cannot be reached"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let report = try context.shared(context.openAccount(authenticating: true)).upgrade()
        for problem in report?.problems ?? [] { context.console.warn(problem.problem) }
        context.console.note(report == nil ? "the remote has format 2 already" : "the remote now has format 2")
        try context.console.result([
            "format": JSON(2), "upgraded": JSON(report != nil), "warnings": JSON(context.console.warnings),
        ])
    }
}

struct RemoteCompact: Command {
    let name = "remote compact"

    private let dryRun = Option("dry-run", "sync, and say what would be deleted")
    private let skip = Option("skip-damaged", "go past what the store has lost, and have it sent again")

    var usage: Usage {
        Usage(
            summary: "Shrink the store to what the account keeps",
            options: [dryRun, skip],
            exclusive: [[dryRun, skip]],
            details: """
                This syncs, writes a checkpoint, reads it back, and deletes all that it takes the place of, removed
                values too. A device that was away loads the checkpoint, and keeps its own unsent changes. It is safe to
                interrupt and to repeat.

                If the store has lost or damaged an object, `--skip-damaged` carries every device past it: each writer
                then sends again whatever the checkpoint lacks. That deletes nothing, so compact again once they all have
                synced. This takes an admin and a credential.
                """,
            examples: ["vaultctl remote compact --dry-run", "vaultctl remote compact"],
            exits: RemoteUpkeep.exits)
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let report = try context.shared(context.openAccount(authenticating: true))
            .compact(isTrial: arguments.has(dryRun), skippingDamage: arguments.has(skip))
        try context.console.result([
            "dry_run": JSON(arguments.has(dryRun)), "segments": JSON(report.segments),
            "checkpoint_parts": JSON(report.parts), "large_values": JSON(report.largeValues),
            "bytes": JSON(report.bytes),
        ]) {
            arguments.has(skip)
                ? []
                : [
                    "\(arguments.has(dryRun) ? "would delete" : "deleted") \(report.bytes.asSize): "
                        + "\(report.segments.counting("segment")), \(report.largeValues.counting("large value")) and "
                        + "\(report.parts.counting("part")) of earlier checkpoints"
                ]
        }
        if arguments.has(skip) {
            context.console.note(
                "wrote a checkpoint; each writer sends what it lacks at its next sync, and nothing is deleted")
        }
    }
}

struct RemoteMove: Command {
    let name = "remote move"

    var usage: Usage {
        Usage(
            summary: "Move an account to another store",
            operands: ["URL"],
            options: StoreOptions.all + [StoreOptions.tokenFile],
            exclusive: StoreOptions.exclusive,
            details: """
                This puts the list of devices and a checkpoint in the new store, and a signed pointer in the old one.
                The other devices then stop and name the new address, and follow with `vaultctl remote add`. Nothing in
                the old store is deleted: do that once they all have. Open invitations end.

                It is safe to interrupt and to repeat. It takes an admin and a credential.
                """,
            examples: [
                "vaultctl remote move s3://acme/vault", "vaultctl remote move https://relay.example --token-file token",
            ],
            exits: RemoteUpkeep.exits)
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let options = try StoreOptions(arguments)
        let shared = try context.shared(context.openAccount(authenticating: true))
        let settings = try options.settings(in: context, makingDirectory: try shared.summary().format > 1)
        try shared.move(to: settings)
        let summary = try shared.summary()
        context.console.note("the remote is \(settings.address)")
        context.console.note("on each other device, run `vaultctl remote add` with that address")
        try context.console.result(summary.json)
    }
}

struct RemoteRecoveryKey: Command {
    let name = "remote recovery-key"

    private let writeKey = Option("write-key", value: "PATH", "the new file for the key")
    private let keyFile = Option("key-file", value: "PATH", "the key that this one replaces")

    var usage: Usage {
        Usage(
            summary: "Make the paper key of a shared account",
            options: [writeKey, keyFile],
            details: """
                With this key and the store alone, `vaultctl remote recover` makes any machine an admin. It reads the
                whole account and outranks every admin, so print it, and keep it off the devices. It is not the vault's
                own recovery key, which opens one device.

                An account has one, and only that key can replace it. This takes an admin and a credential, and policy
                must allow `export`.
                """,
            examples: ["vaultctl remote recovery-key --write-key /media/stick/team.key"],
            exits: [
                .notFound: "no such account, or it has no remote",
                .conflict: "the file exists, or the account has a key already",
                .denied: "not an admin, or denied by policy or the store", .unsupported: "the remote has format 1",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        guard let path = arguments[writeKey], path != "-" else {
            throw VaultError(.usage, "the key needs a file to go in", remedy: "add --write-key PATH")
        }
        let old = try arguments[keyFile].map(PaperKey.init(file:))
        let shared = try context.shared(context.openAccount(authenticating: true))
        let file = try context.output(path, replacing: false, inputs: [])
        var isSaved = false
        do {
            try shared.makeRecoveryKey(replacing: old) { text in
                try text.withUnsafeBytes { try file.channel.write($0) }
                try file.channel.write("\n")
                try file.commit()
                isSaved = true
            }
        } catch let error as VaultError where isSaved {
            context.console.alert(
                "keep \(path.quoted) and any older key: the next sync may still give the account the new one")
            throw error
        }
        context.console.note("wrote the account's paper key to \(path.quoted); print it, and delete the file")
        try context.console.result(["key_file": JSON(path), "replaced": JSON(old != nil)])
    }
}

struct RemoteRecover: Command {
    let name = "remote recover"

    private let keyFile = Option("key-file", value: "PATH", "the account's paper key")

    var usage: Usage {
        Usage(
            summary: "Become an admin of a shared account by its paper key",
            operands: ["URL"],
            options: [keyFile, .merge, .deviceName] + StoreOptions.all,
            exclusive: StoreOptions.exclusive,
            details: """
                On a new machine, this joins as an admin and fetches every item. The lost devices stay in until you
                revoke them.

                A device that was revoked joins afresh, with the items that it holds. When two admins have revoked each
                other, run it on the one that you trust: that one stays, and the other goes. On any other device, it
                revokes both. This takes a credential.
                """,
            examples: ["vaultctl remote recover s3://acme/vault --key-file team.key"],
            exits: [
                .wrongCredential: "a wrong credential, or not the account's current paper key",
                .notFound: "the store does not hold that account",
                .busy: "the store cannot be reached, or has not caught up",
                .conflict: "the account holds items or is shared already, or items are in conflict",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        guard let path = arguments[keyFile] else {
            throw VaultError(.usage, "no paper key was given", remedy: "add --key-file PATH")
        }
        let (options, paper) = try (StoreOptions(arguments), PaperKey(file: path))
        let account = try context.openAccount(authenticating: true)
        let shared = context.shared(account)
        let settings = try options.settings(in: context, continuing: shared.address())
        let (report, revoked) = try shared.recover(at: settings, with: paper, merging: arguments.has(.merge))
        context.console.note("this device is an admin; `vaultctl device list` shows who else is in")
        for device in revoked { context.console.note("revoked \(device.title)") }
        var outcome = SyncOutcome(console: context.console, namesAccounts: false)
        outcome.add(report, of: account.record.name)
        try outcome.finish(adding: ["revoked": .array(revoked.map(\.json))])
    }
}

enum RemoteUpkeep {
    /// The exits of a command that takes an admin and format 2.
    static let exits: KeyValuePairs<VaultError.Kind, String> = [
        .notFound: "no such account, or it has no remote", .busy: "the store cannot be reached, or has not caught up",
        .conflict: "sync has stopped, or changes are disputed",
        .denied: "not an admin, or denied by policy or the store",
        .unsupported: "the remote has format 1",
    ]
}

extension PaperKey {
    fileprivate init(file path: String) throws {
        let text = try Secret(upTo: Self.sizeLimit + 1, read: Channel.reading(path).read(into:))
        do { try self.init(in: text) } catch let error as VaultError { throw error.about(path.quoted) }
    }
}
