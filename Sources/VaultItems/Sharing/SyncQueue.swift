import VaultBasics
import VaultModel

/// A version that was made here and has yet to be sent. Its key sorts values before removals, then by name and number.
package struct QueuedVersion: Hashable, Sendable {
    static let settingPrefix = "queued/".bytes

    package let name: ItemName
    let number: Int
    package let isRemoval: Bool

    init(_ name: ItemName, number: Int, isRemoval: Bool) {
        (self.name, self.number, self.isRemoval) = (name, number, isRemoval)
    }

    fileprivate init(key: Bytes) throws {
        var reader = BinaryReader(key[...], of: "a row of the database")
        isRemoval = try reader.flag()
        name = ItemName(stored: try reader.raw(key.count - 10))
        _ = try reader.u8()
        number = try reader.i64()
    }

    fileprivate var setting: Bytes {
        BinaryWriter.encode {
            $0.raw(Self.settingPrefix)
            $0.flag(isRemoval)
            $0.raw(name.bytes)
            $0.u8(0)
            $0.i64(number)
        }
    }
}

/// The versions that wait to be sent. They are settings, and only a shared account has any.
final class SyncQueue {
    /// Holds the device's root key. An account that has it is shared, and queues its changes.
    static let rootSetting = "sync/root".bytes

    private let settings: SettingsTable
    private var knownToBeShared: Bool?
    /// Whether this transaction has queued anything.
    private(set) var hasGrown = false

    init(_ settings: SettingsTable) { self.settings = settings }

    func isShared() throws -> Bool {
        if knownToBeShared == nil { knownToBeShared = try settings.value(Self.rootSetting) != nil }
        return knownToBeShared == true
    }

    /// Starts sharing with a wrapped root key, or for nil stops it. Either way the queue starts empty.
    func reset(root: Bytes?) throws {
        try settings.unsetAll(under: QueuedVersion.settingPrefix)
        try settings.set(Self.rootSetting, to: root)
        knownToBeShared = root != nil
    }

    /// A removal that `standsAlone` is known not to be half of a move.
    func add(_ version: QueuedVersion, standsAlone: Bool = false) throws {
        guard try isShared() else { return }
        try settings.set(version.setting, to: standsAlone ? [1] : [])
        hasGrown = true
    }

    func mayBeHalfOfMove(_ removal: QueuedVersion) throws -> Bool { try settings.value(removal.setting) == [] }
    func contains(_ version: QueuedVersion) throws -> Bool { try settings.value(version.setting) != nil }
    @discardableResult func remove(_ version: QueuedVersion) throws -> Bool { try settings.unset(version.setting) }
    func count() throws -> Int { try settings.count(under: QueuedVersion.settingPrefix) }

    func removals() throws -> [QueuedVersion] {
        try settings.all(under: QueuedVersion.settingPrefix + [1]).map { try QueuedVersion(key: [1] + $0.key) }
    }

    func front(limit: Int) throws -> [QueuedVersion] {
        try settings.all(under: QueuedVersion.settingPrefix, limit: limit).map { try QueuedVersion(key: $0.key) }
    }
}
