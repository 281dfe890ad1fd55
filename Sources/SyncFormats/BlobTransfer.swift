import Membership
import Store
import VaultBasics
import VaultCrypto
import VaultItems
import VaultModel
import VaultSystem

/// Moves the blob of a large value in pieces, each named by its hash, so that a transfer can resume.
package struct BlobTransfer {
    private static let size = Record.pieceSize

    private let folder: RemoteFolder
    private let progress: (any ProgressObserver)?
    private let series: String
    private let blobSize: Int

    package init(of content: SharedVersion.Content, in folder: RemoteFolder, progress: (any ProgressObserver)?) throws {
        (self.folder, self.progress) = (folder, progress)
        (series, blobSize) = (try Record.series(ofBlobUnder: content.key), content.blobSize ?? 0)
    }

    /// Puts whatever the store lacks of a version's blob, and returns its record.
    ///
    /// It throws a `PartialFailure` if the blob is damaged or too large, or if the store has no room for it.
    /// With `distrusting`, a piece that the store lists counts only if it reads back whole.
    package static func send(
        _ outgoing: Outgoing, to folder: RemoteFolder, progress: (any ProgressObserver)?, distrusting: Bool = false
    ) throws -> Record {
        let version = outgoing.version
        guard let content = version.content, let file = outgoing.blob else {
            return Record(version: version, pieces: [])
        }
        guard content.size <= Record.valueLimit else {
            throw PartialFailure(
                VaultError(
                    .usage, "\(version.name.quoted) is over \(Record.valueLimit.asSize), which is too large to sync",
                    remedy: "remove it, and store it with --this-device-only"))
        }
        let pieces = try BlobTransfer(of: content, in: folder, progress: progress)
        progress?.begin("sending \(version.name)", total: 2 * pieces.blobSize)
        // The blob is authenticated while it is hashed, so that a damaged one is never sent.
        let hasher = PieceHasher(FileCursor(file), size: size, progress: progress)
        do {
            try Blob.open(hasher, with: content.key.value, damage: Blob.damage(version.name, "is damaged"))
                .copy(to: DiscardingSink())
        } catch let error as VaultError where error.kind == .damaged || error.isUnreadableMedium {
            throw PartialFailure(error)
        }
        let digests = hasher.finish()
        let present = Set(try folder.all(of: pieces.series, limit: digests.count))
        for (head, range) in pieces.layout(digests) {
            do {
                if try !present.contains(head) || distrusting && folder.get(head, in: pieces.series) == nil {
                    try folder.store.put(folder.path("\(pieces.series)/\(head)"), ObjectContent(range, of: file))
                }
            } catch let error as VaultError where error.kind == .failed && !error.isRefusal {
                // Stores word a lack of room in many ways. One that is out of reach or read-only takes nothing else.
                throw PartialFailure(error)
            }
            progress?.advance(by: range.count)
        }
        return Record(version: version, pieces: digests)
    }

    /// Makes `file` the blob with those pieces, durably, fetching only what it does not hold yet.
    package func receive(_ digests: [Digest], into file: any File) throws {
        for (head, range) in layout(digests) {
            defer { progress?.advance(by: range.count) }
            guard try digest(of: range, in: file) != head.digest else { continue }
            let name = "\(series)/\(head)"
            let outcome = try unless(.damaged) {
                try folder.store.get(folder.path(name), limit: range.count) { bytes, offset in
                    try FileCursor(file, at: range.lowerBound + offset).write(bytes)
                }
            }
            guard outcome != nil, try digest(of: range, in: file) == head.digest else {
                throw PartialFailure(folder.incomplete(name))
            }
        }
        try file.truncate(to: blobSize)
        try file.sync()
    }

    private func layout(_ digests: [Digest]) -> [(head: Head, range: Range<Int>)] {
        digests.enumerated().map {
            (Head(number: $0 + 1, digest: $1), $0 * Self.size..<min(($0 + 1) * Self.size, blobSize))
        }
    }

    private func digest(of range: Range<Int>, in file: any File) throws -> Digest? {
        guard try file.size() >= range.upperBound else { return nil }
        let hash = StreamHash()
        let step = 256 << 10
        for offset in stride(from: range.lowerBound, to: range.upperBound, by: step) {
            try Interruption.check()
            hash.write(try file.read(min(step, range.upperBound - offset), at: offset)[...])
        }
        return Digest(finishing: hash)
    }
}

/// Passes a source through, and hashes each `size` bytes of it.
private final class PieceHasher: ByteSource {
    private let source: any ByteSource
    private let size: Int
    private let progress: (any ProgressObserver)?
    private var digests: [Digest] = []
    private var (hash, filled) = (StreamHash(), 0)

    init(_ source: any ByteSource, size: Int, progress: (any ProgressObserver)?) {
        (self.source, self.size, self.progress) = (source, size, progress)
    }

    func read(into buffer: inout Bytes, _ range: Range<Int>) throws -> Int {
        let count = try source.read(into: &buffer, range.prefix(size - filled))
        hash.write(buffer[range.prefix(count)])
        filled += count
        if filled == size { endPiece() }
        progress?.advance(by: count)
        return count
    }

    func finish() -> [Digest] {
        if filled > 0 { endPiece() }
        return digests
    }

    private func endPiece() {
        digests.append(Digest(finishing: hash))
        (hash, filled) = (StreamHash(), 0)
    }
}
