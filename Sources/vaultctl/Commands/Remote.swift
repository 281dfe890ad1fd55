import Store
import Sync
import VaultBasics
import VaultSystem

struct RemoteAdd: Command {
    let name = "remote add"

    private let format = Option(
        "format", value: "N", choices: ["1", "2"], "1 if older vaultctls must join (default 2)")

    var usage: Usage {
        Usage(
            summary: "Choose the store that an account syncs through",
            operands: ["URL"],
            options: StoreOptions.all + [StoreOptions.tokenFile, .deviceName, format],
            exclusive: StoreOptions.exclusive,
            details: """
                URL is a directory's path, `s3://BUCKET/PREFIX`, or a relay's `https://HOST`. The store is trusted
                with nothing, and one can serve many accounts. This takes a credential.

                Run it on the first device, and then `vaultctl sync`. Other devices come in with `vaultctl device
                join`, and need this only to reach the same store by another path. Run it again to change pins or
                credentials, or to follow a store that has moved; what it does not name stays as it was.
                """,
            examples: [
                "vaultctl remote add /mnt/share/vault", "vaultctl remote add s3://acme/vault --keep-credentials",
                "vaultctl remote add https://relay.example --token-file token",
            ],
            exits: [
                .busy: "the store could not be reached", .conflict: "the account has a remote elsewhere",
                .denied: "the store refused the credentials or the token",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let (options, chosen) = try (
            StoreOptions(arguments), arguments.choice(format, of: [1, 2], name: \.description)
        )
        let shared = try context.shared(context.openAccount(authenticating: true))
        let old = try shared.address()
        var settings = try options.settings(in: context, continuing: old, makingDirectory: old == nil)
        settings.format = chosen
        try shared.setRemote(settings)

        context.console.note("the remote is \(settings.address)")
        if arguments.has(StoreOptions.keep), try S3Credentials.fromEnvironment()?.areTemporary == true {
            context.console.alert(
                "the kept credentials have a session token, so sync will fail once it expires, whatever AWS_* then "
                    + "holds; keep a lasting key, or use --forget-credentials")
        }
        if old == nil {
            context.console.note("run `vaultctl sync` on the first device, or `vaultctl device join` on another")
        }
        let summary = try shared.summary()
        try context.console.result(summary.json)
    }
}

struct RemoteShow: Command {
    let name = "remote show"

    var usage: Usage {
        Usage(
            summary: "Show an account's remote, and what waits to be sent", details: "This needs no network.",
            examples: ["vaultctl remote show"], exits: [.notFound: "no such account, or it has no remote"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let summary = try SharedAccount(context.openAccount()).summary()
        try context.console.result(summary.json) { columns(summary.rows) }
    }
}

struct RemoteRemove: Command {
    let name = "remote remove"

    var usage: Usage {
        Usage(
            summary: "Stop syncing an account on this device",
            details: """
                Its items stay, and nothing in the store changes. This device forgets its sync keys, so it takes a new
                invitation to come back. This takes a credential.
                """,
            examples: ["vaultctl remote remove"], exits: [.notFound: "no such account, or it has no remote"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let shared = try SharedAccount(context.openAccount(authenticating: true))
        let summary = try shared.summary()
        let unsent = try shared.removeRemote()
        context.console.note("removed the remote; the items stay on this device")
        if unsent > 0 { context.console.warn("\(unsent.counting("change")) had not been sent") }
        if summary.epoch > 1 {
            context.console.note("on another device, run `vaultctl device revoke \(summary.device.short)`")
        }
        try context.console.result(["url": JSON(summary.address.description), "unsent": JSON(unsent)])
    }
}

extension Option {
    static let merge = Option("merge", "share the items that this account holds already")
    static let deviceName = Option("name", value: "NAME", "what to call this device (default: the host's name)")
}

extension Arguments {
    var deviceName: String { self[.deviceName]?.nfc ?? (Process.hostName.isEmpty ? "unnamed" : Process.hostName) }
}
