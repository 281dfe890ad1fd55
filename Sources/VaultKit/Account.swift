internal import VaultBasics
internal import VaultCore
internal import VaultItems
internal import VaultModel

/// An open account. It follows key rotations by other processes, and is for one thread at a time.
public final class Account {
    private let account: OpenAccount

    init(_ account: OpenAccount) { self.account = account }

    /// Stores `bytes` as a new version of the item `name`. The write is durable when this returns.
    ///
    /// A name has up to 1,024 bytes, with `/` between its parts.
    public func save(bytes: some Sequence<UInt8>, as name: String) throws {
        try account.items.put(ItemName(name), from: MemorySource(Bytes(bytes)))
    }

    /// Stores a value of any size in bounded memory, calling `nextChunk` until it returns nil.
    ///
    /// If `nextChunk` throws, the item stays as it was.
    public func save(as name: String, streaming nextChunk: () throws -> [UInt8]?) throws {
        try lending(nextChunk) { nextChunk in
            let source = ChunkSource { try nextChunk(()) }
            defer { source.end() }
            try account.items.put(ItemName(name), from: source)
        }
    }

    /// Stores `value` as JSON, which `vaultctl get` prints.
    public func save(_ value: some Encodable, as name: String) throws {
        let name = try ItemName(name)
        try account.items.put(name, from: MemorySource(JSONWriting.encode(value).encoded))
    }

    /// The current value of the item `name`, whole and in memory.
    public func loadBytes(from name: String) throws -> [UInt8] {
        let sink = MemorySink()
        try account.items.get(ItemName(name)).content.copy(to: sink)
        return sink.bytes
    }

    /// Reads a value of any size in bounded memory, handing it to `receive` in order.
    ///
    /// Each chunk is authentic, but the value is known to be whole only when this returns.
    public func load(from name: String, streaming receive: ([UInt8]) throws -> Void) throws {
        let content = try account.items.get(ItemName(name)).content
        while case let chunk = try content.read(upTo: 256 << 10), !chunk.isEmpty { try receive(chunk) }
    }

    /// Reads the item `name` as JSON. One that does not fit `type` fails with a `DecodingError`.
    public func load<Loaded: Decodable>(_ type: Loaded.Type = Loaded.self, from name: String) throws -> Loaded {
        try JSONReading.decode(type, from: loadBytes(from: name))
    }

    /// The names of the items, in the order of their bytes.
    ///
    /// A prefix matches whole parts: `db` covers `db` and `db/user` but not `dbx`, and `db/` only what is below `db`.
    public func list(prefix: String = "") throws -> [String] {
        var names: [String] = []
        try account.items.forEachName(Prefix(prefix)) { names.append($0.description) }
        return names
    }

    /// Destroys the item `name` with all its versions, or fails as `notFound`. It does not go to the trash.
    public func remove(_ name: String) throws {
        let name = try ItemName(name)
        try account.write(for: .remove) {
            if try !Remover($0, purging: true).remove(name) { throw VaultError.noItem(name) }
        }
    }
}

private final class ChunkSource: ByteSource {
    private var next: (() throws -> Bytes?)?
    private var chunk: ArraySlice<UInt8> = []

    init(_ next: @escaping () throws -> Bytes?) { self.next = next }

    /// Lets go of the closure, which is then never called again.
    func end() { next = nil }

    func read(into buffer: inout Bytes, _ range: Range<Int>) throws -> Int {
        while chunk.isEmpty {
            guard let fresh = try next?() else {
                end()
                return 0
            }
            chunk = fresh[...]
        }
        let part = chunk.prefix(range.count)
        buffer.overwrite(at: range.lowerBound, with: part)
        chunk = chunk.dropFirst(part.count)
        return part.count
    }
}
