import VaultBasics
import VaultCrypto
import VaultModel

/// The role of the master key, which wraps the class keys and authenticates the keystore.
enum MasterKey {}
/// The role of the vault's secret from which the keys that sign backups and changes of membership derive. The master key wraps it.
enum MembershipSeed {}

/// Who may open the vault, and how it is set up: all that only a credential can change.
struct Roster {
    var slots: [SlotKeys]
    /// The machines whose device secret opens class `device`.
    var devices: [PublicKey] = []
    var settings: [String: String] = [:]
    /// Stored from the first rotation or shared account on, and then kept for good.
    var membershipSeed: Box<Key<MembershipSeed>>?
}

extension Roster {
    /// Lets this machine open class `device`, making its device secret if it has none.
    mutating func enroll(_ device: DeviceKeys) throws {
        guard let key = try device.privateKey(creating: true)?.value.publicKey, !devices.contains(key) else { return }
        // The machine that was enrolled longest ago makes room. A credential still opens everything there.
        devices = (devices + [key]).suffix(Keystore.deviceLimit)
    }
}

/// One generation of the master and class keys.
final class MasterKeys {
    private let master: Key<MasterKey>
    private let classKeys: [ClassKey]

    private init(master: consuming Key<MasterKey>, classKeys: [ClassKey]) {
        self.master = master
        self.classKeys = classKeys
    }

    convenience init() throws {
        try self.init(master: .random(), classKeys: KeyClass.allCases.map { _ in try ClassKey(.random()) })
    }

    subscript(keyClass: KeyClass) -> ClassKey { classKeys[keyClass.rawValue] }

    func classKey(for protection: Protection) throws -> ClassKey {
        try protection.keyClass.map { self[$0] } ?? ClassKey(master.derive(.presence))
    }

    var all: [KeyClass: ClassKey] { Dictionary(uniqueKeysWithValues: zip(KeyClass.allCases, classKeys)) }

    /// Opens slot number `index`, or returns nil if `privateKey` is not its key.
    static func open(_ keystore: Keystore, slot index: Int, with privateKey: borrowing Key<X25519>) throws
        -> MasterKeys?
    {
        let context = keystore.context(.masterKey)
        guard let master: Key<MasterKey> = try privateKey.unseal(keystore.sealedMaster[index], context: context) else {
            return nil
        }
        let wrapping: Key<Sealing> = try master.derive(.classKeys)
        var classKeys: [ClassKey] = []
        for (keyClass, wrapped) in zip(KeyClass.allCases, keystore.wrappedClassKeys) {
            guard let key: Key<ClassKeyRole> = try wrapping.unwrap(wrapped, context: keystore.context(keyClass)) else {
                throw changed
            }
            classKeys.append(ClassKey(key))
        }
        return MasterKeys(master: master, classKeys: classKeys)
    }

    /// Opens `slot` of a keystore that is about to be committed, as a later command would.
    static func prove(_ slot: Slot, of keystore: Keystore, opensWith privateKey: Box<Key<X25519>>) throws -> MasterKeys
    {
        guard let index = keystore.slots.firstIndex(of: slot),
            let keys = try open(keystore, slot: index, with: privateKey.value)
        else {
            throw VaultError(
                .failed, "the new keystore did not open", remedy: "nothing was changed; check the machine's memory")
        }
        return keys
    }

    /// Authenticates everything in `keystore` but the account records, and returns what it hides.
    func roster(of keystore: Keystore) throws -> Roster {
        guard let plaintext = try rosterKey().open(keystore.sealedRoster, context: keystore.rosterContext) else {
            throw Self.changed
        }
        return try BinaryReader.decode(plaintext, of: "the keystore") { reader in
            try Roster(
                slots: keystore.slots.map {
                    try SlotKeys(slot: $0, slotKey: reader.publicKey(), backupKey: reader.publicKey())
                },
                devices: keystore.sealedDeviceKey.map { _ in try reader.publicKey() }, settings: keystore.settings,
                membershipSeed: reader.isAtEnd
                    ? nil : unwrapSeed(reader.raw(Key<MembershipSeed>.size + Sealed.overhead)))
        }
    }

    /// Writes `roster` and these keys into `keystore`, sealed to every slot and machine.
    func seal(_ roster: Roster, into keystore: inout Keystore) throws {
        let wrapping: Key<Sealing> = try master.derive(.classKeys)
        try roster.slots.map(\.slot).checkBinding()
        let before = keystore
        keystore.slots = roster.slots.map(\.slot)
        keystore.settings = roster.settings
        keystore.sealedMaster = try roster.slots.map {
            try $0.slotKey.seal(master, context: before.context(.masterKey))
        }
        keystore.wrappedClassKeys = KeyClass.allCases.map { wrapping.wrap(self[$0].value, context: before.context($0)) }
        keystore.sealedDeviceKey = try roster.devices.map {
            try $0.seal(self[.device].value, context: before.context(.device))
        }
        let publicKeys = roster.slots.flatMap { [$0.slotKey, $0.backupKey] } + roster.devices
        let seed = try roster.membershipSeed.map { try seedKey().wrap($0.value, context: Self.seedContext) } ?? []
        keystore.sealedRoster = try rosterKey().seal(
            publicKeys.flatMap(\.bytes) + seed, context: keystore.rosterContext)
    }

    /// The vault's seed. Until one is stored it follows from the master key, so that a backup need write nothing.
    func seed(in roster: Roster) throws -> Box<Key<MembershipSeed>> {
        try roster.membershipSeed ?? Box(master.derive(.firstSeed))
    }

    private func unwrapSeed(_ wrapped: Bytes) throws -> Box<Key<MembershipSeed>> {
        guard let seed: Key<MembershipSeed> = try seedKey().unwrap(wrapped, context: Self.seedContext) else {
            throw Self.changed
        }
        return Box(seed)
    }

    private static let seedContext = associatedData(.membershipSeed)
    private func seedKey() throws -> Key<Sealing> { try master.derive(.membershipSeed) }
    private func rosterKey() throws -> Key<Sealing> { try master.derive(.roster) }

    private static var changed: VaultError { .damaged("the keystore was changed by someone without a credential") }
}

extension Keystore {
    fileprivate var rosterContext: Bytes { associatedData(.roster) { $0.raw(authenticated) } }

    fileprivate func context(_ kind: DataKind) -> Bytes {
        associatedData(kind) {
            $0.raw(id.bytes)
            $0.i64(generation)
        }
    }

    func context(_ keyClass: KeyClass) -> Bytes { context(.classKey) + [UInt8(keyClass.rawValue)] }
}
