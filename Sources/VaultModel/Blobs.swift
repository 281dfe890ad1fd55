import VaultBasics
import VaultCrypto
import VaultSystem

/// The role of the key that one version's value and fields are sealed under.
package enum ItemKey {}

/// How a value is encrypted.
package enum Algorithm: Int, Sendable, CustomStringConvertible {
    /// In the row, beside the fields.
    case inline = 1
    /// In a blob.
    case stream = 2

    package var description: String { self == .inline ? "xchacha20-poly1305" : "chacha20-poly1305-stream" }
}

/// The format of a large value's file: a header, then a STREAM. Nothing in it ties it to one vault.
package enum Blob {
    private static let saltSize = 32
    /// The magic string, format 1, and algorithm 2.
    private static let signature = "vaultblb".bytes + [0, 1, UInt8(Algorithm.stream.rawValue)]

    /// Encrypts all of `source` into `sink`, and returns its size.
    package static func seal<Role>(_ source: any ByteSource, under key: borrowing Key<Role>, to sink: any ByteSink)
        throws -> Int
    {
        let salt = Random.bytes(saltSize)
        try sink.write(signature + salt)
        let sealer = StreamSealer(key: try key.derive(.blob, salt: salt), to: sink)
        let size = try sealer.write(allOf: source)
        try sealer.finish()
        return size
    }

    /// The plaintext of `source`. Reading it throws `damage` at the first chunk that is not authentic.
    package static func open<Role>(_ source: any ByteSource, with key: borrowing Key<Role>, damage: VaultError) throws
        -> any ByteSource
    {
        let header = try source.read(upTo: signature.count + saltSize)
        guard header.count == signature.count + saltSize, header.starts(with: signature) else { throw damage }
        let salt = Bytes(header.suffix(saltSize))
        return StreamOpener(key: try key.derive(.blob, salt: salt), from: source, damage: damage)
    }

    package static func damage(_ name: ItemName?, _ flaw: String) -> VaultError {
        .damaged("the file of \(name?.quoted ?? "its value") \(flaw)")
    }

    package static func fileSize(forValueOf size: Int) -> Int {
        signature.count + saltSize + size + 16 * max(1, (size + 65535) / 65536)
    }
}

/// An account's directory of large values.
package struct Blobs {
    package let directory: any Directory
    private let batch: SyncBatch?

    /// With a `batch`, a new blob is durable only once that has finished.
    package init(in home: any Directory, syncingIn batch: SyncBatch? = nil) throws {
        self.batch = batch
        do {
            directory = try home.openDirectory(Layout.blobs)
        } catch let error as VaultError where error.isAbsence || error.isWrongKind {
            throw VaultError.damaged("the directory of large values is missing")
        }
    }

    /// Writes and syncs a new blob, and returns its value's size. Its name is durable once `directory` is synced.
    package func write(_ source: any ByteSource, as id: BlobID, under key: borrowing Key<ItemKey>) throws -> Int {
        let file = try directory.open(id.description, .create)
        let size = try Blob.seal(source, under: key, to: FileCursor(file))
        if let batch { try batch.add(file) } else { try file.sync() }
        return size
    }

    /// The plaintext of a blob. It stays readable whatever then happens to the file's name.
    package func open(_ id: BlobID, size: Int, key: borrowing Key<ItemKey>, name: ItemName?) throws -> any ByteSource {
        try Blob.open(FileCursor(file(id, size: size, name: name)), with: key, damage: Blob.damage(name, "is damaged"))
    }

    /// The file of a value of `size` bytes.
    package func file(_ id: BlobID, size: Int, name: ItemName?) throws -> any File {
        let file: any File
        do {
            file = try directory.open(id.description, .read)
        } catch let error as VaultError where error.isAbsence || error.isWrongKind {
            throw Blob.damage(name, "is missing")
        }
        guard try file.size() == Blob.fileSize(forValueOf: size) else { throw Blob.damage(name, "has the wrong size") }
        return file
    }

    package func remove(_ id: BlobID) throws { try ifPresent { try directory.remove(id.description) } }

    package func all() throws -> Set<BlobID> { Set(try directory.entries().compactMap(ID.init(hex:))) }
}
