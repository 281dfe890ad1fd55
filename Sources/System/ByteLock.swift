import Basics

/// A lock on one byte of a file, held for as long as this object lives.
package final class ByteLock {
    private let file: any File
    private let byte: Int

    /// Takes the lock, or returns nil if others hold it for longer than `patience`.
    package init?(_ file: any File, byte: Int, _ mode: LockMode, patience: Duration = .zero) throws {
        var backoff = Backoff(patience: patience)
        while try !file.tryLock(byte, mode) {
            guard patience > .zero, try backoff.pause() else { return nil }
        }
        self.file = file
        self.byte = byte
    }

    deinit { file.unlock(byte) }

    /// Runs `body`, keeping the lock alive until it returns.
    package func hold<Value>(_ body: () throws -> Value) rethrows -> Value {
        defer { extendLifetime(self) }
        return try body()
    }
}

extension VaultError {
    /// The end of a wait for a lock.
    package static func busy(_ subject: String) -> Self {
        Self(
            .busy, "another process is using \(subject)", remedy: "try again when it has finished; nothing was changed")
    }
}
