import VaultBasics
import VaultCrypto

/// The role of the key that an entry starts.
package enum EpochRole {}
package typealias EpochKey = Box<Key<EpochRole>>

/// The role of the secret that goes into every epoch's key, and that never travels under a public key.
package enum AccountSecretRole {}
package typealias AccountSecret = Box<Key<AccountSecretRole>>

/// Opens the epochs of a chain with one holder's private keys, and starts new ones.
package final class EpochKeys {
    private enum Seed {}

    private let privateKeys: [Box<Key<X25519>>]
    package let secret: AccountSecret
    private var known: [Head: EpochKey] = [:]
    /// The epochs whose boxes have been tried.
    private var tried: Set<Head> = []
    /// For each open epoch, the older ones whose true keys its entry holds.
    private var older: [Head: [Head]] = [:]

    /// An account that began in format 1 has no `secret`.
    package init(for privateKeys: [Box<Key<X25519>>], secret: AccountSecret?) throws {
        self.privateKeys = privateKeys
        self.secret = try secret ?? Box(unsafe Key { _ in })
    }

    /// The key of an epoch, from its own box or by way of later epochs, or nil if this holder has no way to it.
    package func key(of link: Link, in chain: Chain) throws -> EpochKey? {
        if let key = try unbox(link) { return key }
        try openAll(in: chain)
        return known[link.head]
    }

    /// The name that a new device gave itself, or a store's new address, if it can be read.
    package func label(of link: Link, in chain: Chain) -> Bytes? {
        try? key(of: link, in: chain).flatMap {
            try Self.labelKey($0).open(link.entry.sealedLabel, context: link.entry.context)
        }
    }

    /// The epoch that only today's members can open, and that leads them to all that this holder has. Nil calls for a merge.
    package func current(in chain: Chain) throws -> Link? {
        guard chain.format > 1 else { return chain[chain.head] }
        try openAll(in: chain)
        let (audience, recovery) = (chain.audience, chain.recovery?.head ?? .none)
        let changes = LinkSet(chain.links.filter { $0.change != .merge && chain.counts($0) })
        let fitting = chain.links.filter { link in
            let maker = link.change.device?.id ?? link.change.settlement?.admin ?? link.entry.author
            return link.entry.audience == audience && link.entry.recovery == recovery && known[link.head] != nil
                && chain.counts(link) && changes.isSubset(of: link.reach)
                && chain.member(maker).map { $0.isIn && $0.role >= .writer } == true
        }
        guard let newest = fitting.max(by: { $0.head < $1.head }) else { return nil }
        var reached: Set<Head> = []
        reach(from: newest.head, into: &reached)
        // An epoch beside it needs no link if it was made for the same readers.
        let isCutOff = chain.links.contains { link in
            known[link.head] != nil && !reached.contains(link.head)
                && (newest.reaches(link) || link.entry.audience != audience
                    || chain.recovery.map(link.reaches) == false)
        }
        return isCutOff ? nil : newest
    }

    /// Completes and signs `draft` as an entry of `chain`. Each try gets a new epoch key: a store may keep a
    /// refused entry, and show it to a device that the next try revokes.
    package func seal(_ draft: Entry, label: Bytes = [], by signer: Signer, in chain: Chain) throws -> Bytes {
        var entry = draft
        let (after, context) = (try chain.previewing(draft), draft.context)
        let seed = try Key<Seed>.random()
        let key = try epochKey(from: seed, of: entry)
        entry.check = try Self.check(key)
        // A new paper key's entry cannot name its own hash, so a merge follows it.
        if entry.format > 1 {
            (entry.audience, entry.recovery) = (
                after.audience, after.recovery.flatMap { chain[$0.head]?.head } ?? .none
            )
        }
        // A device with an invalid public key gets an empty box. Failing here would make it impossible to revoke.
        entry.boxes = try (after.recipients + [after.recovery?.change.recoveryKey?.boxKey].compactMap(\.self)).map {
            do { return try $0.seal(seed, context: context) } catch let error as VaultError where error.kind == .damaged
            {
                return []
            }
        }
        // For the same reason, an earlier key that does not open is left out.
        try openAll(in: chain)
        var reached: Set<Head> = []
        for link in chain.links.suffix(entry.format == 1 ? 1 : .max).reversed()
        where !reached.contains(link.head) && entry.olderKeys.count < Entry.listLimit {
            guard let earlier = known[link.head] else { continue }
            entry.olderKeys.append((link.head, try Self.olderKey(key).wrap(earlier.value, context: context)))
            reach(from: link.head, into: &reached)
        }
        if !label.isEmpty { entry.sealedLabel = try Self.labelKey(key).seal(label, context: context) }
        return Signed(.membership, entry.encoded, by: signer).bytes
    }

    /// Opens each epoch that has a box for this holder, and the older ones that those lead to.
    private func openAll(in chain: Chain) throws {
        for start in chain.links.reversed() {
            var waiting = [start]
            while let link = waiting.popLast() {
                guard older[link.head] == nil, let key = try unbox(link) else { continue }
                older[link.head] = []
                for (head, sealed) in link.entry.olderKeys {
                    guard let earlier = chain[head],
                        let opened: Key<EpochRole> = try Self.olderKey(key).unwrap(sealed, context: link.entry.context)
                    else { continue }
                    let found = EpochKey(opened)
                    guard try Self.check(found) == earlier.entry.check else { continue }
                    known[head] = found
                    older[link.head]?.append(head)
                    waiting.append(earlier)
                }
            }
        }
    }

    private func reach(from start: Head, into reached: inout Set<Head>) {
        var waiting = [start]
        while let head = waiting.popLast() { if reached.insert(head).inserted { waiting += older[head] ?? [] } }
    }

    private func unbox(_ link: Link) throws -> EpochKey? {
        guard known[link.head] == nil, tried.insert(link.head).inserted else { return known[link.head] }
        let context = link.entry.context
        for privateKey in privateKeys {
            for box in link.entry.boxes {
                guard let seed: Key<Seed> = try privateKey.value.unseal(box, context: context) else { continue }
                let key = try epochKey(from: seed, of: link.entry)
                guard try Self.check(key) == link.entry.check else { break }
                known[link.head] = key
                return key
            }
        }
        return nil
    }

    private func epochKey(from seed: borrowing Key<Seed>, of entry: Entry) throws -> EpochKey {
        if entry.format == 1 { return EpochKey(try Key(copying: seed)) }
        return EpochKey(try seed.derive(.syncEpoch, with: secret.value))
    }

    private static func check(_ key: EpochKey) throws -> Bytes {
        let checking: Key<Authenticating> = try key.value.derive(.syncCheck)
        return checking.hash([], size: 16)
    }

    private static func olderKey(_ key: EpochKey) throws -> Key<Sealing> { try key.value.derive(.syncOlder) }
    private static func labelKey(_ key: EpochKey) throws -> Key<Sealing> { try key.value.derive(.syncLabel) }
}
