import Basics
import CSystem
import Glibc

/// Rewrites a stream, and may hold some of it back until more has come.
package protocol StreamFilter: AnyObject {
    func pass(_ bytes: ArraySlice<UInt8>) -> Bytes
    /// Whatever was held back, now that the stream has ended.
    func finish() -> Bytes
}

/// Runs a command with its output filtered, and in all else acts as if the command had replaced this process.
///
/// It forks, so the process must have no other thread.
package final class Supervisor {
    private struct Stream {
        let pipe: Channel
        let filter: any StreamFilter
        let destination: Channel
    }

    private var streams: [Stream] = []
    private var buffer = Bytes(zeros: 64 << 10)
    /// The first failure to pass output on, other than a reader that left.
    private var loss: (any Error)?
    private var isDetached = false

    /// Returns the command's exit code, or throws the signal that killed it as an `Interruption`.
    package static func run(_ invocation: consuming Invocation, filter: () -> any StreamFilter) throws -> Int32 {
        let supervisor = Supervisor()
        let wake = try pipe()
        defer { extendLifetime(wake) }
        try supervisor.start(invocation, wake: wake.write, filter: filter)
        while true {
            guard let status = SignalForwarding.status else {
                supervisor.pumpReady(or: wake.read)
                continue
            }
            supervisor.drain()
            if !supervisor.streams.isEmpty { supervisor.detach() }
            if let loss = supervisor.loss { throw loss }
            guard status & 0x7f == 0 else { throw Interruption(signal: status & 0x7f) }
            return status >> 8 & 0xff
        }
    }

    private func start(_ invocation: consuming Invocation, wake: Channel, filter: () -> any StreamFilter) throws {
        // Streams that go to one place share a pipe, which keeps their order.
        let places = try [Int32(1), 2].map { try FileStatus(of: $0, path: "the output").identity }
        let output = try Self.pipe()
        let errors = places[0] == places[1] ? output : try Self.pipe()
        streams = [Stream(pipe: output.read, filter: filter(), destination: .standardOutput)]
        if errors.read !== output.read {
            streams.append(Stream(pipe: errors.read, filter: filter(), destination: .standardError))
        }

        var all = sigset_t()
        var none = sigset_t()
        sigfillset(&all)
        sigemptyset(&none)
        pthread_sigmask(SIG_SETMASK, &all, nil)
        defer { pthread_sigmask(SIG_SETMASK, &none, nil) }
        try Interruption.check()
        // Were this signal ignored, the kernel would discard the status.
        signal(SIGCHLD, SIG_DFL)

        let parent = getpid()
        var report = Optional(try Self.pipe())
        let child = try call("start a process") { shim_fork() }
        if child == 0 {
            // SIGKILL cannot be forwarded, so the kernel is asked to do it.
            guard shim_die_with_parent() == 0, getppid() == parent else { Signal.die(of: SIGKILL) }
            dup2(output.write.descriptor, 1)
            dup2(errors.write.descriptor, 2)
            Invocation.resetSignals()
            try? report?.write.write([UInt8(truncatingIfNeeded: invocation.execute().code)])
            _exit(127)
        }
        extendLifetime((output, errors))
        SignalForwarding.start(to: child, wake: wake.descriptor)
        // The pipe closes unwritten when the command has started.
        let verdict = report.take()?.read
        if let code = try verdict?.read(upTo: 1).first {
            waitpid(child, nil, 0)
            throw Invocation.Failure(code: Int32(code))
        }
        // Whatever feeds the command must notice when the command closes its input.
        close(0)
    }

    /// Waits for output or for `wake`, and passes on what there is.
    private func pumpReady(or wake: Channel?) {
        var requests = (streams.map(\.pipe) + [wake].compactMap(\.self)).map(Self.request)
        guard poll(&requests, nfds_t(requests.count), -1) > 0 else { return }
        for (stream, request) in zip(streams, requests) where request.revents != 0 { pump(stream) }
    }

    /// Passes on one read and returns its size, or ends the stream and returns 0.
    @discardableResult private func pump(_ stream: Stream) -> Int {
        do {
            let count = try stream.pipe.read(into: &buffer, buffer.indices)
            try stream.destination.write(count > 0 ? stream.filter.pass(buffer[..<count]) : stream.filter.finish())
            if count > 0 { return count }
        } catch {
            if (error as? VaultError)?.isBrokenPipe != true { loss = loss ?? error }
        }
        // With the pipe closed, the command learns that its reader has gone as it would have directly.
        streams.removeAll { $0.pipe === stream.pipe }
        if isDetached || stream.destination === Channel.standardOutput { close(stream.destination.descriptor) }
        return 0
    }

    /// Passes on all that was written before the command ended, and ends each stream that nobody else holds.
    private func drain() {
        for stream in streams {
            var left = Int(shim_unread_count(stream.pipe.descriptor))
            while left > 0 || Self.hasNoWriter(stream.pipe), case let count = pump(stream), count > 0 { left -= count }
        }
    }

    /// Leaves a copy of this process to serve those that the command left in the background, for as long as they hold
    /// its output. To wait for them could take for ever, and to leave would kill them at their next write.
    private func detach() {
        guard shim_fork() == 0 else { return }
        isDetached = true
        for number in [SIGHUP, SIGINT, SIGQUIT] { signal(number, SIG_IGN) }
        signal(SIGTERM, SIG_DFL)
        if !streams.contains(where: { $0.destination === Channel.standardError }) { close(2) }
        while !streams.isEmpty { pumpReady(or: nil) }
        _exit(0)
    }

    private static func hasNoWriter(_ pipe: Channel) -> Bool {
        var request = request(pipe)
        _ = try? call("poll") { poll(&request, 1, 0) }
        return request.revents & Int16(POLLHUP) != 0
    }

    private static func request(_ channel: Channel) -> pollfd {
        pollfd(fd: channel.descriptor, events: Int16(POLLIN), revents: 0)
    }

    private static func pipe() throws -> (read: Channel, write: Channel) {
        var ends: [Int32] = [0, 0]
        try call("make a pipe") { Glibc.pipe(&ends) }
        for end in ends { _ = fcntl(end, F_SETFD, FD_CLOEXEC) }
        return (Channel(ends[0], name: "the command's output"), Channel(ends[1], name: "a pipe"))
    }
}
