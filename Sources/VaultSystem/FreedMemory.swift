import CVaultSystem
import Glibc

/// Keeps values from lingering in a process that lives on after it has handled them.
package enum FreedMemory {
    /// From now on, what is freed is overwritten, apart from the small blocks that `scrub` reaches.
    package static func overwriteFromNowOn() { _ = shim_overwrite_freed_memory() }

    package static func scrub() { vaultctl_scrub_freed_memory() }

    /// Removes an environment variable and zeroes its value. It returns whether there was one.
    package static func eraseVariable(_ name: String) -> Bool {
        guard let value = getenv(name), value.pointee != 0 else { return false }
        explicit_bzero(value, strlen(value))
        unsetenv(name)
        return true
    }
}
