import Basics
import System

/// The files and lock behind one connection: everything that SQLite can reach.
final class Storage {
    enum JournalPlace {
        /// Beside the database.
        case directory(any Directory, name: String)
        /// A private copy has no journal of its own, but may have to roll back the original's.
        case borrowed((any File)?)
    }

    let pages: PageFile
    let cipher: DatabaseCipher
    /// Nil for a database that no other connection can know of.
    let lock: DatabaseLock?
    let isWritable: Bool
    private(set) var journalPlace: JournalPlace
    private(set) var journal: Journal?
    /// What lies behind the last error that SQLite was given, which it can carry only as a number.
    var failure: (any Error)?

    init(_ file: any File, cipher: DatabaseCipher, journal: JournalPlace, lock: DatabaseLock?, isWritable: Bool) {
        pages = PageFile(file, cipher: cipher)
        self.cipher = cipher
        journalPlace = journal
        self.lock = lock
        self.isWritable = isWritable
    }

    /// The journal's file, if there is one.
    func journalFile() throws -> (any File)? {
        switch journalPlace {
        case .directory(let directory, let name):
            try ifPresent { try directory.open(name, isWritable ? .write : .read) }
        case .borrowed(let file): file
        }
    }

    func hasJournal() throws -> Bool {
        guard case .directory(let directory, let name) = journalPlace else { return try journalFile() != nil }
        return try directory.kind(of: name) != nil
    }

    func createJournal() throws {
        guard case .directory(let directory, let name) = journalPlace else { throw PageFile.unexpected("a journal") }
        guard let previous = try pages.storedStamp() else {
            throw VaultError.damaged("page 1 of the database is damaged")
        }
        let file: any File
        do {
            file = try directory.open(name, .create)
        } catch let error as VaultError where error.isCollision {
            // SQLite has found that this one holds nothing to roll back.
            try directory.remove(name)
            file = try directory.open(name, .create)
        }
        use(Journal(creating: file, in: directory, cipher: cipher, previous: previous))
    }

    /// Returns false if the journal has gone meanwhile.
    func openJournal() throws -> Bool {
        guard let file = try journalFile() else { return false }
        use(try Journal(opening: file, cipher: cipher, current: pages.storedStamp()))
        return true
    }

    func syncJournal() throws {
        if case .directory = journalPlace { try journal?.sync() }
    }

    func closeJournal() { journal = nil }

    /// This is what commits a transaction.
    func deleteJournal() throws {
        guard case .directory(let directory, let name) = journalPlace else { return journalPlace = .borrowed(nil) }
        try ifPresent { try directory.remove(name) }
        try directory.sync()
    }

    private func use(_ journal: Journal) {
        self.journal = journal
        pages.stamp = journal.stamp
    }
}
