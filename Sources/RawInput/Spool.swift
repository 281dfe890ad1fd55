import VaultBasics
import VaultCrypto
import VaultSystem

/// Bytes that are written in order and then read in any order, in little memory however many they are.
///
/// The first MiB stays in memory. The rest goes to a file with no name, sealed under a random key that is never stored.
package final class Spool: ByteSink {
    static let blockSize = 16 << 10
    private static let blocksInMemory = 64

    package private(set) var count = 0
    private let directory: String
    private let limit: Int
    private var first: [Bytes] = []
    private var file: SealedBlocks?
    /// The last block, which is not full yet.
    private var last = Bytes()
    /// Blocks that were read lately, each in the place that its number gives.
    private var recent = [(number: Int, bytes: Bytes)](repeating: (-1, []), count: 8)

    /// The file, if one is needed, is made on the disk of `directory`, or else in `TMPDIR`.
    package init(in directory: String, limit: Int = 8 << 30) { (self.directory, self.limit) = (directory, limit) }

    /// Holds all that `source` yields.
    package convenience init(_ source: any ByteSource, in directory: String, limit: Int) throws {
        self.init(in: directory, limit: limit)
        try source.copy(to: self)
    }

    package func write(_ bytes: ArraySlice<UInt8>) throws {
        guard count + bytes.count <= limit else {
            throw VaultError(
                .usage, "this is too large: at most \(limit.asSize) can be set aside for it",
                remedy: "split it, or name a file in place of a pipe")
        }
        var rest = bytes
        while !rest.isEmpty {
            let part = rest.prefix(Self.blockSize - last.count)
            last += part
            count += part.count
            rest = rest[part.endIndex...]
            if last.count == Self.blockSize { try storeLast() }
        }
    }

    package func read(_ range: Range<Int>) throws -> ArraySlice<UInt8> {
        let start = range.lowerBound % Self.blockSize
        var number = range.lowerBound / Self.blockSize
        if start + range.count <= Self.blockSize { return try block(number)[start..<start + range.count] }
        try Memory.require(range.count)
        var bytes = Bytes()
        bytes.reserveCapacity(range.count)
        while bytes.count < range.count {
            bytes += try block(number).dropFirst(bytes.isEmpty ? start : 0).prefix(range.count - bytes.count)
            number += 1
        }
        return bytes[...]
    }

    /// Reads from the first byte.
    package func open() -> any ByteSource { Reader(self) }

    /// Adds one record, which `reader(at:)` finds at what `count` was before.
    package func add(_ encode: (inout BinaryWriter) -> Void) throws {
        let record = BinaryWriter.encode(encode)
        try write(BinaryWriter.encode { $0.u32(record.count) })
        try write(record)
    }

    /// A reader of the record at `offset`, which moves on to the next.
    package func reader(at offset: inout Int) throws -> BinaryReader {
        let size = try read(offset..<offset + 4).reduce(0) { $0 << 8 | Int($1) }
        offset += 4 + size
        let record = try read(offset - size..<offset)
        try Memory.require(8 * size)
        return BinaryReader(record, of: "a scratch file")
    }

    func block(_ number: Int) throws -> Bytes {
        if number < first.count { return first[number] }
        guard number < count / Self.blockSize, let file else { return last }
        let place = number % recent.count
        if recent[place].number != number { recent[place] = (number, try file.read(number - first.count)) }
        return recent[place].bytes
    }

    private func storeLast() throws {
        if first.count < Self.blocksInMemory {
            first.append(last)
        } else {
            file = try file ?? SealedBlocks(in: directory)
            try file?.append(last)
        }
        last = []
        last.reserveCapacity(Self.blockSize)
    }

    private final class Reader: ByteSource {
        private let spool: Spool
        private var offset = 0

        init(_ spool: Spool) { self.spool = spool }

        func read(into buffer: inout Bytes, _ range: Range<Int>) throws -> Int {
            let part = try spool.block(offset / blockSize).dropFirst(offset % blockSize).prefix(range.count)
            buffer.overwrite(at: range.lowerBound, with: part)
            offset += part.count
            return part.count
        }
    }
}

/// The file of a `Spool`. Each block is sealed with its number, so that none can take the place of another.
private final class SealedBlocks {
    private static let size = Spool.blockSize + Sealed.overhead

    private let key: Key<Sealing>
    private let file: any File
    private var count = 0

    init(in directory: String) throws {
        file = try DiskDirectory(path: directory).makeScratchFile()
        key = try .random()
    }

    func append(_ block: Bytes) throws {
        try Interruption.check()
        try file.write(key.seal(block, context: BinaryWriter.encode { $0.i64(count) }), at: count * Self.size)
        count += 1
    }

    func read(_ number: Int) throws -> Bytes {
        try Interruption.check()
        let sealed = try file.read(Self.size, at: number * Self.size)
        guard let block = key.open(sealed, context: BinaryWriter.encode { $0.i64(number) }) else {
            throw VaultError(
                .failed, "a scratch file did not keep what was written to it", remedy: "check the disk, and try again")
        }
        return block
    }
}
