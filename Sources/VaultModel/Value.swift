import VaultBasics
import VaultCrypto

/// A value with its own key: in memory if it is small, or else in a blob.
package final class Value {
    /// The largest value that sits in its row.
    package static let inlineLimit = 64 << 10
    package static let bodyContext = associatedData(.body)

    package enum Content {
        case inline(Bytes)
        case blob(BlobID)
    }

    package let size: Int
    package let key: Key<ItemKey>
    package let content: Content

    package init(key: consuming Key<ItemKey>, content: Content, size: Int) {
        self.key = key
        self.content = content
        self.size = size
    }

    /// Reads `source` to its end under a new key, asking for a `newBlob` only if it proves too large for a row.
    package convenience init(reading source: any ByteSource, newBlob: () throws -> (Blobs, BlobID)) throws {
        let key = try Key<ItemKey>.random()
        let head = try source.read(upTo: Self.inlineLimit + 1)
        guard head.count > Self.inlineLimit else {
            self.init(key: key, content: .inline(head), size: head.count)
            return
        }
        let (blobs, id) = try newBlob()
        let size = try blobs.write(MemorySource(head, then: source), as: id, under: key)
        self.init(key: key, content: .blob(id), size: size)
    }

    package var inlineBytes: Bytes? { if case .inline(let bytes) = content { bytes } else { nil } }
    package var blob: BlobID? { if case .blob(let id) = content { id } else { nil } }

    /// The fields, and the value if it is small, under the item key.
    package func sealBody(with fields: Fields) -> Bytes {
        let body = BinaryWriter.encode { writer in
            fields.encode(to: &writer)
            if case .inline(let bytes) = content { writer.raw(bytes) }
        }
        return key.seal(body, context: Self.bodyContext)
    }
}
