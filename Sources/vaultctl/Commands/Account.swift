import VaultBasics
import VaultCore
import VaultItems
import VaultKeystore
import VaultModel

private let keep = Option("keep", value: "N", "how many versions of each item to keep, 1 to 10000 (at first 10)")

private let trash = Option("trash", value: "DURATION|off", "how long to keep what is removed (at first 30d)")
private let protection = Option(
    "protection", value: "CLASS", choices: Protection.allCases.map(\.description),
    "complete (at first), unless-open, after-first-unlock, device or presence")

extension Arguments {
    fileprivate var protectionClass: Protection? {
        get throws { try choice(protection, of: Protection.allCases, name: \.description) }
    }

    /// The period that `--trash` names, or nil for `off`.
    fileprivate func trashPeriod() throws -> Period? {
        guard let text = self[trash] else { return SettingsTable.defaultTrash }
        guard Period(text) != nil || text == "off" else {
            throw Self.invalid(text, for: trash, remedy: "\(Period.advice); or off")
        }
        return Period(text)
    }
}

struct AccountAdd: Command {
    let name = "account add"

    var usage: Usage {
        Usage(
            summary: "Add an account",
            operands: ["NAME"],
            options: [protection, keep, trash],
            details: """
                Each account has its own keys and database, and can be backed up or wiped alone. Every slot opens
                every account. Account names are not secret. A vault holds up to 256.

                Class `complete` opens with a credential, or while the vault is unlocked. `unless-open` does too, and
                also takes `put` on this machine while locked. `after-first-unlock` stays open from an `unlock` until
                `lock --all`, a reboot or your last logout; `loginctl enable-linger` lets it outlast that. `device`
                opens on this machine with no credential, and elsewhere with one. `presence` needs a credential or a
                touch for each command, even while the vault is unlocked. Adding an account of any other class needs a
                credential or an unlocked vault.
                """,
            examples: ["vaultctl account add work --keep 20", "vaultctl account add cron --protection unless-open"],
            exits: [.conflict: "the account exists"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let account = try Label(arguments.operands[0], as: "account name")
        let count = try arguments.integer(keep, in: SettingsTable.keepRange)
        let chosen = try arguments.protectionClass ?? .complete
        let period = try arguments.trashPeriod()
        try AccountManager(context.openVault()).add(account, protection: chosen, keep: count, trash: period)
        context.console.note("added account \(account)")
        try context.console.result([
            "name": JSON(account.description), "protection": JSON(chosen.description),
            "keep": JSON(count ?? SettingsTable.defaultKeep), "trash": JSON(period?.description ?? "off"),
        ])
    }
}

struct AccountSet: Command {
    let name = "account set"

    var usage: Usage {
        Usage(
            summary: "Change an account's settings",
            operands: ["NAME"],
            options: [protection, keep, trash],
            details: """
                A change of class needs a credential, and replaces the account's keys; a stronger class, its sync keys too. Setting `device` or
                `unless-open` again on another machine makes the class work there.

                After `--keep` is lowered, each item loses its older versions when it is next stored. `--trash` applies
                to later removals, and what the trash holds keeps the time that it was given. The first trash takes a
                vault of format 1 to format 2, which older versions of vaultctl do not open.
                """,
            examples: ["vaultctl account set default --keep 3", "vaultctl account set default --trash 7d"],
            exits: [.notFound: "no such account", .denied: "--keep or --trash was denied by policy"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let account = try Label(arguments.operands[0], as: "account name")
        let (chosen, count) = try (arguments.protectionClass, arguments.integer(keep, in: SettingsTable.keepRange))
        let period = try arguments.trashPeriod()
        guard chosen != nil || count != nil || arguments.has(trash) else {
            throw VaultError(
                .usage, "there is nothing to set", remedy: "add --protection CLASS, --keep N or --trash DURATION")
        }
        let vault = try context.openVault()
        if let chosen {
            let before = try vault.keystore().account(named: account).protection
            try AccountManager(vault).setProtection(of: account, to: chosen)
            context.console.note("account \(account) has class \(chosen), and new keys")
            // Whoever could open the account until now may have kept these, and could go on reading from the store.
            if before.isWeaker(than: chosen) { _ = try context.replaceSyncKeys(in: vault, only: account) }
            context.console.warnIfNoTimerOpens(try vault.keystore().account(named: account), in: vault)
        }
        let opened = try vault.account(account)
        if let count {
            try opened.items.setKeep(count)
            context.console.note("account \(account) keeps \(count.counting("version")) of each item")
        }
        if arguments.has(trash) {
            try opened.trash.setPeriod(period)
            context.console.note(
                "account \(account) keeps what is removed \(period.map { "for \($0)" } ?? "no longer")")
        }
        let facts: JSON = [
            "trash": JSON(try opened.trash.period()?.description ?? "off"),
            "protection": JSON(opened.record.protection.description), "keep": JSON(try opened.items.keep()),
            "warnings": JSON(context.console.warnings),
        ]
        try context.console.result((["name": JSON(account.description)] as JSON).adding(facts))
    }
}

struct AccountList: Command {
    let name = "account list"

    var usage: Usage {
        Usage(
            summary: "List the accounts",
            details: "Each line has a name and a protection class. This needs no credential.",
            examples: ["vaultctl account list"], unlocks: false)
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let keystore = try context.openVault().keystore()
        try context.console.result(["accounts": .array(keystore.accounts.map { $0.json(in: keystore) })]) {
            columns(
                keystore.accounts.map {
                    [
                        $0.name.description, $0.protection.description,
                        $0.name == keystore.defaultAccount ? "(in use)" : "",
                    ]
                })
        }
    }
}

struct AccountUse: Command {
    let name = "account use"

    var usage: Usage {
        Usage(
            summary: "Choose the account that commands use",
            operands: ["NAME"],
            details: "The choice is kept in the vault. `--account` and `VAULTCTL_ACCOUNT` override it.",
            examples: ["vaultctl account use work"],
            exits: [.notFound: "no such account"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let account = try Label(arguments.operands[0], as: "account name")
        try AccountManager(context.openVault()).use(account)
        context.console.note("now using account \(account)")
        try context.console.result(["name": JSON(account.description)])
    }
}
