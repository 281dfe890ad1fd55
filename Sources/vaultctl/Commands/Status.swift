import VaultBasics
import VaultCore
import VaultKeystore
import VaultSystem

struct Status: Command {
    let name = "status"

    var usage: Usage {
        Usage(
            summary: "Show the lock, the accounts, the slots and the age of the keys",
            details: """
                It also counts wrong passcodes, says whether a rotation is unfinished, and shows which secrets are in
                the TPM. It needs no credential, so it shows what the keystore says; `verify` authenticates that.

                A sign-in is `active`, `offline-stale`, `reauth-required` or `disabled`, as of the last contact with
                the server. That shows for each account that opens without a prompt, and so does what a shared
                account has queued or in conflict, and when it last synced.
                """,
            examples: ["vaultctl status", "vaultctl status --json"], unlocks: false)
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let vault = try context.openVault()
        let keystore = try vault.keystore()
        let path = Path.resolved(vault.directory.path)
        let unfinished = keystore.accounts.filter(VaultStatus(vault).hasUnfinishedRotation).map(\.name.description)
        let lock = LockState(try? AgentControl(vault).status(), isUnknown: AgentControl(vault).isOutOfReach)
        let failures = try? VaultStatus(vault).failures()
        let wait = failures?.wait(in: vault.environment) ?? 0
        let signIns = try SignInStatus(of: keystore.accounts, in: vault)
        let sharing = try SharingStatus(of: keystore.accounts, in: vault, usingCredential: !signIns.wasRefused)
        let secret = try VaultStatus(vault).secretLocation()
        let device = Result { try vault.environment.deviceSecretFile?.storage() }
        let json: JSON = [
            "path": JSON(path), "vault_id": JSON(keystore.id.description),
            "format": JSON(try VaultStatus(vault).condition().format),
            "created": JSON(keystore.created), "key_generation": JSON(keystore.generation),
            "rotated": JSON(keystore.rotated),
            "unfinished_rotation": JSON(!unfinished.isEmpty),
            "accounts": .array(
                keystore.accounts.map {
                    $0.json(in: keystore).adding(["waiting": JSON(VaultStatus(vault).waitingEntries(of: $0))]).adding(
                        signIns.json(of: $0)
                    ).adding(sharing.json(of: $0))
                }),
            "wrong_passcodes": JSON(failures?.count), "last_wrong_passcode": JSON(failures?.last),
            "retry_in_seconds": JSON(wait),
            "slots": .array(keystore.slots.map(\.json)),
            "effaceable": JSON(secret.storage.rawValue),
            "tpm_index": JSON(secret.index?.description), "device_secret": JSON((try? device.get())?.rawValue),
        ]
        try context.console.result(json.adding(lock.json)) {
            let age = { (generation: Int, rotated: Timestamp) in
                "generation \(generation), \((Clock.now() - rotated).asPeriod) old"
            }
            let deviceSecret =
                switch device {
                case .success(.file): "in a file"
                case .success(.tpm): "in the TPM"
                case .success(nil): "none yet"
                case .failure: "unreadable"
                }
            var facts = [
                ["vault", path], ["id", keystore.id.description],
                ["state", lock.description], ["master key", age(keystore.generation, keystore.rotated)],
                ["effaceable", secret.index.map { "in the TPM, at index \($0)" } ?? "in a file"],
                ["device secret", deviceSecret],
            ]
            if let failures, let last = failures.last {
                let delay = wait > 0 ? "; the next try is in \(wait.counting("second"))" : ""
                facts.append(["failures", "\(failures.count.counting("wrong passcode")), the last at \(last)\(delay)"])
            } else if failures == nil {
                facts.append(["failures", "unknown, as their count is damaged"])
            }
            if !unfinished.isEmpty {
                facts.append([
                    "rotation", "unfinished in \(unfinished.joined(separator: ", ")); `vaultctl rotate` finishes it",
                ])
            }
            let accounts = keystore.accounts.map {
                [
                    $0.name.description, $0.protection.description, "keys of " + age($0.generation, $0.rotated),
                    $0.name == keystore.defaultAccount ? "(in use)" : "",
                ]
            }
            for record in keystore.accounts {
                let waiting = VaultStatus(vault).waitingEntries(of: record)
                if waiting > 0 { facts.append(["inbox", "\(waiting.counting("value")) waiting in \(record.name)"]) }
            }
            return columns(facts) + ["", "accounts"] + columns(accounts, indent: "  ") + ["", "slots"]
                + columns(keystore.slots.map(\.cells), indent: "  ") + signIns.lines + sharing.lines
        }
    }
}
