import Membership
import Sync
import SyncFormats
import VaultBasics
import VaultCore
import VaultCrypto
import VaultSystem

struct DeviceInvite: Command {
    let name = "device invite"

    private let role = Option(
        "role", value: "ROLE", choices: Role.allCases.reversed().map(\.description),
        "admin (the default), writer or reader")
    private let expires = Option("expires", value: "DURATION", "how long it lasts, up to 30d (default 1d)")
    private let output = Option("output", letter: "o", value: "PATH", "write the code to a new file")

    var usage: Usage {
        Usage(
            summary: "Let one more device into an account",
            options: [role, expires, output, .force],
            details: """
                This syncs, puts a checkpoint in the store, and prints a code for `vaultctl device join`. Whoever
                uses the code first gets the whole account, so carry it as you would a passcode. `vaultctl device
                revoke` withdraws it. This takes an admin and a credential, and policy must allow `export`.
                """,
            examples: ["vaultctl device invite --role writer", "vaultctl device invite --expires 15m -o invite.txt"],
            exits: [
                .notFound: "no such account, or it has no remote", .conflict: "the file exists, or sync has stopped",
                .denied: "not an admin, or denied by policy or the store", .unsupported: "roles need format 2",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let lifetime = try arguments.period(expires) ?? Period(seconds: 86400)
        guard lifetime.seconds <= SharedAccount.invitationLimit.seconds else {
            throw Arguments.invalid(lifetime.description, for: expires, remedy: "give up to 30d")
        }
        let chosen = try arguments.choice(role, of: Role.allCases, name: \.description) ?? .admin
        let shared = try context.shared(context.openAccount(authenticating: true))
        let inputs = [try shared.address()?.trust.authorityFile].compactMap(\.self)
        let file = try arguments[output].flatMap {
            $0 == "-" ? nil : try context.output($0, replacing: arguments.has(.force), inputs: inputs)
        }
        let (code, expiry) = try shared.invite(as: chosen, for: lifetime)
        let text = try code.text()
        if let path = code.address.trust.authorityFile, code.authorities == nil {
            context.console.warn(
                "the code cannot carry \(path.quoted), as it takes up to \(Authorities.sizeLimit.asSize) of plain "
                    + "certificates; the other device needs that file, or --ca-file")
        }
        if text.count > DeviceJoin.promptLimit {
            context.console.warn("the code is too long to paste at a prompt; the other device needs --invite-file")
        }
        var json: JSON = ["id": JSON(code.id.description), "expires": JSON(expiry), "role": JSON(chosen.description)]
        if file == nil, context.console.isJSON {
            json = json.adding(["code": JSON(text.withUnsafeBytes { String(decoding: $0, as: UTF8.self) })])
        } else {
            context.console.clearProgress()
            let channel = file?.channel ?? .standardOutput
            try text.withUnsafeBytes { try channel.write($0) }
            try channel.write("\n")
            try file?.commit()
        }
        context.console.note("invitation \(code.id.short) works once, until \(expiry), for \(chosen.withArticle)")
        context.console.note("on the other device, run `vaultctl device join`")
        try context.console.result(json)
    }
}

struct DeviceJoin: Command {
    /// The longest line that a terminal passes on.
    static let promptLimit = 4095

    let name = "device join"

    private let inviteFile = Option("invite-file", value: "PATH", "read the code from a file, not the terminal")

    var usage: Usage {
        Usage(
            summary: "Bring this device into a shared account",
            options: [inviteFile, .merge, .deviceName] + TrustOptions.all,
            exclusive: TrustOptions.exclusive,
            surplus: VaultError(
                .usage, "an invitation is never an argument, where other users could see it",
                remedy: "paste it at the prompt, or use --invite-file PATH"),
            details: """
                The shared items go into the current account, which keeps its own name, class and credentials. The
                code says where the store is; if this device reaches it by another path, run `vaultctl remote add`
                first. No other device need be online. An interrupted join goes on when it is run again. This takes
                a credential.
                """,
            examples: ["vaultctl device join", "vaultctl -a team device join --invite-file invite.txt"],
            exits: [
                .busy: "the store cannot be reached, or has not caught up",
                .conflict: "the account holds items or is shared already, or items are in conflict",
                .denied: "the invitation is used or has expired, or denied by policy",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let trust = try TrustOptions(arguments)
        let account = try context.openAccount(authenticating: true)
        let code = try code(arguments, in: context)
        let report = try context.shared(account).join(
            with: code, as: arguments.deviceName, merging: arguments.has(.merge)
        ) {
            if !trust.decidesAuthorities, let path = $0.authorityFile, path == code.address.trust.authorityFile {
                $0.authorityFile = try code.authorities.map { try localFile(for: $0, preferring: path) } ?? path
            }
            trust.apply(to: &$0)
        }
        context.console.note("joined as \(arguments.deviceName.quoted)")
        var outcome = SyncOutcome(console: context.console, namesAccounts: false)
        outcome.add(report, of: account.record.name)
        try outcome.finish()
    }

    /// The inviter's path is kept if it holds the same certificates here, since its owner may renew them there.
    private func localFile(for authorities: Authorities, preferring path: String) throws -> String {
        guard Authorities(file: path) != authorities else { return path }
        guard let secretFile = Environment().deviceSecret.path else {
            throw VaultError(
                .usage, "there is no home directory to keep the store's certificate in",
                remedy: "set XDG_STATE_HOME, or use --ca-file")
        }
        return try authorities.save(in: Path.split(secretFile).parent)
    }

    private func code(_ arguments: Arguments, in context: Context) throws -> InvitationCode {
        if let path = arguments[inviteFile] {
            let text = try Secret(upTo: InvitationCode.sizeLimit + 1, read: Channel.reading(path).read(into:))
            do { return try InvitationCode(in: text) } catch let error as VaultError { throw error.about(path.quoted) }
        }
        guard let text = try context.credentials.terminal()?.secret("Invitation: ", limit: Self.promptLimit)
        else { throw VaultError(.usage, "no invitation was given", remedy: "use --invite-file PATH") }
        return try InvitationCode(in: text)
    }
}

struct DeviceList: Command {
    let name = "device list"

    var usage: Usage {
        Usage(
            summary: "List an account's devices, their roles, and who invited each",
            details: """
                It asks the store, and where that fails shows what the last sync knew. A device that has nothing to
                send is seen at most every six hours, a reader never, and times are by its own clock. Its state is `active`,
                `revoked`, `wipe-ordered` or `wiped`; that of an unused invitation is `invited` or `expired`.
                """,
            examples: ["vaultctl device list"],
            exits: [.notFound: "no such account, or it has no remote", .denied: "this device was told to wipe"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let (devices, failure) = try context.shared(context.openAccount()).devices()
        if let failure { context.console.warn("this may be out of date, as \(failure.problem)") }
        try context.console.result([
            "devices": .array(devices.map(\.json)), "warnings": JSON(context.console.warnings),
        ]) { columns(devices.map { $0.cells(among: devices) }) }
    }
}
