/// Bytes that are read once, in order.
package protocol ByteSource: AnyObject {
    /// Reads at least one byte into `range` of `buffer` and returns how many, or returns 0 at the end.
    func read(into buffer: inout Bytes, _ range: Range<Int>) throws -> Int
}

/// A destination to which bytes are written in order.
package protocol ByteSink: AnyObject {
    func write(_ bytes: ArraySlice<UInt8>) throws
}

extension ByteSource {
    /// Fills `range` of `buffer` and returns the count, which falls short only at the end.
    package func fill(_ buffer: inout Bytes, _ range: Range<Int>) throws -> Int {
        var position = range.lowerBound
        while position < range.upperBound {
            let count = try read(into: &buffer, position..<range.upperBound)
            if count == 0 { break }
            position += count
        }
        return position - range.lowerBound
    }

    /// Reads `limit` bytes, or fewer at the end. Memory grows with what arrives, not with `limit`.
    package func read(upTo limit: Int) throws -> Bytes {
        var bytes = Bytes()
        while bytes.count < limit {
            let start = bytes.count
            // Growing faster at first saves reads. Later it only doubles, which callers that ask for memory count on.
            let wanted = min(limit - start, max(start < 64 << 10 ? 3 * start : start, 512))
            bytes += Bytes(zeros: wanted)
            let count = try fill(&bytes, start..<start + wanted)
            bytes.removeLast(wanted - count)
            if count < wanted { break }
        }
        return bytes
    }

    /// Reads both sources up to their first difference.
    package func hasSameBytes(as other: any ByteSource) throws -> Bool {
        var (mine, theirs) = (Bytes(zeros: 1024), Bytes(zeros: 1024))
        while true {
            // Whole buffers can be compared: bytes beyond `count` are left from an earlier read, and were equal.
            let count = try fill(&mine, mine.indices)
            guard try other.fill(&theirs, theirs.indices) == count, mine == theirs else { return false }
            if count < mine.count { return true }
            if count < 256 << 10 { (mine, theirs) = (Bytes(zeros: count * 4), Bytes(zeros: count * 4)) }
        }
    }

    /// Copies everything that is left to `sink`, and returns how many bytes that was.
    @discardableResult package func copy(to sink: any ByteSink) throws -> Int {
        var buffer = Bytes(zeros: 1024)
        var total = 0
        while case let count = try read(into: &buffer, buffer.indices), count > 0 {
            try sink.write(buffer[..<count])
            total += count
            if count == buffer.count && count < 256 << 10 { buffer = Bytes(zeros: count * 4) }
        }
        return total
    }
}

extension ByteSink {
    package func write(_ bytes: Bytes) throws { try write(bytes[...]) }
    package func write(_ text: String) throws { try write(text.bytes) }
}

/// Yields `bytes`, and then whatever `rest` yields.
package final class MemorySource: ByteSource {
    private var bytes: ArraySlice<UInt8>
    private let rest: (any ByteSource)?

    package init(_ bytes: Bytes, then rest: (any ByteSource)? = nil) {
        self.bytes = bytes[...]
        self.rest = rest
    }

    package func read(into buffer: inout Bytes, _ range: Range<Int>) throws -> Int {
        guard !bytes.isEmpty else { return try rest?.read(into: &buffer, range) ?? 0 }
        let part = bytes.prefix(range.count)
        buffer.overwrite(at: range.lowerBound, with: part)
        bytes = bytes.dropFirst(part.count)
        return part.count
    }
}

package final class MemorySink: ByteSink {
    package private(set) var bytes = Bytes()
    package init() {}
    package func write(_ bytes: ArraySlice<UInt8>) { self.bytes.append(contentsOf: bytes) }
}

package final class DiscardingSink: ByteSink {
    package init() {}
    package func write(_ bytes: ArraySlice<UInt8>) {}
}

/// Combines small writes into large ones. The caller must `flush`, or the last bytes are lost.
package final class BufferedSink: ByteSink {
    private let sink: any ByteSink
    private var pending = Bytes()

    package init(_ sink: any ByteSink) { self.sink = sink }

    package func write(_ bytes: ArraySlice<UInt8>) throws {
        pending.append(contentsOf: bytes)
        if pending.count >= 64 << 10 { try flush() }
    }

    package func flush() throws {
        defer { pending.removeAll(keepingCapacity: true) }
        try sink.write(pending)
    }
}

/// Tells `observer` the size of each read from `source`.
package final class ObservedSource: ByteSource {
    private let source: any ByteSource
    private let observer: (Int) throws -> Void

    package init(_ source: any ByteSource, observer: @escaping (Int) throws -> Void) {
        self.source = source
        self.observer = observer
    }

    package func read(into buffer: inout Bytes, _ range: Range<Int>) throws -> Int {
        let count = try source.read(into: &buffer, range)
        try observer(count)
        return count
    }
}
