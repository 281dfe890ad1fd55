import CVaultSystem
import Glibc

/// A thread that receives no signals, so that they always interrupt the thread that does the I/O.
package struct WorkerThread {
    private let handle: pthread_t

    /// How many cores work may be spread over.
    ///
    /// A thread's stack and heap count against `ulimit -v` and `ulimit -d`, so under a tight one a single core does all.
    package static var usableCores: Int {
        shim_memory_limit() < 2 << 30 ? 1 : max(1, Int(shim_processor_count()))
    }

    /// Starts a thread, or returns nil if the system cannot make another.
    package init?(_ body: @escaping @Sendable () -> Void) {
        let work = Unmanaged.passRetained(Work(body))
        var handle = pthread_t()
        let start: @convention(c) (UnsafeMutableRawPointer?) -> UnsafeMutableRawPointer? = { work in
            if let work { Unmanaged<Work>.fromOpaque(work).takeRetainedValue().body() }
            return nil
        }
        guard Signal.blockingAll({ pthread_create(&handle, nil, start, work.toOpaque()) }) == 0 else {
            work.release()
            return nil
        }
        self.handle = handle
    }

    package func join() { pthread_join(handle, nil) }

    private final class Work {
        let body: @Sendable () -> Void
        init(_ body: @escaping @Sendable () -> Void) { self.body = body }
    }
}

/// State that threads share, and can wait on.
package final class Monitor<State>: @unchecked Sendable {
    private let mutex = UnsafeMutablePointer<pthread_mutex_t>.allocate(capacity: 1)
    private let changed = UnsafeMutablePointer<pthread_cond_t>.allocate(capacity: 1)
    private var state: State

    package init(_ state: State) {
        self.state = state
        pthread_mutex_init(mutex, nil)
        pthread_cond_init(changed, nil)
    }

    deinit {
        pthread_cond_destroy(changed)
        pthread_mutex_destroy(mutex)
        changed.deallocate()
        mutex.deallocate()
    }

    /// Waits until `ready` holds, then runs `body` under the lock and wakes the other waiters.
    package func update<Value>(when ready: (State) -> Bool = { _ in true }, _ body: (inout State) -> Value) -> Value {
        pthread_mutex_lock(mutex)
        while !ready(state) { pthread_cond_wait(changed, mutex) }
        let value = body(&state)
        pthread_mutex_unlock(mutex)
        pthread_cond_broadcast(changed)
        return value
    }
}
