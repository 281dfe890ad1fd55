import Membership
import SyncFormats
import VaultBasics
import VaultCore
import VaultCrypto
import VaultKeystore

/// All that a locked device needs to check for a wipe order. It lies outside the database, sealed by the device secret.
package struct Watch {
    private let remote: Remote
    private var chain: Chain
    /// Signs requests to a relay, which lets it read the chain and put the receipt.
    private let secret: Box<Key<Authenticating>>
    private let receipt: Bytes

    /// Asks the store whether a locked account is to be wiped. If so, it wipes it and throws.
    package static func check(
        _ locked: LockedReplica, connect: @escaping Connector = { try $0.open(s3: $1, relay: $2) }
    ) throws {
        guard locked.hasWatch else { return }
        try locked.lock().hold {
            guard var watch = try locked.watch().map(Watch.init) else { return }
            let (remote, known) = (watch.remote, watch.chain.links.count)
            let folder = try remote.open(as: ID(for: watch.secret), secret: watch.secret, for: locked, with: connect)
            watch.chain = try ChainReader(folder: folder, viewer: remote.device).chain(continuing: watch.chain).chain
            if let order = remote.wipeOrder(in: watch.chain) {
                throw wiped(try locked.wipe(), locked, orderedBy: "device \(order.entry.author.short)") {
                    try folder.put(Receipt.name(of: remote.device), watch.receipt)
                }
            }
            // Once it has seen an admin revoked, no store can bring that admin's orders back to life.
            if watch.chain.links.count > known { try locked.setWatch(watch.encoded) }
        }
    }

    static func secret(of local: LocalDevice) throws -> Box<Key<Authenticating>> {
        try local.keyring.generations[0].secret(.syncWatch)
    }

    /// `chain`, and the entries that this device has seen only while it was locked.
    static func completing(_ chain: Chain, for local: LocalDevice) throws -> Chain {
        guard let seen = try? local.replica.locked.watch().map(Watch.init), seen.remote.device == local.id,
            case let others = seen.chain.links.filter({ chain[$0.head] == nil }), !others.isEmpty
        else { return chain }
        var graph = chain.graph
        for link in others { try graph.add(link.bytes) }
        return Chain(graph, pin: chain.pin)
    }

    /// Brings the file up to date with this device's chain. A failure stops nothing else.
    static func refresh(for local: LocalDevice) {
        guard local.member != nil, local.chain.format > 1, local.watchedTips != local.chain.tips else { return }
        local.watchedTips = local.chain.tips
        do {
            let locked = local.replica.locked
            let old = try locked.watch()
            let watch = try Watch(
                remote: local.remote, chain: completing(local.chain, for: local), secret: secret(of: local),
                receipt: Receipt.make(by: local.current.keys.signer))
            if case let contents = watch.encoded, contents != old { try locked.setWatch(contents) }
        } catch {
            let cause = (error as? VaultError)?.problem ?? "\(error)"
            local.replica.environment.warn("while it is locked, this account may miss a wipe order, as \(cause)")
        }
    }

    /// Sends the receipt of a wipe, and returns the error to show the user.
    static func wiped(
        _ result: WipeReceipt, _ locked: LockedReplica, orderedBy author: String, confirming: () throws -> Void
    ) -> VaultError {
        var remedy = "nothing of it can be opened on this device any more"
        do { try confirming() } catch {
            remedy += "; the receipt was not sent, as \((error as? VaultError)?.problem ?? "\(error)")"
        }
        if let left = result.left.first { remedy += "; \(left.path.quoted) was left behind" }
        return VaultError(
            .denied, "account \(locked.record.name.quoted) was wiped on the order of \(author)", remedy: remedy,
            reason: "wiped", cause: .remoteWipe)
    }

    private var encoded: Bytes {
        BinaryWriter.encode { writer in
            writer.counted(remote.encoded)
            writer.head(chain.pin)
            writer.list(chain.links.sorted { $0.head < $1.head }) { $0.counted($1.bytes) }
            writer.raw(secret.value.exposed)
            writer.counted(receipt)
        }
    }
}

extension Watch {
    fileprivate init(_ bytes: Bytes) throws {
        self = try BinaryReader.decode(bytes, of: "the account's watch file") { reader in
            let (remote, pin) = try (Remote(reader.counted()), reader.head())
            var graph = EntryGraph()
            _ = try reader.list(limit: EntryGraph.countLimit) { try graph.add($0.counted()) }
            let secret = try Key<Authenticating>(copying: Secret(copying: reader.raw(Key<Authenticating>.size)))
            return Watch(
                remote: remote, chain: Chain(graph, pin: pin), secret: Box(secret), receipt: try reader.counted())
        }
    }
}
