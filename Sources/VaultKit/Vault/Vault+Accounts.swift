import Basics

extension Vault {
    /// Adds an empty account.
    package func addAccount(_ name: Label, protection: Protection = .complete, keep: Int? = nil) throws {
        let refuseExisting = { (keystore: Keystore) in
            guard !keystore.accounts.contains(where: { $0.name == name }) else {
                throw VaultError(.conflict, "account \(name.quoted) exists already", remedy: "choose another name")
            }
        }
        try refuseExisting(keystore())
        _ = try keyring.classKey(for: protection, of: keystore())
        try administer { keystore in
            try refuseExisting(keystore)
            let accounts = try directory.openDirectory(Layout.accounts)
            let account = try NewAccount(name, protection: protection, in: accounts, of: id, environment: environment) {
                tables, _ in
                if let keep { try tables.setKeep(keep) }
            }
            try roll().replace { try store(account.record, keys: account.keys, in: &$0) }
        }
    }

    /// Makes `name` the account that commands use unless told otherwise.
    package func useAccount(_ name: Label) throws {
        let switchDefault = { [self] (keystore: inout Keystore) in
            _ = try keystore.account(named: name)
            for var record in keystore.accounts where record.isDefault != (record.name == name) {
                let keys = try keys(of: record, in: keystore)
                record.isDefault.toggle()
                try store(record, keys: keys, in: &keystore)
            }
        }
        // A rehearsal gets the keys, which may take a prompt, before any lock is held.
        var rehearsal = try keystore()
        try switchDefault(&rehearsal)
        try administer { _ in try roll().replace(switchDefault) }
    }

    /// Seals `record` under its class key and puts it in `keystore`.
    func store(_ record: AccountRecord, keys: AccountKeys, in keystore: inout Keystore) throws {
        var record = record
        record.seal(keys, under: try keyring.classKey(for: record.protection, of: keystore), in: id)
        try keystore.store(record)
    }

    /// Whether a rotation has begun on `record`'s account and not ended, because it was cut or is still running.
    package func hasUnfinishedRotation(_ record: AccountRecord) -> Bool {
        let names = try? directory.openDirectory(Layout.accounts).openDirectory(record.id.description).entries()
        return record.pendingGeneration != nil || (names ?? []).contains(where: record.isOtherGeneration)
    }
}
