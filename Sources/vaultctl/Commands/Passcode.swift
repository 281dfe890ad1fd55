import VaultBasics
import VaultCore
import VaultModel

struct Passcode: Command {
    let name = "passcode"

    private let slot = Option("slot", value: "LABEL", "the passcode slot to change")
    private let noTPM = Option("no-tpm", "make the passcode work without the TPM again")

    var usage: Usage {
        Usage(
            summary: "Change a passcode",
            options: [.newPasscodeFile, slot, .kdfMemory, .kdfPasses, .tpm, noTPM],
            exclusive: [[.tpm, noTPM]],
            details: """
                This changes the passcode that opened the vault or, if a key opened it, the only passcode there is.
                So the recovery key can set a forgotten passcode. The slot keeps its Argon2id settings unless others
                are given.

                In the same step it replaces the master, class, account and sync keys, since whoever knew the old passcode
                may have kept those. Earlier backups and copies still open with the old passcode.

                With `--tpm` the passcode works only on this machine, whose TPM limits guessing, and opens no later
                backup. That needs a recovery key. A slot that is bound stays so, to this machine, until `--no-tpm`.
                """,
            examples: ["vaultctl passcode", "vaultctl passcode --passcode-file recovery.key"],
            exits: [.notFound: "no such slot", .conflict: "another slot has that credential, or is bound to the TPM"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let label = try arguments[slot].map { try Label($0, as: "slot label") }
        _ = try context.cost()
        let vault = try context.openVault()
        let old = try SlotManager(vault).passcodeSlot(label)
        let isBound = arguments.has(.tpm) || old.method.isBound && !arguments.has(noTPM)
        let wayOut = arguments.has(.tpm) ? nil : "add --no-tpm to unbind the slot"
        if isBound { try SlotManager(vault).checkBinding(of: old.label, wayOut: wayOut) }
        let unchanged = try SlotManager(vault).replace(
            old, credential: context.credentials.new(), cost: context.cost(from: old.method.cost ?? .standard),
            isBound: isBound, wayOut: wayOut)
        context.console.note("changed the passcode of slot \(old.label), and the keys below it")
        if isBound { context.console.note("it works only with this machine's TPM, and opens no later backup") }
        context.console.note("earlier backups still open with the old passcode")
        try context.console.endRevocation(
            of: old.label, unchanged: unchanged, keptSyncKeys: context.replaceSyncKeys(in: vault))
    }
}
