import Membership
import Store
import VaultBasics
import VaultCrypto
import VaultItems
import VaultModel

/// One version in a segment or a checkpoint.
package struct Record {
    package static let countLimit = 10_000
    package static let valueLimit = 4 << 40
    package static let pieceSize = ObjectContent.sizeLimit

    /// The folder of the pieces of the large value with that key.
    package static func series(ofBlobUnder key: Box<Key<ItemKey>>) throws -> String {
        let tagging: Key<Authenticating> = try key.value.derive(.syncTag)
        return "blobs/\(tagging.hash([], size: 16).hex)"
    }

    package static func pieceCount(inBlobOf bytes: Int) -> Int { (bytes + pieceSize - 1) / pieceSize }

    package var version: SharedVersion
    /// The hashes of the pieces of its blob, if it has one.
    package let pieces: [Digest]

    package init(version: SharedVersion, pieces: [Digest]) {
        (self.version, self.pieces) = (version, pieces)
    }

    /// Decides when a list of records is long enough to send.
    package struct BatchSize {
        /// Bytes at which a list is full. One more record of the largest kind still fits an object.
        private static let sizeTarget = 2 << 20
        /// Each blob is an open file until it is sent.
        private static let blobLimit = 32

        private var (count, size, blobs) = (0, 0, 0)

        package init() {}

        package mutating func isFull(with version: SharedVersion) -> Bool {
            let pieces = version.content?.blobSize.map(Record.pieceCount) ?? 0
            count += 1
            blobs += min(pieces, 1)
            size += 250 + version.name.bytes.count + 16 * version.parents.count + Digest.size * pieces
            size += version.content?.body.count ?? 0
            return count == Record.countLimit || size >= Self.sizeTarget || blobs == Self.blobLimit
        }
    }

    package static func encode(_ records: [Record], under epoch: EpochKey, format: Int, to writer: inout BinaryWriter)
        throws
    {
        let wrapping = try wrappingKey(of: epoch)
        writer.list(records) { writer, record in
            let version = record.version
            writer.counted(version.name.bytes)
            writer.raw(version.id.bytes)
            writer.list(version.parents) { $0.raw($1.bytes) }
            writer.time(version.created)
            writer.u8(version.fate.rawValue)
            defer {
                if format > 1 { writer.counted(version.origin.map { $0.isEmpty ? Origin.unknown.encoded : $0 } ?? []) }
            }
            guard let content = version.content else { return }
            writer.i64(content.expires?.seconds ?? -1)
            writer.i64(content.size)
            writer.counted(wrapping.wrap(content.key.value, context: keyContext(version.id)))
            writer.counted(content.body)
            writer.list(record.pieces) { $0.raw($1.bytes) }
        }
    }

    package static func list(from reader: inout BinaryReader, under epoch: EpochKey, format: Int) throws -> [Record] {
        let wrapping = try Box(wrappingKey(of: epoch))
        return try reader.list(limit: countLimit) { reader in
            let text = try reader.text()
            guard let name = try? ItemName(text), name.bytes == text.bytes else { throw reader.malformed }
            let id: ID<Version> = try reader.id()
            let parents: [ID<Version>] = try reader.list(limit: Version.parentLimit) { try $0.id() }
            let (created, fate): (Timestamp, Fate) = try (reader.time(), reader.choice())
            let value = try fate == .value ? value(of: id, from: &reader, under: wrapping) : nil
            var version = SharedVersion(
                name: name, id: id, parents: parents, created: created, fate: fate, content: value?.content)
            if format > 1, case let origin = try reader.counted(), !origin.isEmpty {
                guard Origin(origin) != nil else { throw reader.malformed }
                version.origin = origin
            }
            return Record(version: version, pieces: value?.pieces ?? [])
        }
    }

    private static func value(of id: ID<Version>, from reader: inout BinaryReader, under wrapping: Box<Key<Sealing>>)
        throws -> (content: SharedVersion.Content, pieces: [Digest])
    {
        let (expires, size) = try (reader.i64(), reader.i64())
        guard (0...valueLimit).contains(size),
            let key: Key<ItemKey> = try wrapping.value.unwrap(reader.counted(), context: keyContext(id))
        else { throw reader.malformed }
        let content = SharedVersion.Content(
            expires: expires < 0 ? nil : Timestamp(seconds: expires), size: size, key: Box(key),
            body: try reader.counted())
        let count = content.blobSize.map(Record.pieceCount) ?? 0
        let pieces = try reader.list(limit: count) { try $0.digest() }
        guard pieces.count == count else { throw reader.malformed }
        return (content, pieces)
    }

    private static func wrappingKey(of epoch: EpochKey) throws -> Key<Sealing> {
        try epoch.value.derive(.syncItemKeys)
    }

    private static func keyContext(_ id: ID<Version>) -> Bytes { associatedData(.sharedItemKey) { $0.raw(id.bytes) } }
}

extension Record: Equatable {
    package init(withoutValue old: SharedVersion) {
        version = SharedVersion(
            name: old.name, id: old.id, parents: old.parents, created: old.created, fate: .superseded, content: nil)
        (version.origin, pieces) = (old.origin, [])
    }

    package static func == (first: Self, second: Self) -> Bool {
        let (one, other) = (first.version, second.version)
        guard (one.name, one.id, one.parents, one.created) == (other.name, other.id, other.parents, other.created),
            one.fate == other.fate, first.pieces == second.pieces
        else { return false }
        guard let one = one.content, let other = other.content else { return true }
        return (one.expires, one.size, one.body) == (other.expires, other.size, other.body)
            && one.key.value.equals(other.key.value)
    }
}
