import CVaultSQLite
import VaultBasics
import VaultCrypto
import VaultSystem

/// What can be bound to a `?` in a statement.
package enum SQLValue {
    case null
    case integer(Int)
    case blob(Bytes)

    package init(_ value: Int?) { self = value.map(Self.integer) ?? .null }
    package init(_ value: Bytes?) { self = value.map(Self.blob) ?? .null }
}

/// The values of one row, by position.
package protocol RowValues {
    func isNull(_ column: Int32) -> Bool
    func integer(_ column: Int32) -> Int
    func blob(_ column: Int32) -> Bytes
}

/// The row that a query has reached. It is valid only until the query moves on.
@safe package struct Row: RowValues {
    fileprivate let statement: OpaquePointer

    package func isNull(_ column: Int32) -> Bool { unsafe sqlite3_column_type(statement, column) == SQLITE_NULL }
    package func integer(_ column: Int32) -> Int { unsafe Int(sqlite3_column_int64(statement, column)) }

    package func blob(_ column: Int32) -> Bytes {
        let start = unsafe sqlite3_column_blob(statement, column)
        return unsafe Bytes(UnsafeRawBufferPointer(start: start, count: Int(sqlite3_column_bytes(statement, column))))
    }
}

/// Runs SQL statements. Each must be a string literal, so that nothing a user typed can become SQL.
@safe package final class Connection {
    let files: DatabaseFiles
    private let fileSystem: VirtualFileSystem
    private let timeout: Duration
    private var handle: OpaquePointer?
    /// Prepared statements by the address of their text, with the most recently used last.
    private var statements: [(sql: UnsafePointer<UInt8>, statement: OpaquePointer)] = unsafe []
    /// Whether statements belong to a transaction that changes the database.
    var isWriting = false
    private var backoff = Backoff(timeout: .zero)

    init(_ files: DatabaseFiles, timeout: Duration) throws {
        self.files = files
        self.timeout = timeout
        fileSystem = VirtualFileSystem(files)
        let flags = (files.isWritable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) | SQLITE_OPEN_NOMUTEX
        try unsafe check(sqlite3_open_v2(VirtualFileSystem.databaseName, &handle, flags, fileSystem.name))
        unsafe sqlite3_extended_result_codes(handle, 1)
        unsafe sqlite3_limit(handle, SQLITE_LIMIT_ATTACHED, 0)
        unsafe sqlite3_busy_handler(
            handle, { unsafe Unmanaged<Connection>.fromOpaque($0!).takeUnretainedValue().wait(attempt: $1) },
            unsafe Unmanaged.passUnretained(self).toOpaque())
        try run(script: "PRAGMA temp_store = MEMORY")
    }

    deinit {
        while let (_, statement) = unsafe statements.popLast() { unsafe sqlite3_finalize(statement) }
        unsafe sqlite3_close(handle)
    }

    package func execute(_ sql: StaticString, _ values: SQLValue...) throws {
        try step(sql, values) { _ in true }
    }

    package func execute(_ sql: StaticString, values: [SQLValue]) throws { try step(sql, values) { _ in true } }

    /// Calls `each` for every row.
    package func query(_ sql: StaticString, _ values: SQLValue..., each: (Row) throws -> Void) throws {
        try step(sql, values) { row in
            try Interruption.check()
            try each(row)
            return true
        }
    }

    /// Calls `read` on the first row and returns its result, or returns nil if there is no row.
    package func first<Value>(_ sql: StaticString, _ values: SQLValue..., read: (Row) throws -> Value) throws -> Value?
    {
        var value: Value?
        try step(sql, values) { row in
            value = try read(row)
            return false
        }
        return value
    }

    /// Runs several statements that take no values.
    package func run(script: StaticString) throws { try run(script.description) }

    /// The version of the schema, which is stored as SQLite's `user_version`.
    package func format() throws -> Int { try first("PRAGMA user_version") { $0.integer(0) } ?? 0 }
    package func setFormat(_ format: Int) throws { try run("PRAGMA user_version = \(format)") }

    /// Authenticates every page and checks SQLite's structures, and describes what is wrong.
    package func findDamage() throws -> String? {
        let pages = try files.pages.damagedPages(of: pageCount())
        if let first = pages.first {
            let more = pages.count > 1 ? ", and \((pages.count - 1).counting("other"))" : ""
            return "page \(first) of the database is damaged\(more)"
        }
        // SQLite's check looks up every row in each index, which is slow unless the indexes stay in the cache.
        try enlargeCache()
        defer { try? run(script: "PRAGMA cache_size = -2000") }
        let verdict = try first("PRAGMA integrity_check(1)") { $0.blob(0) }
        return verdict == "ok".bytes ? nil : "the pages of the database do not fit together"
    }

    /// Lets the cache grow to hold the index of names, which for a million items of ordinary names takes 30 MiB.
    package func enlargeCache() throws { try run(script: "PRAGMA cache_size = -65536") }

    /// The number of pages, according to the header on page 1.
    func pageCount() throws -> Int { try first("PRAGMA page_count") { $0.integer(0) } ?? 0 }

    /// Makes SQLite leave room for a tag and a nonce at the end of each page. Call it before the first write.
    func reserveEncryptionOverhead() throws {
        var reserve = Int32(Sealed.overhead)
        try unsafe check(sqlite3_file_control(handle, "main", SQLITE_FCNTL_RESERVE_BYTES, &reserve))
    }

    /// Ends the transaction without its changes, unless an error has ended it already.
    func rollBack() {
        if unsafe sqlite3_get_autocommit(handle) == 0 { try? execute("ROLLBACK") }
    }

    private func run(_ sql: String) throws {
        files.failure = nil
        try unsafe check(sqlite3_exec(handle, sql, nil, nil, nil))
    }

    private func step(_ sql: StaticString, _ values: [SQLValue], while each: (Row) throws -> Bool) throws {
        // SQLite rolls back at an I/O error. If the caller ignored that error, each later statement would commit alone.
        guard unsafe !isWriting || sqlite3_get_autocommit(handle) == 0 else {
            throw VaultError.damaged("a page of the database could not be read, so nothing was written")
        }
        files.failure = nil
        // The statement leaves the cache while it runs, so that `each` may run it too.
        let place = unsafe statements.lastIndex { unsafe $0.sql == sql.utf8Start }
        var prepared = unsafe place.map { unsafe statements.remove(at: $0).statement }
        if unsafe prepared == nil { try unsafe check(sqlite3_prepare_v2(handle, sql.description, -1, &prepared, nil)) }
        guard let statement = unsafe prepared else { return }
        defer {
            unsafe sqlite3_reset(statement)
            unsafe statements.append((sql.utf8Start, statement))
        }
        for (index, value) in zip(Int32(1)..., values) {
            switch value {
            case .null: try unsafe check(sqlite3_bind_null(statement, index))
            case .integer(let number): try unsafe check(sqlite3_bind_int64(statement, index, Int64(number)))
            case .blob(let bytes): try unsafe check(shim_bind_blob(statement, index, bytes, Int32(bytes.count)))
            }
        }
        while case let status = unsafe sqlite3_step(statement), status != SQLITE_DONE {
            guard status == SQLITE_ROW else { return try check(status) }
            guard try unsafe each(Row(statement: statement)) else { return }
        }
    }

    private func wait(attempt: Int32) -> Int32 {
        if attempt == 0 { backoff = Backoff(timeout: timeout) }
        do {
            return try backoff.pause() ? 1 : 0
        } catch {
            files.failure = error
            return 0
        }
    }

    private func check(_ status: Int32) throws {
        guard status != SQLITE_OK else { return }
        if let failure = files.failure.take() { throw failure }
        let reason = unsafe String(cString: sqlite3_errstr(status))
        switch status & 0xff {
        case SQLITE_BUSY: throw VaultError.busy("the account")
        case SQLITE_READONLY: throw ReadOnlyDatabase()
        // Each page was authenticated, so these errors mean that the file mixes pages from different times.
        case SQLITE_CORRUPT, SQLITE_NOTADB, SQLITE_CONSTRAINT, SQLITE_ERROR:
            throw VaultError.damaged("the database is damaged (\(reason))")
        default:
            throw VaultError(.failed, "the database failed: \(reason)", remedy: "remove the cause and try again")
        }
    }
}

/// SQLite needed to write in order to commit or roll back, but the database is open only for reading.
struct ReadOnlyDatabase: Error {}
