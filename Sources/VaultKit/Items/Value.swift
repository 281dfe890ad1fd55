import Basics
import Crypto

/// A value with its own key: in memory if it is small, or else in a blob.
package final class Value {
    /// The largest value that sits in its row.
    package static let inlineLimit = 64 << 10

    enum Content {
        case inline(Bytes)
        case blob(ID<Blob>)
    }

    package let size: Int
    let key: Key<ItemKey>
    let content: Content

    init(key: consuming Key<ItemKey>, content: Content, size: Int) {
        self.key = key
        self.content = content
        self.size = size
    }

    /// Reads `source` to its end under a new key, calling `blobs` only if it proves too large for a row.
    convenience init(reading source: any ByteSource, blobs: () throws -> Blobs) throws {
        let key = try Key<ItemKey>.random()
        let head = try source.read(upTo: Self.inlineLimit + 1)
        guard head.count > Self.inlineLimit else {
            self.init(key: key, content: .inline(head), size: head.count)
            return
        }
        let (id, size) = try blobs().write(MemorySource(head, then: source), under: key)
        self.init(key: key, content: .blob(id), size: size)
    }

    var blob: ID<Blob>? { if case .blob(let id) = content { id } else { nil } }
}

/// Seals versions into an account and opens them, under one generation of its file key.
struct VersionCipher {
    let keys: AccountKeys
    let account: ID<Account>
    let generation: Int

    private static let bodyContext = place("body")

    /// Fills in everything in `version` that comes of its value and fields.
    func seal(_ value: Value, fields: Fields, into version: inout Version) {
        let body = BinaryWriter.encode { writer in
            fields.encode(to: &writer)
            if case .inline(let bytes) = value.content { writer.raw(bytes) }
        }
        version.size = value.size
        version.blob = value.blob
        version.generation = generation
        version.sealedBody = value.key.seal(body, context: Self.bodyContext)
        wrap(value.key, into: &version)
    }

    func open(_ version: Version) throws -> (value: Value, fields: Fields) {
        let key = try unwrapKey(of: version)
        guard let body = key.open(version.sealedBody, context: Self.bodyContext) else { throw Self.damage }
        let (fields, bytes) = try BinaryReader.decode(body, of: "the item") { try (Fields(from: &$0), $0.remainder()) }
        guard bytes.count == (version.blob == nil ? version.size : 0) else { throw Self.damage }
        return (
            Value(key: key, content: version.blob.map(Value.Content.blob) ?? .inline(bytes), size: version.size), fields
        )
    }

    func wrap(_ key: borrowing Key<ItemKey>, into version: inout Version) {
        version.wrappedKey = keys.file.wrap(key, context: context(of: version))
    }

    func unwrapKey(of version: Version) throws -> Key<ItemKey> {
        guard let key: Key<ItemKey> = try keys.file.unwrap(version.wrappedKey, context: context(of: version)) else {
            throw Self.damage
        }
        return key
    }

    /// This is what keeps a value from appearing under any name but its own.
    private func context(of version: Version) -> Bytes {
        place("item key") {
            $0.raw(account.bytes)
            $0.counted(version.name.bytes)
            $0.raw(version.id.bytes)
            $0.i64(version.flags)
        }
    }

    private static var damage: VaultError { .damaged("its row in the database is not authentic") }
}
