/// Computes something of each row on every core, and hands rows and results back in order, on the caller's thread.
package final class RowPipeline<Row: Sendable, Output: Sendable> {
    /// One thread at a time owns a batch, and `Pipeline` hands it over under its lock.
    private final class Batch: @unchecked Sendable {
        var rows: [Row] = []
        var size = 0
        var outputs: [Output] = []
        /// What the row after the last output threw.
        var failure: (any Error)?

        /// Enough to make a hand-over between threads cheap, and little enough to bound memory.
        var isFull: Bool { rows.count == 128 || size >= 256 << 10 }
    }

    private let pipeline: Pipeline<Batch>
    private var batch = Batch()
    private var hasFailed = false

    package init(_ work: @escaping @Sendable (Row) throws -> Output) {
        pipeline = Pipeline { batch in
            do { for row in batch.rows { batch.outputs.append(try work(row)) } } catch { batch.failure = error }
        }
    }

    /// Takes a row of `size` bytes, and calls `each` for some earlier ones.
    package func add(_ row: Row, size: Int, each: (Row, Output) throws -> Void) throws {
        batch.rows.append(row)
        batch.size += size
        if batch.isFull { try send(isLast: false, each) }
    }

    /// Calls `each` for the rows that are left. Once it or the work has thrown, no later row is handed back.
    package func finish(each: (Row, Output) throws -> Void) throws {
        if !hasFailed { try send(isLast: true, each) }
    }

    private func send(isLast: Bool, _ each: (Row, Output) throws -> Void) throws {
        pipeline.submit(exchange(&batch, with: Batch()), isLast: isLast)
        do {
            while isLast || pipeline.isFull, let done = pipeline.takeOldest() {
                for (row, output) in zip(done.rows, done.outputs) {
                    try Interruption.check()
                    try each(row, output)
                }
                if let failure = done.failure { throw failure }
            }
        } catch {
            hasFailed = true
            throw error
        }
    }
}
