import Glibc
import Synchronization
import VaultBasics
import VaultSystem

/// A fresh directory, and a clean environment in which to run `vaultctl` there.
///
/// The directory is the working directory, `$HOME` and `$SANDBOX`. When the sandbox goes, so do the directory and
/// every process that is still in the process group of a command. Commands have no terminal unless they ask for one.
package final class Sandbox {
    /// The program under test: `$VAULTCTL_TEST_BINARY`, or else the `vaultctl` beside the test executable.
    package static let binary = Path.resolved(
        Process.variable("VAULTCTL_TEST_BINARY")
            ?? Path.join(Path.split(Path.resolved("/proc/self/exe")).parent, "vaultctl"))

    package let root: String
    package var environment: [String: String]
    /// How long any one wait may take before the command is killed and the test fails. It is there to end a hang, so it
    /// is far longer than a busy machine needs.
    package var timeout = Duration.seconds(600)

    /// The user that commands run as, where that is not the user of the tests.
    private var user: UInt32?
    private var processes: [Subprocess] = []

    /// Makes the sandbox. If it is `unprivileged`, file permissions bind its commands even when root runs the tests.
    package init(unprivileged: Bool = false) throws {
        // Not under `$TMPDIR`, which may be private, or too deep for the 107 bytes of a socket's path.
        var template = Array("/tmp/vc-XXXXXX".utf8CString)
        try checked(mkdtemp(&template) == nil ? -1 : 0, "make a sandbox")
        root = Path.resolved(template.dropLast().map(UInt8.init).text)
        user = unprivileged && Process.userID == 0 ? 65534 : nil
        environment = [
            "SANDBOX": root, "HOME": root, "TMPDIR": "\(root)/.tmp", "XDG_RUNTIME_DIR": "\(root)/.run",
            "XDG_DATA_HOME": "\(root)/.local/share", "XDG_STATE_HOME": "\(root)/.local/state",
            "XDG_CONFIG_HOME": "\(root)/.config", "XDG_CACHE_HOME": "\(root)/.cache",
            "PATH": "\(root)/.bin:\(Self.systemPath)", "LC_ALL": "C.UTF-8", "TZ": "UTC", "TERM": "xterm",
            // No test may reach the TPM or a security key of the machine that runs it.
            "VAULTCTL_TCTI": "device:\(root)/no-tpm", "VAULTCTL_FIDO2_DEVICE": "\(root)/security-key",
        ]
        for name in ["LD_LIBRARY_PATH", "LLVM_PROFILE_FILE"] { environment[name] = Process.variable(name) }
        try giveAway(root)
        for name in [".tmp", ".run", ".bin"] { try makeDirectory(name) }
        try installBinary()
    }

    /// A sandbox for a server that many tests share, which is waited for as long as its process lives.
    package static func forServer() throws -> Sandbox {
        let sandbox = try Sandbox()
        sandbox.timeout = .seconds(Int32.max)
        return sandbox
    }

    deinit {
        for process in processes { process.destroy() }
        try? Self.chore(
            #"rm -rf --one-file-system "$0" || { chmod -R u+rwX "$0"; rm -rf --one-file-system "$0"; }"#, root)
    }

    /// The absolute path of something in the sandbox.
    package func path(_ name: String) -> String { Path.isAbsolute(name) ? name : Path.join(root, name) }

    package func exists(_ name: String) -> Bool { FileStatus(path: path(name)) != nil }

    package func read(_ name: String) throws -> Bytes {
        let sink = MemorySink()
        try Channel.reading(path(name)).copy(to: sink)
        return sink.bytes
    }

    /// Writes a file in place, making any directories that lead to it.
    package func write(_ name: String, _ bytes: Bytes, mode: mode_t = 0o600) throws {
        try makeDirectory(Path.split(name).parent)
        try Launch.forking.withLock { _ in
            let file = Descriptor(
                try checked(open(path(name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode), "create \(name)"))
            guard Glibc.write(file.number, bytes, bytes.count) == bytes.count, fchmod(file.number, mode) == 0 else {
                throw HarnessError("could not write \(name)")
            }
        }
        try giveAway(path(name))
    }

    package func write(_ name: String, _ text: String, mode: mode_t = 0o600) throws {
        try write(name, text.bytes, mode: mode)
    }

    package func makeDirectory(_ name: String) throws {
        guard !exists(name) else { return }
        try makeDirectory(Path.split(name).parent)
        try checked(mkdir(path(name), 0o700), "create \(name)")
        try giveAway(path(name))
    }

    /// Runs the commands in `body` as the user of the tests, even if the sandbox is unprivileged.
    package func withPrivileges<Value>(_ body: () throws -> Value) rethrows -> Value {
        let usual = user
        user = nil
        defer { user = usual }
        return try body()
    }

    /// Waits for something that no command reports, such as a socket appearing.
    package func wait(for subject: String, until isReady: () throws -> Bool) throws {
        var backoff = Backoff(timeout: timeout)
        while try !isReady() {
            guard try backoff.pause() else { throw HarnessError("gave up waiting for \(subject)") }
        }
    }

    /// Waits for a process that need not be our child to end, whether or not anything reaps it.
    package func waitForEnd(of pid: Int32) throws {
        try wait(for: "process \(pid) to end") { (try? read("/proc/\(pid)/stat"))?.holds(") Z ") ?? true }
    }

    /// The path of `program`, if the sandbox's `PATH` has it.
    package func locate(_ program: String) -> String? {
        if program.contains("/") { return path(program) }
        return (environment["PATH"] ?? "").split(separator: ":").map { path(Path.join(String($0), program)) }
            .first { access($0, X_OK) == 0 }
    }

    func launch(_ program: String, _ arguments: [String], wiring: Subprocess.Wiring) throws -> Subprocess {
        var command = [try require(program)] + arguments
        if let user {
            command = [try require("setpriv"), "--reuid=\(user)", "--regid=\(user)", "--clear-groups"] + command
        }
        let launch = Launch(arguments: command, environment: environment, directory: root, owner: user)
        let process = try Subprocess(launch, wiring: wiring, timeout: timeout)
        processes.append(process)
        return process
    }

    private static let systemPath = Process.variable("PATH") ?? "/usr/bin:/bin"

    private func require(_ program: String) throws -> String {
        // Never searched for, so that an installed copy cannot stand in for one that was not built.
        if program == "vaultctl" {
            guard exists(Self.binary) else { throw HarnessError("\(Self.binary) has not been built") }
            return path(".bin/vaultctl")
        }
        guard let found = locate(program) else { throw HarnessError("\(program) is not installed") }
        return found
    }

    private func giveAway(_ path: String) throws {
        if let user { try checked(chown(path, user, user), "give \(path) away") }
    }

    private func installBinary() throws {
        let target = path(".bin/vaultctl")
        guard let status = FileStatus(path: Self.binary) else {
            return try write(target, "#!/bin/sh\necho 'vaultctl has not been built' >&2\nexit 127\n", mode: 0o755)
        }
        if user == nil {
            try checked(symlink(Self.binary, target), "link to vaultctl")
        } else if status.permissions & 0o005 != 0o005 || link(Self.binary, target) != 0 {
            // Another user may have no way into the build directory.
            try Self.chore(#"install -m 755 "$0" "$1""#, Self.binary, target)
        }
    }

    private static func chore(_ script: String, _ arguments: String...) throws {
        let launch = Launch(
            arguments: ["/bin/sh", "-c", script] + arguments, environment: ["PATH": systemPath], directory: "/")
        try Subprocess(launch, wiring: .pipes, timeout: .seconds(600)).outcome().succeeded()
    }
}
