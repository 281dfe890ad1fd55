import Membership
import SyncFormats
import VaultBasics
import VaultCrypto

/// Gives this device new sync keys, so that an old copy of its vault reads and signs nothing from then on.
struct Rekeyer {
    let local: LocalDevice

    /// Needs no network: the next sync puts the entry before it does anything else. Returns false if it cannot be done.
    func replaceKeys() throws -> Bool {
        guard local.chain.format > 1, let member = local.member, member.isIn, local.chain.deadlock.isEmpty,
            try local.replica.state(EntryWriter.pendingKey) == nil
        else { return false }
        let keys = try SyncKeys(Box(.random()), salt: Random.bytes(32))
        let writer = EntryWriter(local: local)
        let (_, bytes) = try writer.seal(.rekey(local.publicKeys(keys), local.cut(of: member)))
        try local.editKeyring { $0.generations.append(keys) }
        try local.replica.update { update in
            try local.storeKeyring(in: update)
            try writer.store(bytes, in: update)
        }
        return true
    }
}
