import VaultBasics
import VaultCore
import VaultKeystore
import VaultModel
import VaultSystem

struct SlotAdd: Command {
    let name = "slot add"

    private let writeKey = Option("write-key", value: "PATH", "make a new key and write it to PATH")
    private let withPIN = Option("fido2-pin", "the new security key must also be given its PIN")

    var usage: Usage {
        Usage(
            summary: "Add a passcode, key or security key",
            operands: ["LABEL"],
            options: [.newPasscodeFile, writeKey, withPIN, .kdfMemory, .kdfPasses],
            exclusive: [[.newPasscodeFile, writeKey, withPIN], [withPIN, .kdfMemory], [withPIN, .kdfPasses]],
            details: """
                Every slot opens every account, and a passcode or key also the later backups. Without an option the new
                passcode is typed twice. A key opens the vault at once, which suits scripts, while a passcode is
                tried against each passcode slot in turn. A vault has up to 32 slots.

                With `--fido2` the new slot is for the FIDO2 security key that is plugged in, which opens no backup.
                Beside `--write-key` or `--new-passcode-file`, that option gives the credential instead, as it does
                elsewhere. The first such slot takes the vault to format 3, which older versions do not open.
                """,
            examples: [
                "vaultctl slot add ci --write-key ci.key", "vaultctl slot add colleague",
                "vaultctl slot add yubikey --fido2 --fido2-pin",
            ],
            exits: [.conflict: "the label, the credential or the key file is in use"], addsSecurityKey: addsSecurityKey)
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let label = try Label(arguments.operands[0], as: "slot label")
        let cost = try context.cost()
        if addsSecurityKey(arguments) {
            return try addSecurityKey(label, usesPIN: arguments.has(withPIN), in: context.withoutFIDO2())
        }
        let vault = try context.openVault()
        try vault.keystore().slots.checkRoom(for: label)
        let keyFile = try arguments[writeKey].map { try KeyFile($0, in: context) }
        try vault.authenticate()
        let credential = try keyFile?.key ?? context.credentials.new()
        let start = Clock.now()
        do {
            try keyFile?.write()
            try SlotManager(vault).add(label, credential: credential, cost: cost)
        } catch {
            keyFile?.retract(unlessInUseAs: label, since: start)
            throw error
        }
        context.console.note("added slot \(label)\(keyFile.map { ", and wrote its key to \($0.path)" } ?? "")")
        if !credential.isKey, (try? vault.keystore().slots.contains(where: \.method.isBound)) == true {
            context.console.warn("this passcode is not bound to the TPM, so it can be guessed offline")
        }
        try context.console.result([
            "slot": JSON(label.description), "kind": JSON(credential.isKey ? "key" : "passcode"),
        ])
    }

    private func addsSecurityKey(_ arguments: Arguments) -> Bool {
        arguments.has(withPIN) || arguments.has(.fido2) && !arguments.has(writeKey) && !arguments.has(.newPasscodeFile)
    }

    private func addSecurityKey(_ label: Label, usesPIN: Bool, in context: Context) throws {
        let vault = try context.openVault()
        try vault.keystore().slots.checkRoom(for: label)
        // There may be only one socket for the key that gave the credential and the new one.
        if try vault.authenticate().securityKey != nil, let terminal = context.credentials.terminal() {
            _ = try terminal.ask("Plug in the new security key, and press Enter: ")
        }
        try SlotManager(vault).add(
            context.credentials.securityKeys.enroll(
                label, usesPIN: usesPIN, beside: vault.keystore().slots, created: Clock.now()))
        context.console.note("added slot \(label); `--fido2` now opens the vault with a touch")
        try context.console.warnIfOnlySecurityKeys(in: vault)
        try context.console.result([
            "slot": JSON(label.description), "kind": JSON("security-key"), "pin": JSON(usesPIN),
            "warnings": JSON(context.console.warnings),
        ])
    }
}

struct SlotList: Command {
    let name = "slot list"

    var usage: Usage {
        Usage(
            summary: "List the ways into the vault", details: "This needs no credential.",
            examples: ["vaultctl slot list"],
            unlocks: false)
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let slots = try context.openVault().keystore().slots
        try context.console.result(["slots": .array(slots.map(\.json))]) { columns(slots.map(\.cells)) }
    }
}

struct SlotRemove: Command {
    let name = "slot remove"

    var usage: Usage {
        Usage(
            summary: "Revoke a passcode, key or security key",
            operands: ["LABEL"],
            details: """
                In the same step it replaces the master, class, account and sync keys, since the slot's holder may have
                kept those. Earlier backups and copies still open with the old credential. The last slot cannot be
                removed.
                """,
            examples: ["vaultctl slot remove ci"],
            exits: [
                .notFound: "no such slot",
                .damaged: "damaged; the slot is gone if an account is named as keeping its keys",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let label = try Label(arguments.operands[0], as: "slot label")
        let vault = try context.openVault()
        let isSecurityKey = try vault.keystore().slots.contains { $0.label == label && $0.securityKey != nil }
        let unchanged = try SlotManager(vault).remove(label)
        context.console.note("removed slot \(label), and replaced the keys below it")
        if !isSecurityKey { context.console.note("earlier backups still open with its credential") }
        try context.console.warnIfOnlySecurityKeys(in: vault)
        try context.console.endRevocation(
            of: label, unchanged: unchanged, keptSyncKeys: context.replaceSyncKeys(in: vault))
    }
}

extension Console {
    func warnIfOnlySecurityKeys(in vault: OpenVault) throws {
        guard try vault.keystore().slots.allSatisfy({ $0.securityKey != nil }) else { return }
        alert(
            "security keys are now the only way in, and no backup can be sealed to one; "
                + "run `vaultctl slot add recovery --write-key PATH --fido2`, and keep that file elsewhere")
    }

    /// Prints the result of revoking a slot's credential, and throws if damage left an account with its old keys.
    func endRevocation(of slot: Label, unchanged: [Damage], keptSyncKeys: [Label]) throws {
        try result([
            "slot": JSON(slot.description), "kept_old_keys": .array(unchanged.map(\.json)),
            "kept_sync_keys": JSON(keptSyncKeys.map(\.description)),
        ]) {
            unchanged.map(\.line)
        }
        guard !unchanged.isEmpty else { return }
        let names = unchanged.compactMap(\.account?.quoted).joined(separator: ", ")
        throw VaultError(
            .damaged, "the credential is revoked, but damage kept account \(names) from getting new keys",
            remedy:
                "run `vaultctl repair`, which replaces them; whoever kept those keys can read the files that it has now"
        )
    }
}
