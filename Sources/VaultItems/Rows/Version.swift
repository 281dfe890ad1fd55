import VaultBasics
import VaultDatabase
import VaultModel

/// One immutable state of an item, as its row holds it.
package struct Version: Sendable {
    /// The most that a version's number may be, which JSON readers can all hold exactly.
    package static let numberLimit = 1 << 53
    package static let parentLimit = 1024

    package internal(set) var name: ItemName
    /// Counts from 1 for each name. It is local to this vault, and never used twice.
    package internal(set) var number: Int
    package internal(set) var id: ID<Version>
    package internal(set) var parents: [ID<Version>]
    package internal(set) var created: Timestamp
    package internal(set) var expires: Timestamp?
    package internal(set) var size = 0
    var flags = 0
    /// The generation that the account's keys had when this version's own key was made.
    package internal(set) var generation = 0
    package internal(set) var blob: BlobID?
    var wrappedKey = Bytes()
    var sealedBody = Bytes()

    package var algorithm: Algorithm { blob == nil ? .inline : .stream }

    /// Whether its key is also wrapped by one machine's device secret. Such a version is in no backup.
    package internal(set) var isDeviceOnly: Bool {
        get { flags & 1 != 0 }
        set { flags = flags & ~1 | (newValue ? 1 : 0) }
    }

    /// The bytes that its row holds of its fields and, if that is small, its value.
    package var bodySize: Int { sealedBody.count }

    package func isExpired(at now: Timestamp) -> Bool { expires.map { $0 <= now } ?? false }

    /// Every column of `versions`, in order.
    var columns: [SQLValue] {
        [
            .blob(name.bytes), .integer(number), .blob(id.bytes), .blob(parents.flatMap(\.bytes)),
            .integer(created.seconds), SQLValue(expires?.seconds), .integer(size), .integer(flags),
            .integer(algorithm.rawValue), .integer(generation), SQLValue(blob?.bytes), .blob(wrappedKey),
            .blob(sealedBody),
        ]
    }

    /// What the row adds to the account's digest.
    var digestInput: Bytes {
        BinaryWriter.encode { writer in
            writer.u8(1)
            for number in [
                number, created.seconds, expires?.seconds ?? -1, size, flags, algorithm.rawValue, generation,
            ] {
                writer.i64(number)
            }
            for bytes in [name.bytes, id.bytes, parents.flatMap(\.bytes), blob?.bytes ?? [], wrappedKey, sealedBody] {
                writer.counted(bytes)
            }
        }
    }
}

extension Version {
    /// A version as a backup lists it, which has no key yet.
    package init(
        _ name: ItemName, number: Int, id: ID<Version>, parents: [ID<Version>], created: Timestamp, expires: Timestamp?,
        size: Int
    ) {
        self.init(name: name, number: number, id: id, parents: parents, created: created, expires: expires, size: size)
    }

    /// Reads every column of `versions`, in order.
    init(_ row: some RowValues) throws {
        name = ItemName(stored: row.blob(0))
        number = row.integer(1)
        created = Timestamp(seconds: row.integer(4))
        expires = row.isNull(5) ? nil : Timestamp(seconds: row.integer(5))
        size = row.integer(6)
        flags = row.integer(7)
        generation = row.integer(9)
        blob = ID(row.blob(10))
        wrappedKey = row.blob(11)
        sealedBody = row.blob(12)
        parents = ID.list(row.blob(3))
        guard let id = ID<Version>(row.blob(2)), (1...Self.numberLimit).contains(number), (0..<1 << 62).contains(size),
            row.integer(8) == (blob == nil ? Algorithm.inline : .stream).rawValue
        else { throw VaultError.damaged("a row of the database is malformed") }
        self.id = id
    }
}

/// What remains of a version whose value is gone, or of a removal: its place in the item's history.
struct PastVersion {
    let name: Bytes
    let number: Int
    let id: Bytes
    let parents: Bytes
    let created: Int
    /// Its `Fate`, plus 4 if it was for this device only.
    var removal: Int

    /// The fate that other devices may learn of, if any.
    static func sharedFate(removal: Int) -> Fate? { Fate(rawValue: removal).flatMap { $0 == .value ? nil : $0 } }

    var digestInput: Bytes {
        BinaryWriter.encode { writer in
            writer.u8(2)
            for number in [number, created, removal] { writer.i64(number) }
            for bytes in [name, id, parents] { writer.counted(bytes) }
        }
    }
}

extension PastVersion {
    init(_ row: some RowValues) {
        self.init(
            name: row.blob(0), number: row.integer(1), id: row.blob(2), parents: row.blob(3), created: row.integer(4),
            removal: row.integer(5))
    }

    init(_ version: Version, as fate: Fate) {
        self.init(
            name: version.name.bytes, number: version.number, id: version.id.bytes,
            parents: version.parents.flatMap(\.bytes), created: version.created.seconds,
            removal: fate.rawValue + (version.isDeviceOnly ? 4 : 0))
    }
}
