import Membership
import SyncFormats
import VaultBasics
import VaultCore
import VaultCrypto

/// A snapshot of every shared version, which a device loads in place of all earlier segments.
struct Checkpoint {
    static let partLimit = CheckpointIndex.partLimit
    /// An admin's checkpoints share one folder, each with this many numbers to itself.
    static let stride = 2 * partLimit

    /// What `write` has put.
    struct Written {
        let index: Head
        var parts: [Head]
        /// The folders of the large values that it names.
        var blobs: Set<String>
    }

    /// The invitation that it is for, or the admin that wrote it.
    let owner: ID<Device>
    let series: String
    let format: Int
    let local: LocalDevice
    let folder: RemoteFolder

    init(forInvitation id: ID<Device>, format: Int, for local: LocalDevice) throws {
        (owner, series, self.format, self.local) = (id, InvitationKeys.folder(of: id), format, local)
        folder = try local.folder()
    }

    init(by admin: ID<Device>, for local: LocalDevice, in other: RemoteFolder? = nil) throws {
        (owner, series, format, self.local) = (admin, "checkpoints/\(admin)", 2, local)
        folder = try other ?? local.folder()
    }

    /// Deletes what an invitation has in the store, and returns whether that worked.
    @discardableResult static func discardInvitation(_ id: ID<Device>, in folder: RemoteFolder) -> Bool {
        let series = InvitationKeys.folder(of: id)
        do {
            try folder.delete(InvitationKeys.name(of: id))
            for part in try folder.all(of: series, limit: partLimit) { try folder.delete("\(series)/\(part)") }
        } catch {
            return false
        }
        return true
    }

    /// Puts the pieces, the parts and then their index, as number `first`. Returns nil if some changes are still queued.
    ///
    /// With `distrusting`, the pieces that the store has already are read, and put again if they are damaged.
    func write(from first: Int, cursors: [ID<Feed>: Cursor], for purpose: Purpose, distrusting: Bool = false) throws
        -> Written?
    {
        let epoch = try EntryWriter(local: local).currentEpoch()
        var (parts, blobs) = ([Head](), Set<String>())
        var (records, batch) = ([Record](), Record.BatchSize())
        let flush = {
            var writer = BinaryWriter()
            try Record.encode(records, under: local.key(of: epoch), format: format, to: &writer)
            guard parts.count < Self.partLimit else {
                throw VaultError(.usage, "the account is too large for a checkpoint", remedy: "split it into several")
            }
            parts.append(try put(writer.bytes, number: first + parts.count + 1, under: epoch))
            (records, batch) = ([], Record.BatchSize())
        }
        let isWhole = try local.replica.forEachVersion(for: purpose) { outgoing in
            let progress = local.replica.environment.progress
            records.append(try BlobTransfer.send(outgoing, to: folder, progress: progress, distrusting: distrusting))
            if let content = outgoing.version.content, content.blobSize != nil {
                blobs.insert(try Record.series(ofBlobUnder: content.key))
            }
            if batch.isFull(with: outgoing.version) { try flush() }
        }
        guard isWhole else { return nil }
        if !records.isEmpty { try flush() }
        let index = try put(
            CheckpointIndex(cursors: cursors, parts: parts.map(\.digest)).encoded, number: first, under: epoch)
        return Written(index: index, parts: [index] + parts, blobs: blobs)
    }

    func index(_ head: Head) throws -> (cursors: [ID<Feed>: Cursor], parts: [Head]) {
        let index = try CheckpointIndex(open(fetch(head), as: head).plaintext)
        return (index.cursors, zip((head.number + 1)..., index.parts).map { Head(number: $0, digest: $1) })
    }

    func records(in part: Head) throws -> [Record] { try records(in: fetch(part), as: part) }

    func records(in bytes: Bytes, as part: Head) throws -> [Record] {
        let (plaintext, epoch) = try open(bytes, as: part)
        var records = try BinaryReader.decode(plaintext, of: "the checkpoint") {
            try Record.list(from: &$0, under: epoch, format: format)
        }
        for index in records.indices where records[index].version.origin == nil {
            records[index].version.origin = Origin.unknown.encoded
        }
        return records
    }

    func fetch(_ part: Head) throws -> Bytes {
        guard let bytes = try folder.get(part, in: series) else { throw folder.incomplete("\(series)/\(part)") }
        return bytes
    }

    private func put(_ plaintext: Bytes, number: Int, under epoch: Link) throws -> Head {
        let sealed = try Self.key(of: local.key(of: epoch)).seal(plaintext, context: context(number))
        let start = BinaryWriter.encode { format == 1 ? $0.i64(epoch.head.number) : $0.head(epoch.head) }
        return try folder.put(start + sealed, number: number, in: series)
    }

    private func open(_ bytes: Bytes, as part: Head) throws -> (plaintext: Bytes, epoch: EpochKey) {
        var reader = BinaryReader(bytes[...], of: "the checkpoint")
        let number = format == 1 ? try reader.i64() : nil
        let link =
            try number.map { number in local.chain.links.first { $0.head.number == number } }
            ?? local.chain[reader.head()]
        guard let epoch = try link.map(local.key),
            let plaintext = try Self.key(of: epoch).open(reader.remainder(), context: context(part.number))
        else {
            throw VaultError(
                .damaged, "the checkpoint does not open",
                remedy: local.remote.stage == .syncing
                    ? Remedy.restock : "run `vaultctl remote remove`, and ask for another invitation")
        }
        return (plaintext, epoch)
    }

    private static func key(of epoch: EpochKey) throws -> Key<Sealing> {
        try epoch.value.derive(.syncCheckpoint)
    }

    private func context(_ number: Int) -> Bytes {
        associatedData(.checkpoint) {
            $0.raw(owner.bytes)
            $0.i64(number)
        }
    }
}
