import Basics
import VaultKit

private func setting(_ key: String) throws -> Setting {
    guard let setting = Setting(rawValue: key) else {
        let keys = Setting.allCases.map(\.rawValue)
        let guess = Spelling.nearest(to: key, among: keys)
        throw VaultError(
            .usage, "there is no setting \(key.quoted)",
            remedy: guess.map { "did you mean \($0)?" } ?? "use one of: \(keys.joined(separator: ", "))")
    }
    return setting
}

struct ConfigGet: Command {
    let name = "config get"

    var usage: Usage {
        Usage(
            summary: "Print one setting", operands: ["KEY"], examples: ["vaultctl config get idle-timeout"],
            unlocks: false)
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let key = try setting(arguments.operands[0])
        let value = try context.openVault().keystore()[key]
        try context.console.result(["key": JSON(key.rawValue), "value": JSON(value)]) { [value] }
    }
}

struct ConfigSet: Command {
    let name = "config set"

    var usage: Usage {
        Usage(
            summary: "Change one setting",
            operands: ["KEY", "VALUE"],
            details: """
                `idle-timeout` is how long the vault stays unlocked without use: a duration such as `15m`, which is the
                default, or `off`.

                `wipe-after-failures` wipes the whole vault after that many different wrong passcodes in a row: 3 to
                100, or `off`, which is the default. Anyone who can run vaultctl as you can then destroy the vault by
                guessing, while someone who copies its files first can guess without limit.
                """,
            examples: ["vaultctl config set idle-timeout 1h", "vaultctl config set wipe-after-failures 10"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let key = try setting(arguments.operands[0])
        let value = try key.normalize(arguments.operands[1])
        try context.openVault().set(key, to: value)
        context.console.note("\(key.rawValue) is now \(value)")
        if key == .wipeAfterFailures, value != "off" {
            context.console.warn("\(value) wrong passcodes in a row will destroy the vault; keep a backup")
        }
        try context.console.result(["key": JSON(key.rawValue), "value": JSON(value)])
    }
}

struct ConfigList: Command {
    let name = "config list"

    var usage: Usage { Usage(summary: "Print every setting", examples: ["vaultctl config list"], unlocks: false) }

    func run(_ arguments: Arguments, in context: Context) throws {
        let keystore = try context.openVault().keystore()
        try context.console.result(.object(Setting.allCases.map { JSON.Member($0.rawValue, JSON(keystore[$0])) })) {
            columns(Setting.allCases.map { [$0.rawValue, keystore[$0]] })
        }
    }
}
