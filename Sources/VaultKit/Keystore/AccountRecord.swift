import Basics
import Crypto
import Database

typealias ClassKey = Shared<Key<ClassKeyRole>>

/// The role of an account's file key, which wraps item keys.
enum FileKey {}

/// One generation of an account's keys.
final class AccountKeys {
    let database: Key<DatabaseKey>
    let file: Key<FileKey>

    init(database: consuming Key<DatabaseKey>, file: consuming Key<FileKey>) {
        self.database = database
        self.file = file
    }

    convenience init() throws { try self.init(database: .random(), file: .random()) }
}

/// What the keystore says of an account. It is authenticated when, and only when, its keys are opened.
package struct AccountRecord: Equatable, Sendable {
    package static let countLimit = 256

    package let id: ID<Account>
    package let name: Label
    package internal(set) var protection: Protection
    package internal(set) var isDefault = false
    package let created: Timestamp
    /// Counts the account's keys from 1, and names its database file.
    package internal(set) var generation = 1
    package internal(set) var rotated: Timestamp
    /// If a rotation of every key is unfinished, the generation that each large value's key has yet to reach.
    package internal(set) var pendingGeneration: Int?
    private var wrappedKeys: [Bytes] = []

    init(name: Label, protection: Protection, created: Timestamp) {
        id = ID()
        self.name = name
        self.protection = protection
        self.created = created
        rotated = created
    }

    /// Whether a file in the account's directory belongs to keys other than the current ones.
    func isOtherGeneration(_ file: String) -> Bool { Layout.generation(of: file).map { $0 != generation } ?? false }

    /// Wraps `keys` and binds them to everything else in the record.
    mutating func seal(_ keys: AccountKeys, under classKey: ClassKey, in vault: ID<Vault>) {
        wrappedKeys = [
            classKey.value.wrap(keys.database, context: context("database key", vault)),
            classKey.value.wrap(keys.file, context: context("file key", vault)),
        ]
    }

    func open(with classKey: ClassKey, in vault: ID<Vault>) throws -> AccountKeys {
        guard wrappedKeys.count == 2,
            let database: Key<DatabaseKey> = try classKey.value.unwrap(
                wrappedKeys[0], context: context("database key", vault)),
            let file: Key<FileKey> = try classKey.value.unwrap(wrappedKeys[1], context: context("file key", vault))
        else { throw VaultError.damaged("the keystore's record of account \(name.quoted) was changed") }
        return AccountKeys(database: database, file: file)
    }

    private func context(_ kind: String, _ vault: ID<Vault>) -> Bytes {
        place(kind) {
            $0.raw(vault.bytes)
            encodeFacts(to: &$0)
        }
    }

    private func encodeFacts(to writer: inout BinaryWriter) {
        writer.raw(id.bytes)
        writer.text(name.description)
        writer.u8(protection.rawValue)
        writer.flag(isDefault)
        writer.time(created)
        writer.i64(generation)
        writer.time(rotated)
        writer.i64(pendingGeneration ?? 0)
    }

    func encode(to writer: inout BinaryWriter) {
        encodeFacts(to: &writer)
        writer.list(wrappedKeys) { $0.counted($1) }
    }

    init(from reader: inout BinaryReader) throws {
        id = try reader.id()
        name = try reader.label()
        protection = try reader.choice()
        isDefault = try reader.flag()
        created = try reader.time()
        generation = try reader.generation()
        rotated = try reader.time()
        let pending = try reader.i64()
        pendingGeneration = pending == 0 ? nil : pending
        wrappedKeys = try reader.list(limit: 8) { try $0.counted() }
    }
}

extension BinaryReader {
    /// A count of rotations, bounded so that the next one cannot overflow it.
    mutating func generation() throws -> Int {
        let generation = try i64()
        guard (1...1 << 53).contains(generation) else { throw malformed }
        return generation
    }
}
