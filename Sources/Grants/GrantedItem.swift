import Membership
import SyncFormats
import VaultBasics
import VaultCrypto
import VaultItems
import VaultModel

/// One item of a snapshot.
package struct GrantedItem {
    package enum Content {
        /// It is in conflict or disputed, and has no value.
        case contested
        case small(Bytes)
        case large(key: Box<Key<ItemKey>>, pieces: [Digest])
    }

    /// Devices number versions differently, so a snapshot calls each one 1.
    package let version: Version
    let fields: Fields
    let content: Content

    package init(_ name: ItemName, created: Timestamp, expires: Timestamp?, size: Int, fields: Fields, content: Content)
    {
        version = Version(
            name, number: 1, id: ID(naming: []), parents: [], created: created, expires: expires, size: size)
        (self.fields, self.content) = (fields, content)
    }

    package init(contested name: ItemName) {
        self.init(name, created: Timestamp(seconds: 0), expires: nil, size: 0, fields: Fields(), content: .contested)
    }

    func encode(to writer: inout BinaryWriter) {
        writer.counted(version.name.bytes)
        if case .contested = content { return writer.flag(true) }
        writer.flag(false)
        writer.time(version.created)
        writer.i64(version.expires?.seconds ?? -1)
        fields.encode(to: &writer)
        writer.i64(version.size)
        if case .small(let bytes) = content { writer.raw(bytes) }
        if case .large(let key, let pieces) = content { writer.raw(key.value.exposed + pieces.flatMap(\.bytes)) }
    }

    /// Reads the body of a snapshot.
    static func list(_ body: Bytes) throws -> [Self] {
        try BinaryReader.decode(body, of: "the grant's snapshot") { reader in
            let items = try reader.list(limit: GrantSnapshot.itemLimit, Self.init(from:))
            guard zip(items, items.dropFirst()).allSatisfy({ $0.version.name < $1.version.name }),
                try reader.remainder().allSatisfy({ $0 == 0 })
            else { throw reader.malformed }
            return items
        }
    }

    private init(from reader: inout BinaryReader) throws {
        let text = try reader.text()
        guard let name = try? ItemName(text), name.bytes == text.bytes else { throw reader.malformed }
        guard try !reader.flag() else {
            self.init(contested: name)
            return
        }
        let (created, expires, fields, size) = try (reader.time(), reader.i64(), Fields(from: &reader), reader.i64())
        guard (0...Record.valueLimit).contains(size) else { throw reader.malformed }
        let content: Content =
            try size <= Value.inlineLimit
            ? .small(reader.raw(size))
            : .large(
                key: Box(Key(copying: Secret(copying: reader.raw(Key<ItemKey>.size)))),
                pieces: (0..<Record.pieceCount(inBlobOf: Blob.fileSize(forValueOf: size))).map { _ in
                    try reader.digest()
                })
        self.init(
            name, created: created, expires: expires < 0 ? nil : Timestamp(seconds: expires), size: size,
            fields: fields, content: content)
    }
}
