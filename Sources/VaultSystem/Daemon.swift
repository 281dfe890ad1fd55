import CVaultSystem
import Glibc
import VaultBasics

/// A copy of this program that outlives the one that starts it.
package enum Daemon {
    /// Starts this executable in a session of its own, with no variables, no terminal and no standard streams.
    ///
    /// - Parameter arguments: Its name, and then its arguments.
    package static func start(_ arguments: [String]) throws { try start(arguments, environment: [], streams: []) }

    /// Starts it with `request` as its input and `terminal` as its standard error, and returns what it passes to `reply`.
    package static func ask(_ arguments: [String], _ request: Bytes, environment: [Bytes], terminal: Terminal?) throws
        -> Bytes
    {
        func exchange() throws -> Channel {
            let (input, output) = try (Channel.pipe(), Channel.pipe())
            try start(
                arguments, environment: environment,
                streams: [input.read, output.write] + (terminal.map { [$0.channel] } ?? []))
            // A signal here would cut the request short, and the daemon would take a part of it for the whole.
            try Interruption.postponed { try input.write.write(request) }
            return output.read
        }
        return try exchange().read(upTo: 4096)
    }

    /// In the daemon: answers `ask`, which then returns.
    package static func reply(_ text: String) {
        Channel.standardOutput.say(text)
        dup2(0, 1)
    }

    private static func start(_ arguments: [String], environment: [Bytes], streams: [Channel]) throws {
        var actions = posix_spawn_file_actions_t()
        posix_spawn_file_actions_init(&actions)
        defer { posix_spawn_file_actions_destroy(&actions) }
        for stream: Int32 in 0...2 { posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0) }
        for (number, stream) in zip(0..., streams) {
            posix_spawn_file_actions_adddup2(&actions, stream.descriptor, Int32(number))
        }

        var attributes = posix_spawnattr_t()
        posix_spawnattr_init(&attributes)
        defer { posix_spawnattr_destroy(&attributes) }
        var signals = sigset_t()
        posix_spawnattr_setsigmask(&attributes, &signals)
        sigfillset(&signals)
        posix_spawnattr_setsigdefault(&attributes, &signals)
        posix_spawnattr_setflags(&attributes, Int16(shim_spawn_setsid | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF))

        let (argv, envp) = (CStringList(arguments.map(\.bytes)), CStringList(environment))
        let program = access("/proc/self/exe", F_OK) == 0 ? "/proc/self/exe" : String(cString: shim_executable())
        let code = posix_spawn(nil, program, &actions, &attributes, argv.pointers, envp.pointers)
        extendLifetime((argv, envp, streams))
        guard code == 0 else { throw VaultError.system(code, "start \(arguments[0])") }
    }

    /// In the daemon: closes inherited descriptors, leaves the working directory, and sets its name in `ps`.
    package static func detach(name: String) {
        let open = (try? DiskDirectory(path: "/proc/self/fd").entries().compactMap { Int32($0) }) ?? Array(3..<65536)
        for descriptor in open where descriptor > 2 { close(descriptor) }
        _ = chdir("/")
        _ = shim_set_name(name)
    }
}
