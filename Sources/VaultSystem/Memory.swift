import CVaultSystem
import Glibc
import Synchronization
import VaultBasics

/// Turns a lack of memory into an error. Swift ends the process when an allocation fails, so work whose needs grow with
/// its input asks here first.
///
/// This sees `ulimit -v` and `ulimit -d`. It cannot see a control group's limit, at which the kernel kills the process.
package enum Memory {
    /// Small requests add up, and the kernel is asked once for this many bytes.
    private static let step = 1 << 20
    /// What must be free beyond a request: for the small ones that follow, and to undo the work and report an error.
    private static let margin = 8 << 20
    private static let unchecked = Atomic(0)

    /// Keeps a few freed megabytes for the next buffer. Only a program may call this, never a library.
    package static func keepSpareHeap() { _ = shim_keep_spare_heap() }

    /// Throws unless about `size` more bytes can be allocated. Nothing is set aside, and most calls cost nothing.
    package static func require(_ size: Int) throws {
        guard unchecked.add(size, ordering: .relaxed).newValue >= step else { return }
        unchecked.store(0, ordering: .relaxed)
        // The kernel holds a mapping against every limit, though its pages take no memory until they are touched.
        let probe = mmap(nil, size + margin, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
        guard probe != MAP_FAILED else {
            throw VaultError(
                .failed, "there is not enough memory",
                remedy: "raise the limit that `ulimit -v` or `ulimit -d` shows, or split the input", systemCode: ENOMEM)
        }
        munmap(probe, size + margin)
    }

    /// The same for one more element of `size` bytes in an array, a set or a dictionary. One that is full moves to a
    /// place twice as large, and a hash table keeps a quarter of that empty.
    package static func require(forElementOf size: Int, count: Int, capacity: Int) throws {
        try require(count < capacity ? size : 3 * size * count)
    }
}

extension VaultError {
    package var isLackOfMemory: Bool { systemCode == ENOMEM }
}
