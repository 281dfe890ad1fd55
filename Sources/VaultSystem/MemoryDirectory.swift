import Glibc
import VaultBasics

/// A directory on a file system in memory that only this user can enter. It goes when this does, or the process dies.
package final class MemoryDirectory {
    package let path: String
    /// A shell that removes the directory when its input ends, as it does even if this process gets SIGKILL.
    private let remover: Filter

    /// The first of the usual places that is in memory, takes new files, and lets nobody else rename them.
    package static var place: String? {
        [Process.variable("XDG_RUNTIME_DIR"), "/dev/shm", Process.variable("TMPDIR"), "/tmp"].compactMap(\.self).first {
            guard Path.isAbsolute($0), isInMemory($0), access($0, W_OK | X_OK) == 0, let status = FileStatus(path: $0)
            else { return false }
            let isSticky = status.permissions & 0o1000 != 0
            return [0, Process.userID].contains(status.owner) && (isSticky || status.permissions & 0o022 == 0)
        }
    }

    package static func isInMemory(_ path: String) -> Bool {
        (try? DiskDirectory(path: path))?.fileSystem.overwriting == .inMemory
    }

    package init() throws {
        guard let place = Self.place else {
            throw VaultError(
                .unsupported, "there is no directory in memory, and the text must not reach a disk",
                remedy: "set XDG_RUNTIME_DIR to a directory on a tmpfs, or mount one at /dev/shm")
        }
        let path = Path.join(place, "vaultctl-" + String(UInt128.random(in: 0...UInt128.max), radix: 36))
        let script = #"trap '' HUP INT TERM; read -r _; command -p rm -rf -- "$0""#
        remover = try Filter(["/bin/sh", "-c", script, path], files: [], environment: [], mayPrompt: false)
        try call("create \(path.quoted)") { mkdir(path, 0o700) }
        self.path = path
    }

    deinit {
        remover.endInput()
        var nothing: ArraySlice<UInt8> = []
        Interruption.postponed { while (try? remover.exchange(&nothing)) != nil {} }
    }
}
