import VaultBasics

/// One entry of something that is imported, before it has a legal name.
package struct Record {
    package enum Content {
        case bytes(Bytes)
        case file(size: Int, open: () throws -> any ByteSource)
    }

    /// These are a little below the vault's own limits, to leave room for a suffix such as `-2`.
    static let fieldLimit = 1000
    private static let fieldsSizeLimit = 1_000_000
    static let keyLimit = 240
    /// Room is made for this many at once, since growing hashes every key again.
    private static let usualFieldCount = 6

    package let place: InputLocation
    /// Folders, with `/` between them.
    var folder = ""
    var title = ""
    /// Whether it is a file of the entry before it.
    var isAttachment = false
    package internal(set) var content = Content.bytes([])
    package private(set) var fields: [String: String] = [:]
    private var fieldsSize = 0

    init(_ place: InputLocation, title: String = "", value: Bytes = []) {
        self.place = place
        self.title = title
        content = .bytes(value)
    }

    package var size: Int {
        switch content {
        case .bytes(let bytes): bytes.count
        case .file(let size, _): size
        }
    }

    /// How much memory it may take to store the entry: copies of its value and fields, and a page of the database.
    var footprint: Int { 4096 + 8 * (min(size, 64 << 10) + fieldsSize) }

    package func open() throws -> any ByteSource {
        switch content {
        case .bytes(let bytes): MemorySource(bytes)
        case .file(_, let open): try open()
        }
    }

    func hasValue(_ text: String) -> Bool {
        if case .bytes(let bytes) = content { bytes == text.bytes } else { false }
    }

    /// Adds a field, with `-2`, `-3` and so on after a key that is taken.
    mutating func add(_ key: String, _ value: String) throws {
        let stem = key.isEmpty ? "field" : key.withoutControls(limit: Self.keyLimit)
        var (free, number) = (stem, 1)
        if fields.isEmpty { fields = Dictionary(minimumCapacity: Self.usualFieldCount) }
        while fields[free] != nil {
            number += 1
            free = "\(stem)-\(number)"
        }
        fields[free] = value
        fieldsSize += free.utf8.count + value.utf8.count
        guard fields.count <= Self.fieldLimit, fieldsSize <= Self.fieldsSizeLimit else {
            throw VaultError.malformed(
                place, "an entry can have at most 1,000 fields, of 1 MB in all",
                remedy: "take the long text out, and store it with `vaultctl put`")
        }
    }
}

/// Entries that can be read more than once, with the same result each time.
protocol RecordSource {
    func forEach(noting notes: ImportNotices, _ each: (Record) throws -> Void) throws
}

/// The warnings, omissions and renames that an import reports.
package final class ImportNotices {
    /// Notices of one kind. Only the first are kept, so that memory does not grow with the input.
    package struct List {
        package static let limit = 10_000

        package private(set) var kept: [Notice] = []
        package private(set) var count = 0

        mutating func add(_ place: InputLocation, _ text: @autoclosure () -> String) {
            count += 1
            if count <= Self.limit { kept.append(Notice(place, text())) }
        }

        mutating func add(contentsOf other: Self) {
            kept += other.kept.prefix(Self.limit - kept.count)
            count += other.count
        }
    }

    package internal(set) var warnings = List()
    /// What was not imported, and why.
    package internal(set) var skipped = List()
    /// Entries whose name differs from their title. The text is the name that each got.
    package internal(set) var renamed = List()
    /// How many entries have fields and an empty value.
    package internal(set) var withoutPassword = 0
    /// Whether some of the input was encrypted by another tool. Such an input must not be called plaintext.
    package internal(set) var holdsCiphertext = false
    /// The first file of a directory that was left out for being encrypted.
    var firstEncryptedFile: (InputLocation, Encryption)?

    package init() {}
}

extension String {
    /// The text in NFC, with a space for each control character, cut to at most `limit` bytes.
    func withoutControls(limit: Int) -> String {
        if utf8.count <= limit, !hasByte(where: { $0 < 0x20 || $0 >= 0x7f }) { return self }
        let clean = String(UnicodeScalarView(unicodeScalars.prefix(4 * limit).map { $0.isControl ? " " : $0 })).nfc
        var size = 0
        let fitting = clean.unicodeScalars.prefix {
            size += $0.utf8.count
            return size <= limit
        }
        return String(UnicodeScalarView(fitting))
    }

    /// The text without blanks at its ends, no-break spaces included.
    var trimmed: String {
        if utf8.first?.isAlphanumeric ?? true, utf8.last?.isAlphanumeric ?? true { return self }
        let rest = unicodeScalars.drop(while: \.properties.isWhitespace)
        return rest.lastIndex { !$0.properties.isWhitespace }.map { String(rest[...$0]) } ?? ""
    }
}
