import VaultBasics
import VaultCore

struct Init: Command {
    let name = "init"

    var usage: Usage {
        Usage(
            summary: "Make a new vault",
            options: [.recoveryKeyFile, .kdfMemory, .kdfPasses, .tpm],
            details: """
                The vault's credential comes from the usual options, or is typed twice. It goes into the slot
                `passcode`, or with `--fido2` into `security-key`, with no PIN. The directory must be new or empty.

                A recovery key opens the vault and its backups when the passcode is lost. It is shown once if the
                passcode was typed, or written to a file with `--recovery-key-file`. Otherwise none is made, so that
                no key lands in a log.

                With `--tpm` the passcode works only on this machine, and its TPM limits guessing. That needs a
                recovery key, which is then the only way into a backup, or into the vault on another machine.
                """,
            examples: ["vaultctl init", "vaultctl init --passcode-file ci.key --recovery-key-file recovery.key"],
            exits: [
                .conflict: "the directory holds a vault or other files, or the key file exists",
                .wrongCredential: "the key is mistyped", .damaged: "", .noVault: "", .unsupported: "",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let facts = try NewVault(arguments, in: context).make { directory, slots in
            try VaultCreation(slots: slots, environment: context.environment).create(in: directory)
        }
        try context.console.result(facts)
    }
}
