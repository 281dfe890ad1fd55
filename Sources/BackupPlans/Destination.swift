import Store
import VaultBasics
import VaultSystem

/// Where a plan's backups are kept, as whole files.
protocol Destination {
    func names(startingWith stem: String) throws -> [String]
    /// Stores what `write` produces, whole and durably, or not at all.
    func add(_ name: String, write: (any ByteSink) throws -> Void) throws
    func delete(_ name: String) throws
}

extension StoreAddress {
    /// A bucket needs the size of a file first, so that is gathered in a file with no name beside `scratch`.
    func destination(spoolingIn scratch: any Directory) throws -> any Destination {
        if kind == .directory { return try Folder(path: description) }
        let refusal = VaultError(
            .usage, "a relay keeps no backups", remedy: "give a directory's path, or s3://BUCKET/PREFIX")
        guard let store = try open(s3: S3Credentials.required, relay: { throw refusal }) as? S3Store else {
            throw refusal
        }
        return Bucket(store: store, scratch: scratch)
    }
}

private struct Folder: Destination {
    let directory: DiskDirectory

    init(path: String) throws {
        do { directory = try DiskDirectory(path: path) } catch let error as VaultError where error.isAbsence {
            throw VaultError(
                .busy, "the directory \(path.quoted) is not there", remedy: "check that its disk is mounted")
        }
    }

    func names(startingWith stem: String) throws -> [String] {
        try directory.entries().filter { $0.utf8.starts(with: stem.utf8) }
    }

    func add(_ name: String, write: (any ByteSink) throws -> Void) throws {
        let file = try OutputFile(path: Path.join(directory.path, name), replacing: false)
        try write(file)
        try file.commit()
    }

    func delete(_ name: String) throws { try ifPresent { try directory.remove(name) } }
}

private struct Bucket: Destination {
    private static let listLimit = 1_000_000

    let store: S3Store
    let scratch: any Directory

    func names(startingWith stem: String) throws -> [String] {
        try store.files(startingWith: stem, limit: Self.listLimit)
    }

    func add(_ name: String, write: (any ByteSink) throws -> Void) throws {
        let file = try scratch.makeScratchFile()
        try write(FileCursor(file))
        try store.putFile(name, from: file)
    }

    func delete(_ name: String) throws { try store.deleteFile(name) }
}
