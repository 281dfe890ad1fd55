import Glibc
import Synchronization

/// Thrown at the next safe point after a signal has asked the process to stop.
///
/// Unwinding, rather than dying in the handler, is what restores the terminal and removes unfinished files.
package struct Interruption: Error {
    package let signal: Int32

    /// Turns the signals that ask for an exit into this error. A second such signal ends the process at once.
    package static func install() {
        for number in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] where !Signal.isIgnored(number) {
            Signal.handle(number) { number in
                if pendingSignal.exchange(number, ordering: .relaxed) != 0 {
                    HiddenTyping.restore()
                    Signal.die(of: number)
                }
                // A signal that lands just before a blocking call would go unnoticed; the alarm breaks that call.
                Signal.handle(SIGALRM) { _ in alarm(1) }
                alarm(1)
            }
        }
        // A closed pipe and a file size limit become errors like any other.
        for number in [SIGPIPE, SIGXFSZ] where !Signal.isIgnored(number) { Signal.handle(number) { _ in } }
    }

    /// Keeps a second signal from ending the process, for one that must clean up whatever happens.
    package static func tolerateRepeats() {
        for number in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
            Signal.handle(number) { pendingSignal.store($0, ordering: .relaxed) }
        }
    }

    static var isPending: Bool { pendingSignal.load(ordering: .relaxed) != 0 }

    package static func check() throws {
        let signal = pendingSignal.load(ordering: .relaxed)
        if signal != 0 && postponements.load(ordering: .relaxed) == 0 { throw Interruption(signal: signal) }
    }

    /// Runs `body` to its end even if a signal has come, so that it can clean up after interrupted work.
    package static func postponed<Value>(_ body: () throws -> Value) rethrows -> Value {
        postponements.add(1, ordering: .relaxed)
        defer { postponements.subtract(1, ordering: .relaxed) }
        return try body()
    }

    /// Ends the process as the signal would have, so that the shell sees why.
    package func exit() -> Never { Signal.die(of: signal) }

    /// SIGPIPE, for when the reader of the output has gone.
    package static let brokenPipe = Interruption(signal: SIGPIPE)

}

private let pendingSignal = Atomic<Int32>(0)
private let postponements = Atomic(0)

enum Signal {
    /// Installs a handler that makes blocking calls return `EINTR`, and returns the action that it replaced.
    @discardableResult static func handle(_ number: Int32, _ handler: @convention(c) (Int32) -> Void) -> sigaction {
        var action = sigaction()
        var previous = sigaction()
        action.__sigaction_handler.sa_handler = handler
        sigaction(number, &action, &previous)
        return previous
    }

    /// Runs `body` with every signal blocked in this thread.
    static func blockingAll<Value>(_ body: () -> Value) -> Value {
        var (all, previous) = (sigset_t(), sigset_t())
        sigfillset(&all)
        pthread_sigmask(SIG_SETMASK, &all, &previous)
        defer { pthread_sigmask(SIG_SETMASK, &previous, nil) }
        return body()
    }

    static func isIgnored(_ number: Int32) -> Bool { handler(of: number) == 1 }
    static func hasDefaultAction(_ number: Int32) -> Bool { handler(of: number) == 0 }

    private static func handler(of number: Int32) -> Int {
        var action = sigaction()
        sigaction(number, nil, &action)
        return unsafeBitCast(action.__sigaction_handler.sa_handler, to: Int.self)
    }

    static func die(of number: Int32) -> Never {
        signal(number, SIG_DFL)
        var only = sigset_t()
        sigemptyset(&only)
        sigaddset(&only, number)
        pthread_sigmask(SIG_UNBLOCK, &only, nil)
        raise(number)
        _exit(128 + number)
    }
}
