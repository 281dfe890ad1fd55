import Basics

/// The second half of a rotation of every key: encrypting large values anew, while readers and writers go on.
struct ValueRotation {
    let vault: Vault

    /// Finishes each account that has values pending. A damaged value stays pending, and is reported at the end.
    ///
    /// The caller administers the vault.
    func finish() throws {
        var finished: [ID<Account>] = []
        var damage: [VaultError] = []
        for record in try vault.keystore().accounts {
            guard let generation = record.pendingGeneration, let account = try vault.open(record.id) else { continue }
            do {
                let found = try rekeyValues(of: account, before: generation)
                if found.isEmpty { finished.append(record.id) }
                damage += found
            } catch let error as VaultError where error.kind == .notFound {
                continue
            }
        }
        if !finished.isEmpty {
            try vault.roll().replace { keystore in
                for var record in keystore.accounts where finished.contains(record.id) {
                    let keys = try vault.keys(of: record, in: keystore)
                    record.pendingGeneration = nil
                    try vault.store(record, keys: keys, in: &keystore)
                }
            }
        }
        if let first = damage.first {
            let others = damage.count > 1 ? ", like \((damage.count - 1).counting("other"))" : ""
            throw VaultError(
                .damaged, "\(first.problem)\(others), so the rotation is unfinished",
                remedy: "`vaultctl verify` lists the damage; remove those items, then rotate again")
        }
    }

    private func rekeyValues(of account: Account, before generation: Int) throws -> [VaultError] {
        let pending = try account.read { try $0.largeValues(before: generation) }
        vault.environment.progress?.begin("rotating \(account.record.name)", total: pending.reduce(0) { $0 &+ $1.size })
        var damage: [VaultError] = []
        for (blob, _) in pending {
            do { try rekey(blob, in: account) } catch let error as VaultError where error.kind == .damaged {
                guard account.explain(error) as? VaultError == error else { throw account.explain(error) }
                damage.append(error)
            }
        }
        try? vault.sweepBlobs(of: account)
        return damage
    }

    /// The row is found by its blob each time, since the item may be moved or removed meanwhile.
    private func rekey(_ blob: ID<Blob>, in account: Account) throws {
        let old = try account.read { tables in
            try tables.version(withBlob: blob).flatMap { version in
                // What is for another device only keeps its own key.
                try tables.cipher.openIfHere(version).map {
                    (name: version.name, content: try account.content(of: $0.value, name: version.name))
                }
            }
        }
        guard let old else { return }
        let change = Change(account, needing: nil)
        let value = try change.stage(vault.environment.observed(old.content))
        // The old key goes with the commit, so the new file must have proved that it opens.
        try account.content(of: value, name: old.name).copy(to: DiscardingSink())
        try change.commit { editor in
            let tables = editor.tables
            guard var version = try tables.version(withBlob: blob) else { return }
            let fields = try tables.cipher.open(version).fields
            try tables.delete(version)
            try tables.cipher.seal(value, fields: fields, into: &version)
            try tables.insert(version)
        }
    }
}
