import Glibc
import VaultBasics

/// A command that runs with no terminal and no input while this process goes on. Its output goes to standard error.
///
/// If it is still running when this object goes, it is ended, and so is the rest of its process group.
package final class BackgroundCommand {
    private let child: pid_t
    private var ending: Int32?

    package init(_ arguments: [String], name: String, environment: [Bytes]) throws {
        // If SIGCHLD stayed ignored, the kernel would discard the exit status.
        signal(SIGCHLD, SIG_DFL)
        child = try Process.spawn(arguments.map(\.bytes), name: name, environment: environment, isDetached: true) {
            posix_spawn_file_actions_addopen(&$0, 0, "/dev/null", O_RDONLY, 0)
            posix_spawn_file_actions_adddup2(&$0, 2, 1)
        }
    }

    deinit {
        guard status == nil else { return }
        kill(-child, SIGTERM)
        Process.end(child)
    }

    /// Its status as a shell gives it, or nil while it runs.
    package var status: Int32? {
        var raw: Int32 = 0
        if ending == nil, waitpid(child, &raw, WNOHANG) == child {
            ending = raw & 0x7f == 0 ? raw >> 8 & 0xff : 128 + raw & 0x7f
        }
        return ending
    }
}

extension Process {
    /// What a process is running, as far as `/proc` tells: the name of its executable, and that of a script after it.
    package static func programName(of process: Int) -> String? {
        var buffer = [CChar](repeating: 0, count: Int(PATH_MAX))
        let size = readlink("/proc/\(process)/exe", &buffer, Int(PATH_MAX))
        let path = buffer.prefix(max(0, size))
        let executable = Path.split(String(decoding: path.map(UInt8.init(bitPattern:)), as: UTF8.self)).name
        // The kernel keeps the first 15 bytes of the name by which it was started.
        guard let started = try? Channel.reading("/proc/\(process)/comm").read(upTo: 64).dropLast() else { return nil }
        if !path.isEmpty, executable.utf8.starts(with: started) { return executable }
        return (path.isEmpty ? "" : executable + " ") + String(decoding: started, as: UTF8.self)
    }
}
