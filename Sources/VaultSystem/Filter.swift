import Glibc
import VaultBasics

/// A command that this process feeds and reads at once, through pipes. It is killed if it is dropped unfinished.
package final class Filter {
    /// The command has ended with a status other than 0.
    package struct Failure: Error {
        /// The start of what it wrote to standard error.
        package let message: String
    }

    private static let messageLimit = 4096
    /// The descriptor at which the command finds the first of its files.
    private static let firstFile: Int32 = 3

    private var input: Channel?
    private let output: Channel
    private var errors: Channel?
    private var message = Bytes()
    private var child: pid_t?
    private var buffer = Bytes(zeros: 64 << 10)

    /// The path by which the command opens one of its `files`.
    package static func path(ofFile index: Int) -> String { "/dev/fd/\(Int(firstFile) + index)" }

    /// Starts `arguments[0]`, which is looked up on the `PATH`.
    package init(_ arguments: [String], files: [MemoryFile], environment: [Bytes], mayPrompt: Bool) throws {
        let (name, pipes) = (arguments[0].quoted, try (0..<3).map { _ in try Channel.pipe() })
        (input, output, errors) = (pipes[0].write, pipes[1].read, pipes[2].read)
        try call("set up a pipe") { fcntl(pipes[0].write.descriptor, F_SETFL, O_NONBLOCK) }
        child = try Process.spawn(arguments.map(\.bytes), name: name, environment: environment, isDetached: !mayPrompt)
        { actions in
            let ends = [pipes[0].read, pipes[1].write, pipes[2].write] + files.map(\.channel)
            for (number, end) in zip(0..., ends) {
                posix_spawn_file_actions_adddup2(&actions, end.descriptor, Int32(number))
            }
        }
        extendLifetime((pipes, files))
    }

    /// The command must not take the end of its input for the end of what was meant.
    deinit {
        guard let child else { return }
        kill(child, SIGKILL)
        waitpid(child, nil, 0)
    }

    package var takesInput: Bool { input != nil }
    package func endInput() { input = nil }

    /// Waits until the command takes some of `pending`, which it then drops, or has output.
    ///
    /// - Returns: The output, which may be empty, or nil once the command has succeeded.
    package func exchange(_ pending: inout ArraySlice<UInt8>) throws -> ArraySlice<UInt8>? {
        guard child != nil else { return nil }
        var watched = [(pending.isEmpty ? nil : input, POLLOUT), (errors, POLLIN), (output, POLLIN)].map {
            pollfd(fd: $0?.descriptor ?? -1, events: Int16($1), revents: 0)
        }
        try blockingCall("wait for a command") { poll(&watched, 3, -1) }
        if watched[0].revents != 0 {
            let count = pending.withUnsafeBytes { Glibc.write(watched[0].fd, $0.baseAddress, $0.count) }
            // If it has stopped reading, its status will say why.
            if count >= 0 { pending = pending.dropFirst(count) } else if errno == EPIPE { input = nil }
        }
        if watched[1].revents != 0 { try readErrors() }
        guard watched[2].revents != 0 else { return [] }
        let count = try output.read(into: &buffer, buffer.indices)
        if count == 0 { try finish() }
        return count == 0 ? nil : buffer[..<count]
    }

    private func readErrors() throws {
        var part = Bytes(zeros: Self.messageLimit)
        let count = try errors?.read(into: &part, part.indices) ?? 0
        message += part.prefix(min(count, Self.messageLimit - message.count))
        if count == 0 { errors = nil }
    }

    private func finish() throws {
        input = nil
        while errors != nil { try readErrors() }
        var status: Int32 = 0
        if let child { try blockingCall("wait for a command") { waitpid(child, &status, 0) } }
        child = nil
        guard status == 0 else { throw Failure(message: String(decoding: message, as: UTF8.self)) }
    }
}
