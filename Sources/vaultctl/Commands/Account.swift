import Basics
import VaultKit

private let keep = Option("keep", value: "N", "how many versions of each item to keep, 1 to 10000 (at first 10)")

struct AccountAdd: Command {
    let name = "account add"

    var usage: Usage {
        Usage(
            summary: "Add an account",
            operands: ["NAME"],
            options: [keep],
            details: """
                Each account has its own keys and database, and can be backed up or wiped alone. Every slot opens
                every account. Account names are not secret. A vault holds up to 256.
                """,
            examples: ["vaultctl account add work --keep 20", "vaultctl -a work put vpn"],
            exits: [.conflict: "the account exists"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let account = try Label(arguments.operands[0], as: "account name")
        let count = try arguments.integer(keep, in: Account.keepRange)
        try context.openVault().addAccount(account, keep: count)
        context.console.note("added account \(account)")
        try context.console.result(["name": JSON(account.description), "keep": JSON(count ?? Account.defaultKeep)])
    }
}

struct AccountSet: Command {
    let name = "account set"

    var usage: Usage {
        Usage(
            summary: "Change an account's settings",
            operands: ["NAME"],
            options: [keep],
            details: "After `--keep` is lowered, each item loses its older versions when it is next stored.",
            examples: ["vaultctl account set default --keep 3"],
            exits: [.notFound: "no such account"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let account = try Label(arguments.operands[0], as: "account name")
        guard let count = try arguments.integer(keep, in: Account.keepRange) else {
            throw VaultError(.usage, "there is nothing to set", remedy: "add --keep N")
        }
        try context.openVault().account(account).setKeep(count)
        context.console.note("account \(account) keeps \(count.counting("version")) of each item")
        try context.console.result(["name": JSON(account.description), "keep": JSON(count)])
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
        try context.openVault().useAccount(account)
        context.console.note("now using account \(account)")
        try context.console.result(["name": JSON(account.description)])
    }
}
