import VaultBasics
import VaultItems
import VaultModel

/// The second half of a rotation of every key: encrypting large values anew, while readers and writers go on.
struct ValueRotation {
    /// One transaction takes this many values, or stops at the one that reaches this size. That bounds the spare disk.
    private static let (batchCount, batchSize) = (256, 16 << 20)

    let vault: OpenVault

    /// Finishes each account that has values pending. A damaged value stays pending, and is reported at the end.
    ///
    /// The caller holds the administration lock.
    func finish() throws {
        var finished: [AccountID] = []
        var damage: [VaultError] = []
        for record in try vault.keystore().accounts {
            guard let generation = record.pendingGeneration, !record.awaitsNewKeys,
                let account = try vault.account(withID: record.id)
            else {
                continue
            }
            do {
                let found = try rekeyValues(of: account, before: generation)
                if found.isEmpty { finished.append(record.id) }
                damage += found
            } catch let error as VaultError where error.kind == .notFound {
                continue
            }
        }
        if !finished.isEmpty { try Administration(vault).editor.finishRotation(of: finished) }
        if let first = damage.first {
            let others = damage.count > 1 ? ", like \((damage.count - 1).counting("other"))" : ""
            throw VaultError(
                .damaged, "\(first.problem)\(others), so the rotation is unfinished",
                remedy: .advice(.repairThenRotate))
        }
    }

    private func rekeyValues(of account: OpenAccount, before generation: Int) throws -> [VaultError] {
        let pending = try account.read(for: .raw) { try $0.largeValues(before: generation) }
        vault.environment.progress?.begin("rotating \(account.record.name)", total: pending.reduce(0) { $0 &+ $1.size })
        var damage: [VaultError] = []
        var rest = pending[...]
        while !rest.isEmpty {
            var (batch, size) = ([BlobID](), 0)
            while batch.count < Self.batchCount, size < Self.batchSize, let next = rest.popFirst() {
                batch.append(next.0)
                size += next.size
            }
            damage += try rekey(batch, in: account)
        }
        try? Leftovers(vault).sweepBlobs(of: account)
        return damage
    }

    /// Replaces blobs in one transaction, and returns the damage that kept any as it was.
    private func rekey(_ blobs: [BlobID], in account: OpenAccount) throws -> [VaultError] {
        let write = account.beginWrite(for: .unrestricted())
        var (staged, damage) = ([(old: BlobID, new: Value)](), [VaultError]())
        func notingDamage(_ step: () throws -> Void) throws {
            do { try step() } catch let error as VaultError where error.kind == .damaged {
                guard account.files.explain(error) as? VaultError == error else { throw account.files.explain(error) }
                damage.append(error)
            }
        }
        for blob in blobs {
            try notingDamage {
                guard let old = try account.read(for: .raw, { try Rekeying.open(blob, in: $0) }) else { return }
                let value = try write.stage(vault.environment.progress.observing(old.content))
                try Rekeying.prove(value, of: old.name, in: account.files.context)
                staged.append((blob, value))
            }
        }
        guard !staged.isEmpty else { return damage }
        try notingDamage {
            try write.commit { for (old, new) in staged { try Rekeying.replace(old, with: new, in: $0) } }
        }
        return damage
    }
}
