import Basics
import System

/// One write to an account, which may bring large values and drop others.
///
/// A blob is durable before the row that names it, and removed only after that row. While either may be half done,
/// a marker file tells later writes that there could be blobs to clear away.
package final class Change {
    private let account: Account
    private var marker: (name: String, lock: ByteLock)?
    /// Blobs that are ours alone to remove, because no row can name them.
    private var unnamed: Set<ID<Blob>> = []
    private var isMarkerNeeded = false

    package init(_ account: Account) {
        self.account = account
        account.vault.clearLeftovers(of: account)
    }

    deinit { try? release() }

    /// Reads `source` to its end and encrypts it. This holds no lock that a reader or writer needs.
    package func stage(_ source: any ByteSource) throws -> Value {
        do {
            let value = try Value(reading: source) {
                try mark()
                return try account.blobs()
            }
            if let blob = value.blob { unnamed.insert(blob) }
            return value
        } catch {
            // The blob that failed may not have gone.
            if marker != nil { abandon() }
            throw account.explain(error)
        }
    }

    /// Runs `body` as one transaction, which is durable when this returns.
    @discardableResult package func commit<Result>(_ body: (Editor) throws -> Result) throws -> Result {
        var released: Set<ID<Blob>> = []
        let result: Result
        do {
            result = try account.write { tables in
                let result = try body(Editor(tables: tables, now: account.vault.environment.now()))
                released = tables.releasedBlobs
                if !released.isEmpty { try mark() }
                if !tables.adoptedBlobs.isEmpty { try account.blobs().directory.sync() }
                // A commit that reports failure may still have happened, so only the rows can say from here on.
                unnamed.subtract(tables.adoptedBlobs)
                isMarkerNeeded = true
                return result
            }
        } catch {
            if isMarkerNeeded && marker != nil { abandon() }
            throw error
        }
        // The write stands whatever happens now: a blob that stays has no key, and a later write clears it away.
        isMarkerNeeded = !released.isEmpty && (try? removeUnlessPinned(released)) != true
        try? release()
        return result
    }

    private func mark() throws {
        guard marker == nil else { return }
        let patience = account.vault.environment.patience
        guard let lock = try account.vault.tryLock(account.locks.staging, .shared, patience: patience) else {
            throw VaultError.busy("the account")
        }
        let name = Layout.newMarker()
        marker = (name, lock)
        _ = try account.directory.open(name, .create)
        try account.directory.sync()
    }

    private func removeUnlessPinned(_ blobs: Set<ID<Blob>>) throws -> Bool {
        // A snapshot that starts later cannot name these, so the lock need not be kept.
        guard try account.vault.tryLock(account.locks.pin, .exclusive) != nil else { return false }
        unnamed.formUnion(blobs)
        return true
    }

    private func abandon() {
        isMarkerNeeded = true
        try? release()
        account.vault.clearLeftovers(of: account)
    }

    private func release() throws {
        guard let (name, lock) = marker.take() else { return }
        try lock.hold {
            if !unnamed.isEmpty {
                let blobs = try account.blobs()
                while let blob = unnamed.popFirst() { try blobs.remove(blob) }
                try blobs.directory.sync()
            }
            if !isMarkerNeeded { try account.directory.remove(name) }
        }
    }
}
