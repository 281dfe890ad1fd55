import CVaultSQLite
import VaultBasics
import VaultSystem

/// A wholly encrypted SQLite database. Its connection can be used only inside `read` or `write`.
package final class Database {
    private let connection: Connection
    private let directory: any Directory
    private let timeout: Duration
    /// Why the file could not be opened for writing, if it could not.
    private let refusal: VaultError?
    private var isReadyToWrite = false

    package static var libraryVersion: String { unsafe String(cString: sqlite3_libversion()) }

    package static func journalName(for name: String) -> String { name + "-journal" }

    /// Opens the database called `name`, for reading alone where it cannot be written.
    package init(
        _ name: String, in directory: any Directory, cipher: DatabaseCipher, lock: DatabaseLock, refusal: VaultError?,
        timeout: Duration
    ) throws {
        let (file, ownRefusal) = try directory.openForWritingIfAllowed(name)
        // SQLite takes an empty file for a new database, and would delete the journal that could recover it.
        guard try file.size() >= PageFile.pageSize else { throw VaultError.damaged("the database is cut short") }
        self.refusal = refusal ?? ownRefusal
        self.directory = directory
        self.timeout = timeout
        let journal = DatabaseFiles.JournalLocation.directory(directory, name: Self.journalName(for: name))
        let files = DatabaseFiles(file, cipher: cipher, journal: journal, lock: lock, isWritable: self.refusal == nil)
        connection = try Connection(files, timeout: timeout)
    }

    /// Makes a database in an empty file, fills it in one transaction and syncs it. The caller syncs the directory.
    ///
    /// It uses no journal, because nothing refers to the file until this has succeeded.
    package static func create(
        in file: any File, cipher: DatabaseCipher, fill: (Connection) throws -> Void
    ) throws {
        let connection = try privateConnection(to: file, cipher: cipher, journal: nil)
        try connection.reserveEncryptionOverhead()
        // With auto_vacuum no page is ever free, so every one is journaled and can be verified.
        try connection.run(script: "PRAGMA journal_mode = OFF; PRAGMA page_size = 4096; PRAGMA auto_vacuum = FULL")
        try connection.run(script: writeSettings)
        try connection.execute("BEGIN")
        try fill(connection)
        try connection.execute("COMMIT")
        try file.sync()
    }

    /// Runs `body` in a read transaction. Writers wait for it, so it must be brief.
    package func read<Value>(_ body: (Connection) throws -> Value) throws -> Value {
        try connection.execute("BEGIN")
        defer { connection.rollBack() }
        do {
            // The first read takes the lock, and rolls back any transaction that a crash interrupted.
            _ = try connection.format()
        } catch is ReadOnlyDatabase {
            return try readRecoveredCopy(body)
        }
        return try body(connection)
    }

    /// Runs `body` as one durable transaction.
    package func write<Value>(_ body: (Connection) throws -> Value) throws -> Value {
        if let refusal { throw refusal }
        if !isReadyToWrite {
            try connection.run(script: Self.writeSettings)
            try connection.enlargeCache()
        }
        isReadyToWrite = true
        try connection.execute("BEGIN IMMEDIATE")
        connection.isWriting = true
        defer {
            connection.isWriting = false
            connection.rollBack()
        }
        // The file is longer than page 1 says after a power cut, which is harmless. It is also longer if page 1 was
        // replaced by an older copy, and a write would then overwrite pages in use. A full check tells which.
        let hasTail = try connection.files.pages.file.size() > connection.pageCount() * PageFile.pageSize
        if hasTail, let problem = try connection.findDamage() { throw VaultError.damaged(problem) }
        let value = try body(connection)
        try connection.execute("COMMIT")
        connection.isWriting = false
        if hasTail { try? read { try $0.files.pages.file.truncate(to: $0.pageCount() * PageFile.pageSize) } }
        return value
    }

    /// A temporary copy of what `connection` sees. Reading it blocks no writer, and changes to it are thrown away.
    ///
    /// - Returns: Nil if there is no room for one.
    package func snapshot(of connection: Connection) throws -> Connection? {
        guard connection === self.connection else { return connection }
        do { return try copy(journal: nil) } catch let error as VaultError where error.kind == .failed { return nil }
    }

    /// What `connection` sees, with changes that stay in memory. It ends with the transaction.
    package func overlay(of connection: Connection) throws -> Connection {
        guard connection === self.connection else { return connection }
        return try open(copy: OverlayFile(over: connection.files.pages.file), journal: nil)
    }

    /// Reads a read-only database that a crash left half written, by rolling back a copy.
    private func readRecoveredCopy<Value>(_ body: (Connection) throws -> Value) throws -> Value {
        connection.rollBack()
        var backoff = Backoff(timeout: timeout)
        while try connection.files.lock?.raise(to: SQLITE_LOCK_SHARED) == false {
            guard try backoff.pause() else { throw VaultError.busy("the account") }
        }
        defer { try? connection.files.lock?.lower(to: SQLITE_LOCK_NONE) }
        return try body(copy(journal: connection.files.journalFile()))
    }

    private func copy(journal: (any File)?) throws -> Connection {
        let scratch = try directory.makeScratchFile()
        try FileCursor(connection.files.pages.file).copy(to: FileCursor(scratch))
        return try open(copy: scratch, journal: journal)
    }

    private func open(copy file: any File, journal: (any File)?) throws -> Connection {
        let copy = try Self.privateConnection(to: file, cipher: connection.files.cipher, journal: journal)
        _ = try copy.format()
        try copy.run(script: "PRAGMA journal_mode = MEMORY")
        return copy
    }

    private static func privateConnection(to file: any File, cipher: DatabaseCipher, journal: (any File)?) throws
        -> Connection
    {
        try Connection(
            DatabaseFiles(file, cipher: cipher, journal: .borrowed(journal), lock: nil, isWritable: true),
            timeout: .zero)
    }

    private static let writeSettings: StaticString = "PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON"
}
