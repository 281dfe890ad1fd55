import VaultBasics
import VaultCrypto
import VaultSystem

/// Hashes a stream on a thread of its own, so that the reader or writer of a large backup does not wait for that.
private final class ArchiveHash {
    private struct Queue {
        var waiting: [Bytes] = []
        var spare: [Bytes] = []
        var isClosed = false
    }

    /// Only one thread at a time touches the hash: the worker while it runs, and otherwise the owner.
    private struct Handover: @unchecked Sendable { let hash = StreamHash() }

    private static let batchSize = 256 << 10

    private let shared = Handover()
    private let queue = Monitor(Queue())
    private var worker: WorkerThread?
    private var batch = Bytes()

    deinit { stopWorker() }

    func write(_ bytes: ArraySlice<UInt8>) {
        batch += bytes
        guard batch.count >= Self.batchSize else { return }
        if worker == nil, WorkerThread.usableCores > 1 { startWorker() }
        guard worker != nil else {
            shared.hash.write(batch[...])
            return batch.removeAll(keepingCapacity: true)
        }
        batch = queue.update(when: { $0.waiting.count < 4 }) {
            $0.waiting.append(batch)
            return $0.spare.popLast() ?? []
        }
        batch.removeAll(keepingCapacity: true)
    }

    func finish() -> Bytes {
        stopWorker()
        shared.hash.write(batch[...])
        return shared.hash.finish()
    }

    private func startWorker() {
        worker = WorkerThread { [queue, shared] in
            while var next = queue.update(
                when: { $0.isClosed || !$0.waiting.isEmpty }, { $0.waiting.isEmpty ? nil : $0.waiting.removeFirst() })
            {
                shared.hash.write(next[...])
                queue.update { $0.spare.append(exchange(&next, with: [])) }
            }
        }
    }

    private func stopWorker() {
        queue.update { $0.isClosed = true }
        worker.take()?.join()
    }
}

/// Passes a tar on, and hashes it until `finish`.
final class HashedSink: ByteSink {
    private let sink: any ByteSink
    private var hash: ArchiveHash? = ArchiveHash()

    init(_ sink: any ByteSink) { self.sink = sink }

    func write(_ bytes: ArraySlice<UInt8>) throws {
        hash?.write(bytes)
        try sink.write(bytes)
    }

    func finish() -> Bytes { hash.take()?.finish() ?? [] }
}

/// The same for a tar that is read.
final class HashedSource: ByteSource {
    private let source: any ByteSource
    private var hash: ArchiveHash?
    /// How many more bytes may be other than zero.
    private var allowance = Int.max

    init(_ source: any ByteSource, isHashing: Bool) { (self.source, hash) = (source, isHashing ? ArchiveHash() : nil) }

    func read(into buffer: inout Bytes, _ range: Range<Int>) throws -> Int {
        let count = try source.read(into: &buffer, range)
        hash?.write(buffer[range.prefix(count)])
        guard count <= allowance || buffer[range.prefix(count)].dropFirst(allowance).allSatisfy({ $0 == 0 }) else {
            throw VaultError(.damaged, "the backup goes on after its signature", remedy: .advice(.useUnchangedBackup))
        }
        allowance = max(0, allowance - count)
        return count
    }

    /// Returns the hash. After `count` more bytes, only the zeros that end a tar may follow.
    func finish(allowing count: Int) -> Bytes {
        allowance = count
        return hash.take()?.finish() ?? []
    }
}
