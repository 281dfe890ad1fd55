import CVaultSystem
import Glibc
import VaultBasics

/// Bytes that another program can open as a file. They are on no file system, cannot be changed, and are freed when the
/// last process closes them.
package final class MemoryFile {
    /// Shell scripts reuse the descriptors up to 9, and the shells themselves a few above that.
    private static let lowestDescriptor: Int32 = 100

    let channel: Channel

    /// A path that opens it in this process.
    package var path: String { "/proc/self/fd/\(channel.descriptor)" }

    package init(reading source: any ByteSource) throws {
        let name = "a file in memory"
        guard access("/proc/self/fd", F_OK) == 0 else {
            throw VaultError(.failed, "\(name) has no path without /proc", remedy: "mount /proc, or use a variable")
        }
        let made = try call("make \(name)") { shim_memory_file() }
        let moved = fcntl(made, F_DUPFD_CLOEXEC, Self.lowestDescriptor)
        if moved != -1 { close(made) }
        let channel = Channel(moved == -1 ? made : moved, name: name)
        self.channel = channel
        try source.copy(to: channel)
        try call("rewind \(name)") { lseek(channel.descriptor, 0, SEEK_SET) }
        // Programs that read keys refuse a file that others could read.
        try call("protect \(name)") { fchmod(channel.descriptor, 0o400) }
        try call("seal \(name)") { shim_seal(channel.descriptor) }
    }

    /// Leaves the file open in the program that replaces this process, and returns its path.
    ///
    /// The path names the process, since `/dev/fd/N` would fail in each child that did not inherit the descriptor, and
    /// Python and Node close inherited ones by default.
    func passToCommand() -> String {
        _ = fcntl(channel.descriptor, F_SETFD, 0)
        return Path.join(Path.resolved("/proc/self"), "fd/\(channel.descriptor)")
    }
}
