import Glibc
import VaultBasics

/// The standard output of a command that this process runs. Reading its end throws if the command failed.
package final class CommandOutput: ByteSource {
    private let pipe: Channel
    private let name: String
    private var child: pid_t?
    private var status: Int32 = 0

    /// Starts `arguments[0]`, which is looked up on the `PATH`.
    ///
    /// - Parameters:
    ///   - arguments: The program and its arguments.
    ///   - name: The command's name in error messages.
    ///   - environment: All of the command's variables, as `NAME=value`.
    ///   - sharingInput: Whether it may read this process's standard input.
    package init(_ arguments: [Bytes], name: String, environment: [Bytes], sharingInput: Bool) throws {
        let ends = try Channel.pipe(name: "the output of \(name)")
        pipe = ends.read
        self.name = name

        child = try Process.spawn(arguments, name: name, environment: environment) { actions in
            posix_spawn_file_actions_adddup2(&actions, ends.write.descriptor, 1)
            if !sharingInput { posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0) }
        }
        extendLifetime(ends)
    }

    deinit {
        if let child { Process.end(child) }
    }

    package func read(into buffer: inout Bytes, _ range: Range<Int>) throws -> Int {
        try buffer.withUnsafeMutableBytes { try read(into: UnsafeMutableRawBufferPointer(rebasing: $0[range])) }
    }

    /// Reads at least one byte and returns how many, or returns 0 once the command has succeeded.
    package func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
        let count = try pipe.read(into: buffer)
        guard count == 0 else { return count }
        if let child { try blockingCall("wait for \(name)") { waitpid(child, &status, 0) } }
        child = nil
        guard status != 0 else { return 0 }
        throw VaultError(
            .failed, "\(name) \(Process.ending(status))", remedy: "run it alone to see why; its output was not used")
    }
}
