import Glibc
import VaultBasics

extension Process {
    /// Where the `PATH` has `program`, if it has.
    package static func locate(_ program: String) -> String? {
        let places = (variable("PATH") ?? "/usr/bin:/bin").split(separator: ":").map { Path.join(String($0), program) }
        return (program.contains("/") ? [program] : places).first {
            access($0, X_OK) == 0 && FileStatus(path: $0)?.kind == .file
        }
    }

    /// Runs a command that a person works with, on `terminal` if there is one, and throws unless it succeeds.
    ///
    /// Ctrl-C is the command's to handle meanwhile. Any other request to stop ends the command too.
    package static func interact(_ arguments: [String], name: String, environment: [Bytes], on terminal: Terminal?)
        throws
    {
        let handlers = [SIGINT, SIGQUIT].filter { !Signal.isIgnored($0) }.map { ($0, Signal.handle($0) { _ in }) }
        defer { for case (let number, var action) in handlers { sigaction(number, &action, nil) } }
        // If SIGCHLD stayed ignored, the kernel would discard the exit status.
        signal(SIGCHLD, SIG_DFL)
        let child = try spawn(arguments.map(\.bytes), name: name, environment: environment) { actions in
            posix_spawn_file_actions_adddup2(&actions, terminal?.channel.descriptor ?? 0, 0)
            posix_spawn_file_actions_adddup2(&actions, terminal?.channel.descriptor ?? 2, 1)
        }
        var status: Int32 = 0
        do { try blockingCall("wait for \(name)") { waitpid(child, &status, 0) } } catch {
            end(child)
            throw error
        }
        guard status == 0 else { throw VaultError(.failed, "\(name) \(ending(status))", remedy: "try again") }
    }

    /// Asks a child to end, and kills it if it does not.
    static func end(_ child: pid_t) {
        // `Backoff` would throw at once during an interruption, and leave the command no time to clean up.
        for signal in [SIGTERM, SIGKILL] {
            Glibc.kill(child, signal)
            for _ in 0..<100 {
                guard waitpid(child, nil, WNOHANG) == 0 else { return }
                Clock.sleep(.milliseconds(2))
            }
        }
    }

    /// A status from `waitpid`, in words.
    static func ending(_ status: Int32) -> String {
        status & 0x7f == 0 ? "exited with status \(status >> 8 & 0xff)" : "was killed by signal \(status & 0x7f)"
    }

    /// Starts `arguments[0]`, which is looked up on the `PATH`, with the descriptors that `arrange` sets up.
    static func spawn(
        _ arguments: [Bytes], name: String, environment: [Bytes], isDetached: Bool = false,
        arrange: (inout posix_spawn_file_actions_t) -> Void
    ) throws -> pid_t {
        var actions = posix_spawn_file_actions_t()
        posix_spawn_file_actions_init(&actions)
        defer { posix_spawn_file_actions_destroy(&actions) }
        arrange(&actions)
        var attributes = posix_spawnattr_t()
        posix_spawnattr_init(&attributes)
        defer { posix_spawnattr_destroy(&attributes) }
        // POSIX_SPAWN_SETSID, which Glibc does not export: a session of its own has no terminal.
        if isDetached { posix_spawnattr_setflags(&attributes, 0x80) }
        let (argv, envp) = (CStringList(arguments), CStringList(environment))
        var started = pid_t()
        let code = withCallersUmask {
            posix_spawnp(&started, argv.pointers[0]!, &actions, &attributes, argv.pointers, envp.pointers)
        }
        extendLifetime((argv, envp))
        guard code == 0 else { throw VaultError.system(code, "run \(name)").asUsageIfBadPath }
        return started
    }
}

/// A null-terminated list of C strings, as `exec` and `posix_spawn` take.
final class CStringList {
    let pointers: [UnsafeMutablePointer<CChar>?]

    init(_ strings: [Bytes]) { pointers = strings.map { strdup($0.map(CChar.init(bitPattern:)) + [0]) } + [nil] }
    deinit { for pointer in pointers { free(pointer) } }
}
