import VaultBasics
import VaultItems
import VaultModel
import VaultSystem

/// The blobs that one write brings and drops.
///
/// A blob is durable before whatever names it, and removed only after that. While either may be half done, a marker
/// file tells later writes that there could be blobs to clear away.
final class BlobWork {
    private let home: any Directory
    private let bytes: LockByte.OfAccount
    private let locks: VaultLocks
    private var marker: (name: String, lock: ByteLock)?
    /// Blobs that are ours alone to remove, because nothing can name them.
    private var unnamed: Set<BlobID> = []
    private let unsynced = SyncBatch()
    /// Whether there may be blobs that only a look at the rows can sort out.
    private var isMarkerNeeded = false

    init(in home: any Directory, of account: AccountID, locks: VaultLocks) {
        (self.home, bytes, self.locks) = (home, LockByte.OfAccount(account), locks)
    }

    deinit { try? release() }

    /// Reads `source` to its end and encrypts it. This holds no lock that a reader or writer needs.
    func stage(_ source: any ByteSource) throws -> Value {
        try Value(reading: source) {
            try mark()
            let id = BlobID()
            unnamed.insert(id)
            return (try Blobs(in: home, syncingIn: unsynced), id)
        }
    }

    /// Makes what has been staged durable. Calling this early spares whoever waits for the caller's locks.
    func sync() throws { try unsynced.finish() }

    func adopt(_ file: String) throws -> BlobID {
        try mark()
        let id = BlobID()
        unnamed.insert(id)
        try Blobs(in: home).directory.rename(file, to: id.description)
        return id
    }

    /// The last step before a commit that will name `adopted`, and cease to name others if `isReleasing`.
    func prepareToName(_ adopted: Set<BlobID>, isReleasing: Bool = false) throws {
        try sync()
        if isReleasing { try mark() }
        if !adopted.isEmpty { try Blobs(in: home).directory.sync() }
        // A commit that reports failure may still have happened, so only the rows can say from here on.
        unnamed.subtract(adopted)
        isMarkerNeeded = true
    }

    /// The step after a commit. The write stands whatever happens: a blob that stays has no key, and goes later.
    func finish(removing released: Set<BlobID>) {
        // A snapshot that starts later cannot name these, so the lock need not be kept.
        isMarkerNeeded = !released.isEmpty && (try? locks.tryLock(bytes.pin, .exclusive)) == nil
        if !isMarkerNeeded { unnamed.formUnion(released) }
        try? release()
    }

    /// Gives up after a failed commit, and returns whether that leaves something to sweep.
    func abandonIfCommitting() -> Bool {
        guard isMarkerNeeded, marker != nil else { return false }
        try? release()
        return true
    }

    private func mark() throws {
        guard marker == nil else { return }
        let lock = try locks.lock(bytes.staging, .shared, on: "the account")
        let name = Layout.newMarker()
        marker = (name, lock)
        _ = try home.open(name, .create)
        try home.sync()
    }

    private func release() throws {
        guard let (name, lock) = marker.take() else { return }
        try lock.hold {
            if !unnamed.isEmpty {
                let blobs = try Blobs(in: home)
                while let blob = unnamed.popFirst() { try blobs.remove(blob) }
                try blobs.directory.sync()
            }
            if !isMarkerNeeded { try home.remove(name) }
        }
    }
}
