import Basics
import CSQLite
import Crypto
import System

/// Presents one `Storage` to SQLite as a file system of its own, so that no key is ever looked up by name.
final class VirtualFileSystem {
    static let databaseName = "database"
    private let vfs = UnsafeMutablePointer<sqlite3_vfs>.allocate(capacity: 1)
    private let storage: Storage

    var name: UnsafePointer<CChar> { vfs.pointee.zName }

    init(_ storage: Storage) {
        self.storage = storage
        let label = Array("vaultctl-\(UInt(bitPattern: vfs))".utf8CString)
        let name = UnsafeMutablePointer<CChar>.allocate(capacity: label.count)
        name.initialize(from: label, count: label.count)

        var table = sqlite3_vfs()
        table.iVersion = 1
        table.szOsFile = Int32(MemoryLayout<Handle>.size)
        table.mxPathname = 64
        table.zName = UnsafePointer(name)
        table.pAppData = Unmanaged.passUnretained(storage).toOpaque()
        table.xOpen = { vfs, _, file, flags, granted in
            granted?.pointee = flags
            return attempt(vfs?.pointee.pAppData, SQLITE_IOERR) { try open(file!, in: $0, flags: flags) }
        }
        table.xDelete = { vfs, name, _ in
            guard isJournal(name) else { return SQLITE_OK }
            return perform(vfs?.pointee.pAppData) { try $0.deleteJournal() }
        }
        table.xAccess = { vfs, name, _, exists in
            perform(vfs?.pointee.pAppData) { exists?.pointee = try isJournal(name) && $0.hasJournal() ? 1 : 0 }
        }
        table.xFullPathname = { _, name, capacity, output in
            let path = Array(String(cString: name!).utf8CString)
            guard path.count <= capacity else { return SQLITE_CANTOPEN }
            output?.update(from: path, count: path.count)
            return SQLITE_OK
        }
        table.xRandomness = { _, count, output in
            UnsafeMutableRawBufferPointer(start: output, count: Int(count)).copyBytes(from: Random.bytes(Int(count)))
            return count
        }
        table.xSleep = { _, _ in 0 }
        table.xCurrentTime = { _, _ in SQLITE_ERROR }
        vfs.initialize(to: table)
        sqlite3_vfs_register(vfs, 0)
    }

    deinit {
        sqlite3_vfs_unregister(vfs)
        vfs.pointee.zName.deallocate()
        vfs.deallocate()
    }
}

/// What SQLite allocates for each open file.
private struct Handle {
    var base: sqlite3_file
    var storage: UnsafeMutableRawPointer
}

private typealias FilePointer = UnsafeMutablePointer<sqlite3_file>

private func isJournal(_ name: UnsafePointer<CChar>?) -> Bool {
    name.map { String(cString: $0) } == VirtualFileSystem.databaseName + "-journal"
}

private func owner(_ file: FilePointer?) -> UnsafeMutableRawPointer? {
    UnsafeMutableRawPointer(file)?.assumingMemoryBound(to: Handle.self).pointee.storage
}

/// Runs `body` for SQLite, keeping any error for the connection to throw.
private func attempt(_ pointer: UnsafeMutableRawPointer?, _ code: Int32, _ body: (Storage) throws -> Int32) -> Int32 {
    let storage = Unmanaged<Storage>.fromOpaque(pointer!).takeUnretainedValue()
    do {
        return try body(storage)
    } catch {
        storage.failure = storage.failure ?? error
        return code
    }
}

private func perform(_ pointer: UnsafeMutableRawPointer?, _ body: (Storage) throws -> Void) -> Int32 {
    attempt(pointer, SQLITE_IOERR) {
        try body($0)
        return SQLITE_OK
    }
}

private func open(_ file: FilePointer, in storage: Storage, flags: Int32) throws -> Int32 {
    file.pointee.pMethods = nil
    if flags & SQLITE_OPEN_MAIN_JOURNAL != 0 {
        if flags & SQLITE_OPEN_CREATE != 0 {
            try storage.createJournal()
        } else if try !storage.openJournal() {
            return SQLITE_CANTOPEN
        }
    } else if flags & SQLITE_OPEN_MAIN_DB == 0 {
        throw PageFile.unexpected("a temporary file")
    }
    let methods = flags & SQLITE_OPEN_MAIN_DB != 0 ? databaseMethods : journalMethods
    UnsafeMutableRawPointer(file).assumingMemoryBound(to: Handle.self).pointee = Handle(
        base: sqlite3_file(pMethods: methods), storage: Unmanaged.passUnretained(storage).toOpaque())
    return SQLITE_OK
}

