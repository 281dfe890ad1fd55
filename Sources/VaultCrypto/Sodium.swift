import CVaultSodium
import Synchronization
import VaultBasics

package var sodiumVersion: String { unsafe String(cString: sodium_version_string()) }

enum Sodium {
    /// Initializes libsodium, once. Call it before making a key or a random byte.
    static func start() { _ = started }

    private static let started: Void = precondition(sodium_init() >= 0, "libsodium could not start")

    /// Memory that is locked against swapping, left out of dumps, fenced by guard pages and zeroed when freed.
    static func allocate(_ count: Int) throws -> UnsafeMutablePointer<UInt8> {
        start()
        guard let memory = unsafe sodium_malloc(count) else {
            throw VaultError(.failed, "could not allocate protected memory", remedy: "free some memory and try again")
        }
        return unsafe memory.initializeMemory(as: UInt8.self, repeating: 0, count: count)
    }
}

/// Allocates keys from shared pages of protected memory. A `sodium_malloc` for each would take about 50 µs.
enum KeyArena {
    static let cellSize = 32
    /// The most cells that fit in one page together with libsodium's canary.
    private static let cellsPerSlab = 127
    private static let free = Mutex<[UInt]>([])

    static func allocate() throws -> UnsafeMutablePointer<UInt8> {
        let address = try free.withLock { free in
            if free.isEmpty {
                let slab = unsafe UInt(bitPattern: try Sodium.allocate(cellSize * cellsPerSlab))
                for index in 0..<cellsPerSlab { free.append(slab + UInt(index * cellSize)) }
            }
            return free.removeLast()
        }
        return unsafe UnsafeMutablePointer(bitPattern: address)!
    }

    static func release(_ cell: UnsafeMutablePointer<UInt8>) {
        unsafe sodium_memzero(cell, cellSize)
        let address = UInt(bitPattern: cell)
        free.withLock { $0.append(address) }
    }
}

package enum Random {
    /// Bytes from the kernel's generator.
    package static func bytes(_ count: Int) -> Bytes {
        Sodium.start()
        var bytes = Bytes(zeros: count)
        unsafe randombytes_buf(&bytes, count)
        return bytes
    }

    /// A uniform choice from `0..<limit`.
    package static func number(below limit: Int) -> Int {
        Sodium.start()
        return Int(randombytes_uniform(UInt32(limit)))
    }
}

extension ID {
    package init() { self.init(Random.bytes(Self.size))! }
}

extension UnsafeRawBufferPointer {
    /// The base address, or a dummy one for an empty buffer, because libsodium forbids null pointers.
    var start: UnsafePointer<UInt8> {
        unsafe baseAddress?.assumingMemoryBound(to: UInt8.self) ?? UnsafePointer(bitPattern: 1)!
    }
}

extension UnsafeMutableRawBufferPointer {
    var start: UnsafeMutablePointer<UInt8> { unsafe UnsafeMutablePointer(mutating: UnsafeRawBufferPointer(self).start) }
}
