/// Works on batches on every core, and returns them in order. All I/O stays on the caller's thread.
///
/// One thread at a time owns a batch. It is handed over under a lock, and is the caller's again once it is taken back.
package final class Pipeline<Batch: AnyObject & Sendable> {
    private struct Queue {
        var waiting: [Batch] = []
        var finished: [ObjectIdentifier] = []
        var isClosed = false
    }

    private let work: @Sendable (Batch) -> Void
    private let queue = Monitor(Queue())
    private var workers: [WorkerThread]?
    private var inFlight: [Batch] = []

    package init(work: @escaping @Sendable (Batch) -> Void) { self.work = work }

    deinit {
        queue.update { $0.isClosed = true }
        for worker in workers ?? [] { worker.join() }
    }

    /// Whether the caller should take a batch back before it submits another. This is what bounds memory.
    package var isFull: Bool { inFlight.count >= min(2 * (workers?.count ?? 0) + 2, 10) }

    package func submit(_ batch: Batch, isLast: Bool) {
        // The caller's thread also works on batches, so a single batch needs no extra thread.
        if workers == nil && !isLast { startWorkers(min(WorkerThread.usableCores, 8) - 1) }
        inFlight.append(batch)
        queue.update { $0.waiting.append(batch) }
    }

    /// Returns the oldest batch once it is finished, working on others meanwhile, or nil if there is none.
    package func takeOldest() -> Batch? {
        guard !inFlight.isEmpty else { return nil }
        let oldest = inFlight.removeFirst()
        let id = ObjectIdentifier(oldest)
        while true {
            let other = queue.update(when: { $0.finished.contains(id) || !$0.waiting.isEmpty }) {
                queue -> Batch? in
                guard let index = queue.finished.firstIndex(of: id) else { return queue.waiting.removeFirst() }
                queue.finished.remove(at: index)
                return nil
            }
            guard let other else { return oldest }
            work(other)
            queue.update { $0.finished.append(ObjectIdentifier(other)) }
        }
    }

    private func startWorkers(_ count: Int) {
        workers = (0..<count).compactMap { [queue, work] _ in
            WorkerThread {
                while let batch = queue.update(
                    when: { $0.isClosed || !$0.waiting.isEmpty }, { $0.isClosed ? nil : $0.waiting.removeFirst() })
                {
                    work(batch)
                    queue.update { $0.finished.append(ObjectIdentifier(batch)) }
                }
            }
        }
    }
}