/// Version 1 of the methods has neither memory mapping nor the shared memory that a write-ahead log needs.
private func makeMethods(_ customize: (inout sqlite3_io_methods) -> Void) -> UnsafePointer<sqlite3_io_methods> {
    var methods = sqlite3_io_methods()
    methods.iVersion = 1
    methods.xFileControl = { _, _, _ in SQLITE_NOTFOUND }
    methods.xSectorSize = { _ in 512 }
    // `Journal` makes appends safe, and SQLite then never rewrites what it has put in a journal.
    methods.xDeviceCharacteristics = { _ in SQLITE_IOCAP_SAFE_APPEND | SQLITE_IOCAP_POWERSAFE_OVERWRITE }
    customize(&methods)
    let table = UnsafeMutablePointer<sqlite3_io_methods>.allocate(capacity: 1)
    table.initialize(to: methods)
    return UnsafePointer(table)
}

nonisolated(unsafe) private let databaseMethods = makeMethods { methods in
    methods.xClose = { _ in SQLITE_OK }
    methods.xRead = { file, bytes, count, offset in
        attempt(owner(file), SQLITE_IOERR) { storage in
            let buffer = UnsafeMutableRawBufferPointer(start: bytes, count: Int(count))
            // SQLite peeks at the header on opening, before it has a lock or has mended a torn page 1.
            let isPeek = offset == 0 && count == 100
            if !isPeek, try storage.pages.read(into: buffer, at: Int(offset)) { return SQLITE_OK }
            // Zeros in place of a page that should be there would be taken for data.
            guard offset < PageFile.pageSize else { throw VaultError.damaged("the database is cut short") }
            buffer.initializeMemory(as: UInt8.self, repeating: 0)
            return shim_ioerr_short_read
        }
    }
    methods.xWrite = { file, bytes, count, offset in
        perform(owner(file)) { try $0.pages.write(.init(start: bytes, count: Int(count)), at: Int(offset)) }
    }
    methods.xTruncate = { file, size in perform(owner(file)) { try $0.pages.file.truncate(to: Int(size)) } }
    methods.xSync = { file, _ in
        // Whoever makes a private database syncs it when it is whole.
        perform(owner(file)) { if $0.lock != nil { try $0.pages.file.sync() } }
    }
    methods.xFileSize = { file, size in perform(owner(file)) { size?.pointee = Int64(try $0.pages.file.size()) } }
    methods.xLock = { file, level in
        attempt(owner(file), SQLITE_IOERR) { try $0.lock?.raise(to: level) ?? true ? SQLITE_OK : SQLITE_BUSY }
    }
    methods.xUnlock = { file, level in perform(owner(file)) { try $0.lock?.lower(to: level) } }
    methods.xCheckReservedLock = { file, reserved in
        perform(owner(file)) { reserved?.pointee = try $0.lock?.isReserved() ?? false ? 1 : 0 }
    }
}

nonisolated(unsafe) private let journalMethods = makeMethods { methods in
    methods.xClose = { file in perform(owner(file)) { $0.closeJournal() } }
    methods.xRead = { file, bytes, count, offset in
        attempt(owner(file), SQLITE_IOERR) { storage in
            let found = try storage.journal?.read(Int(count), at: Int(offset)) ?? []
            let buffer = UnsafeMutableRawBufferPointer(start: bytes, count: Int(count))
            buffer.copyBytes(from: found + Bytes(zeros: buffer.count - found.count))
            return found.count == buffer.count ? SQLITE_OK : shim_ioerr_short_read
        }
    }
    methods.xWrite = { file, bytes, count, offset in
        perform(owner(file)) {
            try $0.journal?.append(Bytes(UnsafeRawBufferPointer(start: bytes, count: Int(count))), at: Int(offset))
        }
    }
    methods.xTruncate = { file, _ in perform(owner(file)) { _ in throw PageFile.unexpected("a shorter journal") } }
    methods.xSync = { file, _ in perform(owner(file)) { try $0.syncJournal() } }
    methods.xFileSize = { file, size in perform(owner(file)) { size?.pointee = Int64($0.journal?.size ?? 0) } }
}
