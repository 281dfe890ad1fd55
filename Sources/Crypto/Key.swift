import Basics
import CSodium

/// A 256-bit key in protected memory. `Role` says what it is for, so that one key cannot be passed as another.
package struct Key<Role>: ~Copyable, SecretBytes, @unchecked Sendable {
    let storage: UnsafeMutablePointer<UInt8>

    package static var size: Int { KeyArena.cellSize }

    /// Lends `size` zero bytes to `fill`.
    package init(fill: (UnsafeMutableRawBufferPointer) throws -> Void) throws {
        let cell = try KeyArena.take()
        do {
            try fill(UnsafeMutableRawBufferPointer(start: cell, count: Self.size))
        } catch {
            KeyArena.give(cell)
            throw error
        }
        storage = cell
    }

    package static func random() throws -> Self { try Self { randombytes_buf($0.start, size) } }

    /// Copies the `size` bytes at `offset` in `source`.
    package init(copying source: borrowing some SecretBytes & ~Copyable, at offset: Int = 0) throws {
        try self.init { key in
            source.withUnsafeBytes {
                precondition(offset >= 0 && offset + key.count <= $0.count)
                key.copyMemory(from: UnsafeRawBufferPointer(rebasing: $0[offset..<offset + key.count]))
            }
        }
    }

    deinit { KeyArena.give(storage) }

    /// Zeroes the stack below the caller, where the loader or a copy may have left key bytes.
    package static func scrubStack() { sodium_stackzero(64 << 10) }

    package var isZero: Bool { sodium_is_zero(storage, Self.size) == 1 }

    package func withUnsafeBytes<Value>(_ body: (UnsafeRawBufferPointer) throws -> Value) rethrows -> Value {
        try body(UnsafeRawBufferPointer(start: storage, count: Self.size))
    }
}

/// The role of a key that was derived for one use and seals data directly.
package enum Sealing {}
/// The role of a key that only authenticates.
package enum Authenticating {}
