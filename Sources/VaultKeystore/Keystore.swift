import VaultBasics
import VaultModel

/// The contents of the keystore file. Reading it needs no credential, so nothing here is authentic until
/// `MasterKeys` or an account's record has opened.
package struct Keystore: Equatable, Sendable {
    static let deviceLimit = 32

    package let id: VaultID
    package let created: Timestamp
    /// Counts the master and class keys from 1.
    package internal(set) var generation = 1
    /// Names this generation of keys to an agent. Two copies of a vault can reach one generation with different keys.
    package internal(set) var keySet = ID<KeySet>()
    package internal(set) var rotated: Timestamp
    package internal(set) var slots: [Slot] = []
    var settings: [String: String] = [:]
    /// The master key, sealed to each slot in turn.
    var sealedMaster: [Bytes] = []
    /// The class keys, wrapped by the master key in the order of `KeyClass`.
    var wrappedClassKeys: [Bytes] = []
    /// The key of class `device`, sealed to each enrolled machine.
    var sealedDeviceKey: [Bytes] = []
    /// The public keys of the slots and machines. Its seal authenticates everything above.
    var sealedRoster = Bytes()
    package internal(set) var accounts: [AccountRecord] = []

    init(created: Timestamp) {
        id = ID()
        self.created = created
        rotated = created
    }

    /// The format that it is written in. A binary that knows only format 2 would take what is newer for damage.
    var format: Int {
        slots.contains { $0.securityKey != nil } || accounts.contains { $0.protection == .presence } ? 3 : 2
    }

    /// The account that commands use unless told otherwise.
    package var defaultAccount: Label { accounts.first(where: \.isDefault)?.name ?? .defaultAccount }

    package func account(named name: Label) throws -> AccountRecord {
        guard let record = accounts.first(where: { $0.name == name }) else {
            throw VaultError(.notFound, "there is no account \(name.quoted)", remedy: .advice(.listOrAddAccount))
        }
        return record
    }

    /// The one account called `name`, or else all.
    package func accounts(only name: Label?) throws -> [AccountRecord] {
        try name.map { [try account(named: $0)] } ?? accounts
    }

    package func account(_ id: AccountID) -> AccountRecord? { accounts.first { $0.id == id } }

    /// Adds `record`, in place of any account of that name, keeping the accounts in order.
    mutating func store(_ record: AccountRecord) throws {
        accounts.removeAll { $0.name == record.name }
        guard accounts.count < AccountRecord.countLimit else {
            throw VaultError(
                .usage, "a vault holds at most \(AccountRecord.countLimit) accounts",
                remedy: "wipe one, or use another vault")
        }
        accounts.append(record)
        accounts.sort { $0.name.description.precedes($1.name.description) }
    }

    /// Everything that the roster's seal authenticates.
    var authenticated: Bytes {
        BinaryWriter.encode { writer in
            writer.raw(id.bytes)
            writer.time(created)
            writer.i64(generation)
            writer.raw(keySet.bytes)
            writer.time(rotated)
            writer.list(slots) { $1.encode(to: &$0) }
            writer.list(settings.sorted { $0.key.precedes($1.key) }) {
                $0.text($1.key)
                $0.text($1.value)
            }
            for sealed in [sealedMaster, wrappedClassKeys, sealedDeviceKey] { writer.list(sealed) { $0.counted($1) } }
        }
    }

    package var encoded: Bytes {
        BinaryWriter.encode { writer in
            writer.raw(authenticated)
            writer.counted(sealedRoster)
            writer.list(accounts) { $1.encode(to: &$0) }
        }
    }

    package init(decoding bytes: Bytes) throws {
        var reader = BinaryReader(bytes[...], of: "the keystore")
        id = try reader.id()
        created = try reader.time()
        generation = try reader.generation()
        keySet = try reader.id()
        rotated = try reader.time()
        slots = try reader.list(limit: Slot.countLimit) { try Slot(from: &$0) }
        for (key, value) in try reader.list(limit: 64, { try ($0.text(), $0.text()) }) { settings[key] = value }
        sealedMaster = try reader.list(limit: Slot.countLimit) { try $0.counted() }
        wrappedClassKeys = try reader.list(limit: KeyClass.allCases.count) { try $0.counted() }
        sealedDeviceKey = try reader.list(limit: Self.deviceLimit) { try $0.counted() }
        sealedRoster = try reader.counted()
        accounts = try reader.list(limit: AccountRecord.countLimit) { try AccountRecord(from: &$0) }
        guard reader.isAtEnd, !slots.isEmpty, sealedMaster.count == slots.count,
            wrappedClassKeys.count == KeyClass.allCases.count,
            Set(accounts.map(\.id)).count == accounts.count, Set(accounts.map(\.name)).count == accounts.count
        else { throw reader.malformed }
    }
}
