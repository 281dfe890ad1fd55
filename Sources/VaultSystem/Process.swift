import CVaultSystem
import Glibc
import Synchronization
import VaultBasics

/// This process and the machine that it runs on.
package enum Process {
    /// Sets up a process that will handle secrets. Only a program may call this, never a library.
    package static func harden() {
        _ = shim_forbid_dumps()
        // Swift's crash handler hands our memory to a `swift-backtrace` program, and a binary with the runtime
        // linked in looks for that in the current directory.
        for number in [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP] { signal(number, SIG_DFL) }
        // If a standard stream is closed, a vault file could get its descriptor and be overwritten by our output.
        // So /dev/null takes it, opened in the opposite direction so that using the stream still fails.
        for descriptor: Int32 in 0...2 where fcntl(descriptor, F_GETFD) == -1 {
            _ = open("/dev/null", descriptor == 0 ? O_WRONLY : O_RDONLY)
        }
        // A umask that takes away the owner's own permissions would make a vault that nobody can open.
        let mask = umask(0o077)
        umask(mask & 0o077)
        callersUmask.store(mask, ordering: .relaxed)
        Interruption.install()
    }

    /// Runs `start` under the umask that this process was given, so that the command that it starts inherits that.
    static func withCallersUmask<Value>(_ start: () -> Value) -> Value {
        let mask = callersUmask.load(ordering: .relaxed)
        guard mask & 0o700 != 0 else { return start() }
        let own = umask(mask)
        defer { umask(own) }
        return start()
    }

    /// The arguments as they were given, program name first. They need not be UTF-8.
    ///
    /// Swift's `CommandLine` looks for them below `environ` and in `/proc`. It finds none where a preloaded library
    /// has called `setenv`, or `/proc` is not mounted.
    package static var arguments: [Bytes] { strings(vaultctl_arguments()) }

    /// The environment as `NAME=value` entries, without those whose name starts with one of `prefixes`.
    package static func environment(without prefixes: String...) -> [Bytes] {
        strings(environ) { entry in prefixes.allSatisfy { strncmp(entry, $0, $0.utf8.count) != 0 } }
    }

    /// The value of an environment variable, unless it is unset or empty.
    package static func variable(_ name: String) -> String? {
        withVariable(name) { String(decoding: $0, as: UTF8.self) }.flatMap { $0.isEmpty ? nil : $0 }
    }

    /// Lends the bytes of an environment variable, if it is set, without copying them.
    package static func withVariable<Value>(
        _ name: String, _ body: (UnsafeRawBufferPointer) throws -> Value
    ) rethrows -> Value? {
        guard let value = getenv(name) else { return nil }
        return try body(UnsafeRawBufferPointer(start: value, count: strlen(value)))
    }

    /// The processes of `users` whose arguments start with `words`.
    package static func find(_ words: [String], ofUsers users: [UInt32]) -> [Int32] {
        let start = words.map { $0 + "\0" }.joined().bytes
        func read(_ pid: Int32, _ file: String) -> Bytes {
            (try? Channel.reading("/proc/\(pid)/\(file)").read(upTo: 16 << 10)) ?? []
        }
        func user(of pid: Int32) -> UInt32? {
            let lines: [Substring] = String(decoding: read(pid, "status"), as: UTF8.self).split(separator: "\n")
            guard let line = lines.first(where: { $0.hasPrefix("Uid:") }) else { return nil }
            let ids: [Substring] = line.split(whereSeparator: \.isWhitespace)
            return ids.count > 2 ? UInt32(ids[2]) : nil
        }
        let names: [String] = (try? DiskDirectory(path: "/proc").entries()) ?? []
        return names.compactMap { Int32($0) }.filter { pid in
            read(pid, "cmdline").starts(with: start) && users.contains { $0 == user(of: pid) }
        }
    }

    /// Sends SIGKILL, and returns whether it was delivered or the process had already ended.
    package static func kill(_ pid: Int32) -> Bool { pid > 0 && (Glibc.kill(pid, SIGKILL) == 0 || errno == ESRCH) }

    /// The commit that this program was built from, or "unknown".
    package static var commit: String { String(cString: vaultctl_commit()) }
    /// The version of the C library that is in use.
    package static var libraryVersion: String { String(cString: shim_libc_version()) }

    package static var userID: UInt32 { geteuid() }

    package static var homeDirectory: String? {
        variable("HOME") ?? getpwuid(geteuid())?.pointee.pw_dir.map { String(cString: $0) }
    }

    package static var hostName: String {
        var name = utsname()
        uname(&name)
        return withUnsafeBytes(of: name.nodename) { String(decoding: $0.prefix { $0 != 0 }, as: UTF8.self) }
    }

    package static func exit(_ status: Int32) -> Never { Glibc.exit(status) }

    private static func strings(
        _ list: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>,
        where isWanted: (UnsafePointer<CChar>) -> Bool = { _ in true }
    ) -> [Bytes] {
        var strings: [Bytes] = []
        var cursor = list
        while let string = cursor.pointee {
            if isWanted(string) {
                var bytes = Bytes(zeros: strlen(string))
                memcpy(&bytes, string, strlen(string))
                strings.append(bytes)
            }
            cursor += 1
        }
        return strings
    }
}

private let callersUmask = Atomic<mode_t>(0)
