import VaultBasics
import VaultSystem

/// An input that has been read once and validated. It keeps a hash of each name, not the entries.
package struct ImportPlan {
    package static let entryLimit = 10_000_000

    package let format: ImportFormat
    /// The size of the largest value.
    package let largestValue: Int
    private let source: any RecordSource
    private let naming: NameAllocator
    private let checksum: Int

    /// Reads text in `format`, or else in the one that it looks like.
    ///
    /// - Parameters:
    ///   - open: Starts from the first byte each time that it is called.
    ///   - fileName: What the file is called, which only helps to choose an error or a warning.
    ///   - format: One of the formats of text.
    ///   - encoding: What `iconv` calls the text's encoding, if the user has named it.
    ///   - prefix: A legal name to put above every entry.
    ///   - scratch: The directory on whose disk a large input is set aside, sealed.
    package init(
        open: @escaping () throws -> any ByteSource, fileName: String = "", format: ImportFormat? = nil,
        encoding: String? = nil, prefix: String? = nil, scratch: String = "/tmp"
    ) throws {
        let (format, source) = try ImportFormat.read(
            open, fileName: fileName, as: format, encoding: encoding, spool: Spool(in: scratch))
        try self.init(source, format: format, prefix: prefix)
    }

    /// Reads a directory tree or a `pass` store.
    package init(tree: FileTree, format: ImportFormat? = nil, prefix: String? = nil, gpgEnvironment: [Bytes]) throws {
        switch format ?? (PassStore.holds(tree.path) ? .pass : .directory) {
        case .pass: try self.init(PassStore(tree, environment: gpgEnvironment), format: .pass, prefix: prefix)
        case .directory:
            try self.init(DirectorySource(tree, keepsEncrypted: format != nil), format: .directory, prefix: prefix)
        case let format:
            throw VaultError(
                .usage, "a directory cannot be read as \(format)", remedy: "name a file, or leave out --format")
        }
    }

    private init(_ source: any RecordSource, format: ImportFormat, prefix: String?) throws {
        guard prefix?.utf8.count ?? 0 <= NameAllocator.prefixLimit else {
            throw VaultError(.usage, "a prefix can have at most 512 bytes", remedy: "choose a shorter one")
        }
        var naming = NameAllocator(prefix: prefix)
        var (checksum, largest) = (0, 0)
        let notes = ImportNotices()
        try source.forEach(noting: notes) { record in
            try Interruption.check()
            try Self.checkRoom(after: naming.count)
            try Memory.require(record.footprint)
            checksum &+= try naming.register(record)
            largest = max(largest, record.size)
        }
        guard naming.count > 0 else {
            if let (place, encryption) = notes.firstEncryptedFile { throw encryption.error.about(place.description) }
            throw VaultError(
                .usage, "there is nothing to import" + (notes.skipped.kept.first.map { " (\($0))" } ?? ""),
                remedy: "check the path, or whatever wrote it")
        }
        try naming.finishRegistering()
        (self.source, self.format, self.naming, self.checksum, largestValue) = (
            source, format, naming, checksum, largest
        )
    }

    /// Throws if there are too many `things` for one more. The limit on entries holds for all that a reader lists.
    static func checkRoom(after count: Int, _ things: String = "entries") throws {
        guard count >= entryLimit else { return }
        throw VaultError(.usage, "an import can have at most 10,000,000 \(things)", remedy: "split it")
    }

    package var count: Int { naming.count }

    /// Reads the input again, and visits each entry with its name.
    @discardableResult package func forEach(_ each: (String, Record) throws -> Void) throws -> ImportNotices {
        let notes = ImportNotices()
        var naming = naming
        var (remainder, entry) = (checksum, "")
        try source.forEach(noting: notes) { record in
            try Interruption.check()
            try Memory.require(record.footprint)
            var record = record
            if record.size == 0, !record.fields.isEmpty { notes.withoutPassword += 1 }
            let (name, preferred) = try naming.name(&record, noting: notes)
            remainder &-= preferred
            if !record.isAttachment {
                entry = name
            } else if !name.utf8.starts(with: (entry + "/").utf8) {
                notes.warnings.add(record.place, "the attachment \(name.quoted) belongs to \(entry.quoted)")
            }
            record.warn(as: name, from: format, noting: notes)
            try each(name, record)
        }
        // Names were made unique for the entries of the first reading, so the second must have the same ones.
        guard remainder == 0 else {
            throw VaultError(.busy, "the input changed while it was being read", remedy: "try again")
        }
        return notes
    }
}
