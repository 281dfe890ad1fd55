import VaultSystem

/// Encrypts or decrypts the batches of one stream on every core. It numbers their chunks, and reuses their buffers.
final class ChunkPipeline {
    private let pipeline: Pipeline<ChunkBatch>
    private var spare: [ChunkBatch] = []
    private var nextChunk = 0

    init(work: @escaping @Sendable (ChunkBatch) -> Void) { pipeline = Pipeline(work: work) }

    var isFull: Bool { pipeline.isFull }

    /// An empty batch for the next position in the stream.
    func makeBatch() -> ChunkBatch {
        let batch = spare.popLast() ?? ChunkBatch()
        batch.inputCount = 0
        batch.firstChunk = nextChunk
        nextChunk += ChunkBatch.chunks
        return batch
    }

    func submit(_ batch: ChunkBatch) { pipeline.submit(batch, isLast: batch.isLast) }
    func takeOldest() -> ChunkBatch? { pipeline.takeOldest() }
    func recycle(_ batch: ChunkBatch) { spare.append(batch) }
}
