import VaultBasics
import VaultCore
import VaultCrypto
import VaultKeystore
import VaultSystem

/// What `init` and `restore` share in making a vault: its directory, its slots and its recovery key.
struct NewVault {
    private let context: Context
    private let path: String
    private let cost: Argon2Cost
    private let keyFile: KeyFile?
    private let isBound: Bool

    /// Checks all that can be checked before anyone is asked for a passcode.
    init(_ arguments: Arguments, in context: Context) throws {
        self.context = context
        path = try context.vaultPath()
        cost = try context.cost()
        if let status = FileStatus(path: path) {
            guard status.kind == .directory else {
                throw VaultError(
                    .conflict, "\(path.quoted) is a file", remedy: "name a new or empty directory with --vault")
            }
            try FirstKeystore.checkVacant(DiskDirectory(path: path), environment: context.environment)
        }
        keyFile = try arguments[.recoveryKeyFile].map { try KeyFile($0, in: context) }
        isBound = arguments.has(.tpm)
        guard !isBound || !arguments.has(.fido2) else {
            throw VaultError(.usage, "only a passcode can be bound to the TPM", remedy: "leave out --tpm or --fido2")
        }
        if isBound { try context.environment.hardware.check(storageKey: nil) }
    }

    /// Calls `create`, and returns the facts for a JSON result. A failure leaves nothing behind.
    func make(_ create: (any Directory, [NewSlot]) throws -> OpenVault) throws -> JSON {
        let now = Clock.now()
        let credential = try context.credentials.forNewVault()
        // A key is shown only to someone who is at the terminal, so that none lands in a log.
        let isAttended = context.credentials.wasTyped || credential.securityKeys != nil
        let terminal = keyFile == nil && isAttended ? context.credentials.terminal() : nil
        let key = try keyFile?.key ?? terminal.map { _ in try Credential.generateKey() }
        guard key != nil || !isBound else {
            throw VaultError(
                .usage, "a passcode that is bound to the TPM is lost with it, so the vault needs a recovery key",
                remedy: "add --recovery-key-file PATH, and keep that file elsewhere")
        }
        var slots = [
            try credential.securityKeys != nil
                ? context.credentials.securityKeys.enroll(.securityKeySlot, usesPIN: false, beside: [], created: now)
                : NewSlot(
                    .passcodeSlot, credential: credential, cost: cost,
                    boundTo: isBound ? context.environment.hardware : nil, created: now)
        ]
        if let key { slots.append(try NewSlot(.recoverySlot, credential: key, created: now)) }

        let vault = try VaultCreation.inNewDirectory(at: path) { directory in
            do {
                try keyFile?.write()
                return try create(directory, slots)
            } catch {
                keyFile?.retract(unlessInUseAs: .recoverySlot, since: now)
                throw error
            }
        }

        context.console.note("made a vault at \(path)")
        if isBound { context.console.note("its passcode works only with this machine's TPM, and opens no backup") }
        if let keyFile {
            context.console.note("wrote the recovery key to \(keyFile.path); keep it away from this machine")
        } else if let terminal, let key {
            try show(key, on: terminal)
        } else if credential.securityKeys != nil {
            try context.console.warnIfOnlySecurityKeys(in: vault)
        } else {
            context.console.note("it has no recovery key; make one with `vaultctl slot add recovery --write-key PATH`")
        }
        return [
            "path": JSON(Path.resolved(path)), "vault_id": JSON(vault.id.description), "recovery_key": JSON(key != nil),
        ]
    }

    private func show(_ key: Credential, on terminal: Terminal) throws {
        try terminal.channel.write(
            "\nRecovery key, which opens the vault and its backups in place of the passcode:\n\n")
        try terminal.channel.write(secret: key.verbatim.value)
        try terminal.channel.write("\n\nIt is shown only now. Keep it away from this machine.\n")
    }
}
