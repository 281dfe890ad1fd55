import Membership
import Store
import SyncFormats
import VaultBasics
import VaultCrypto
import VaultItems
import VaultModel
import VaultSystem

/// What a job reads by a grant: the best snapshot in the store. It has no state, and writes nothing.
package final class GrantReader {
    private let folder: RemoteFolder
    /// The store's certificates, which libcurl reads by their path.
    private let authorities: MemoryFile?
    private let items: [ItemName: GrantedItem]
    /// Every name, in order.
    private let names: [ItemName]

    /// Reads the store. While that seems to be catching up, it tries again after each of `pauses`.
    package init(
        _ key: GrantKey, maxAge: Period?, at now: Timestamp = Clock.now(),
        pauses: [Duration] = [100, 200, 400, 800, 1600].map(Duration.milliseconds),
        through store: (any ObjectStore)? = nil
    ) throws {
        let account = Chain.folder(startingWith: key.origin)
        var address = key.address
        authorities = try key.authorities.map { try MemoryFile(reading: MemorySource($0.pem)) }
        address.trust.authorityFile = authorities?.path ?? address.trust.authorityFile
        folder = RemoteFolder(
            store: try store ?? address.open(s3: S3Credentials.required, relay: { try key.seed.relayKey(in: account) }),
            name: account)

        let snapshot: GrantSnapshot
        do { snapshot = try SnapshotSearch(key: key, folder: folder, now: now).run(pausing: pauses) } catch let error
            as VaultError
            where error.kind == .denied && address.kind == .relay
        {
            throw error.advising("the grant has expired or ended; make another with `vaultctl grant add`")
        }
        // A date far ahead would otherwise pass for fresh until then.
        if let maxAge, abs(now - snapshot.header.time) > maxAge.seconds {
            throw VaultError(
                .busy, "the grant's newest snapshot is dated \(snapshot.header.time), which is over \(maxAge) from now",
                remedy: "run `vaultctl sync` on a device that may write; if one does, check the clocks and the store",
                reason: "stale")
        }
        let current = try snapshot.open(with: key.seed).filter { !$0.version.isExpired(at: now) }
        names = current.map(\.version.name)
        items = Dictionary(uniqueKeysWithValues: zip(names, current))
    }

    /// What a listing shows of each item that `prefix` covers, in order.
    package func versions(_ prefix: Prefix) -> [Version] {
        names.filter(prefix.covers).compactMap { items[$0]?.version }
    }

    package func get(_ name: ItemName) throws -> Item {
        let item = try find(name)
        let content: any ByteSource =
            switch item.content {
            case .small(let bytes): MemorySource(bytes)
            case .contested: preconditionFailure("`find` refuses it")
            case .large(let key, let pieces):
                try Blob.open(
                    PieceSource(
                        pieces, in: Record.series(ofBlobUnder: key), of: folder,
                        size: Blob.fileSize(forValueOf: item.version.size)),
                    with: key.value, damage: Blob.damage(name, "is damaged"))
            }
        return Item(version: item.version, fields: item.fields, content: content)
    }

    package func field(_ key: String, of name: ItemName) throws -> Item {
        let item = try find(name)
        return Item(
            version: item.version, fields: item.fields, content: MemorySource(try item.fields.text(key, of: name).bytes)
        )
    }

    private func find(_ name: ItemName) throws -> GrantedItem {
        guard let item = items[name] else {
            throw VaultError(
                .notFound, "the grant has no item \(name.quoted)", remedy: "`vaultctl list` shows what it has")
        }
        guard case .contested = item.content else { return item }
        throw VaultError(
            .conflict, "\(name.quoted) is in conflict, or disputed",
            remedy: "run `vaultctl sync` on a device that may write, and follow what it says")
    }
}

/// Finds the best snapshot of a grant.
private struct SnapshotSearch {
    let key: GrantKey
    let folder: RemoteFolder
    let now: Timestamp

    func run(pausing pauses: [Duration]) throws -> GrantSnapshot {
        let shelf = SnapshotShelf(of: try key.seed.grant(until: nil).id, in: folder)
        let reader = ChainReader(folder: folder, viewer: ID())
        var chain = Chain(try reader.chain(endingAt: key.entry).graph, pin: key.pin)
        var pauses = pauses[...]
        while true {
            // The chain is read after the listing, so it has whatever a listed snapshot rests on.
            let heads = try shelf.list()
            chain = try reader.chain(continuing: chain).chain
            let link = try liveEntry(in: chain)
            var (best, missing): ((snapshot: GrantSnapshot, rank: SnapshotRank)?, [Head]) = (nil, [])
            for head in heads {
                let fetched = try shelf.fetch(head)
                if fetched == nil { missing.append(head) }
                guard let snapshot = try? fetched?.get(),
                    let rank = try SnapshotRank(snapshot.header, for: link, in: chain)
                else { continue }
                if best.map({ $0.rank < rank }) != false { best = (snapshot, rank) }
            }
            // A writer may be replacing them. An object's number tells whether it would have seen more.
            let isWaiting = missing.contains { $0.number - 1 > best?.rank.seen ?? -1 }
            if let best, !isWaiting { return best.snapshot }
            guard let pause = pauses.popFirst() else {
                throw isWaiting || heads.isEmpty ? shelf.incomplete : Self.invalid
            }
            Clock.sleep(pause)
            try Interruption.check()
        }
    }

    private func liveEntry(in chain: Chain) throws -> Link {
        let refusal = { (flaw: String) in
            VaultError(.denied, "the grant \(flaw)", remedy: "make another with `vaultctl grant add`", reason: "grant")
        }
        guard chain.links.first?.head.digest == key.origin, let link = chain[key.entry] else {
            throw VaultError.damaged("the store's list of devices is another account's")
        }
        let moves = chain.compactions.filter {
            $0.change.compaction?.kind == .move && chain.member($0.entry.author)?.isIn == true
        }
        guard moves.allSatisfy(link.reaches) else {
            throw refusal("has ended, as the account has moved to another store")
        }
        guard let grant = chain.grants.first(where: { $0.link === link })?.grant else {
            throw refusal("was removed, or the device that made it is no longer an admin")
        }
        if let end = grant.expires, grant.isExpired(at: now) { throw refusal("expired at \(end)") }
        return link
    }

    private static let invalid = VaultError(
        .damaged, "no snapshot in the store is for this grant and signed by a device that may write",
        remedy: "run `vaultctl sync` on such a device; if that was done, find out who else can write to the store")
}

/// Reads a blob from its pieces, one in memory at a time.
private final class PieceSource: ByteSource {
    private var waiting: ArraySlice<Head>
    private let series: String
    private let folder: RemoteFolder
    private var left: Int
    private var piece = MemorySource([])

    init(_ pieces: [Digest], in series: String, of folder: RemoteFolder, size: Int) {
        waiting = zip(1..., pieces).map { Head(number: $0, digest: $1) }[...]
        (self.series, self.folder, left) = (series, folder, size)
    }

    func read(into buffer: inout Bytes, _ range: Range<Int>) throws -> Int {
        let count = try piece.read(into: &buffer, range)
        guard count == 0, !range.isEmpty, let head = waiting.popFirst() else { return count }
        guard let bytes = try folder.get(head, in: series), bytes.count == min(left, Record.pieceSize) else {
            throw folder.incomplete("\(series)/\(head)")
        }
        (piece, left) = (MemorySource(bytes), left - bytes.count)
        return try piece.read(into: &buffer, range)
    }
}
