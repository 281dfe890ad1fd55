import VaultBasics
import VaultCrypto
import VaultModel

/// Seals versions into an account and opens them, under one generation of its file key.
///
/// The key of a version that is for this device only is wrapped by the device secret first. Another machine can
/// carry that inner wrap to a new name or file key, but not open it.
struct VersionCipher {
    static let deviceContext = associatedData(.deviceOnlyItemKey)

    let keys: AccountKeys
    let account: AccountID
    let generation: Int
    let device: any DeviceKeyWrapper

    /// Makes the same cipher on any thread. It has no device secret, since reaching that takes I/O.
    var withoutDevice: @Sendable () -> Self {
        let (keys, account, generation) = (keys, account, generation)
        return { Self(keys: keys, account: account, generation: generation, device: NoDevice.shared) }
    }

    /// Fills in everything in `version` that comes of its value and fields.
    func seal(_ value: Value, fields: Fields, into version: inout Version) throws {
        version.size = value.size
        version.blob = value.blob
        version.generation = generation
        version.sealedBody = value.sealBody(with: fields)
        try wrap(value.key, into: &version)
    }

    /// Throws a failure of kind `locked` if the version is for another device only.
    func open(_ version: Version) throws -> (value: Value, fields: Fields) {
        let key = try unwrapKey(of: version)
        guard let body = key.open(version.sealedBody, context: Value.bodyContext) else { throw Self.damage }
        let (fields, bytes) = try BinaryReader.decode(body, of: "the item") { try (Fields(from: &$0), $0.remainder()) }
        guard bytes.count == (version.blob == nil ? version.size : 0) else { throw Self.damage }
        return (
            Value(key: key, content: version.blob.map(Value.Content.blob) ?? .inline(bytes), size: version.size), fields
        )
    }

    /// There are none if the version is for another device only, or the device secret's TPM is out of reach.
    func shownFields(of version: Version) throws -> ShownFields {
        guard try !version.isDeviceOnly || openIfInReach(version) != nil else { return ShownFields() }
        guard let body = try unwrapKey(of: version).open(version.sealedBody, context: Value.bodyContext) else {
            throw Self.damage
        }
        return try BinaryReader.decode(body, of: "the item") { try (ShownFields(from: &$0), $0.remainder()) }.0
    }

    /// Opens a version, or returns nil if it is for another device only.
    func openIfHere(_ version: Version) throws -> (value: Value, fields: Fields)? {
        do { return try open(version) } catch let error as VaultError where error.kind == .locked { return nil }
    }

    /// The same, and nil too while the device secret's TPM is out of reach. Nothing lasting may come of that.
    func openIfInReach(_ version: Version) throws -> (value: Value, fields: Fields)? {
        do { return try openIfHere(version) } catch let error as VaultError where error.cause == .tpmFailure {
            return nil
        }
    }

    func wrap(_ key: borrowing Key<ItemKey>, into version: inout Version) throws {
        guard version.isDeviceOnly else {
            return version.wrappedKey = keys.file.wrap(key, context: context(of: version))
        }
        guard let deviceKey = try device.wrappingKey(creating: true) else { throw elsewhere }
        wrap(deviceWrapped: deviceKey.value.wrap(key, context: Self.deviceContext), into: &version)
    }

    func wrap(deviceWrapped key: Bytes, into version: inout Version) {
        version.wrappedKey = keys.file.seal(key, context: context(of: version))
    }

    /// Gives `copy` the key of `original`, which `source` sealed.
    func rewrap(_ original: Version, from source: VersionCipher, into copy: inout Version) throws {
        guard original.isDeviceOnly else { return try wrap(source.unwrapKey(of: original), into: &copy) }
        wrap(deviceWrapped: try source.deviceWrappedKey(of: original), into: &copy)
    }

    private func unwrapKey(of version: Version) throws -> Key<ItemKey> {
        guard version.isDeviceOnly else {
            guard let key: Key<ItemKey> = try keys.file.unwrap(version.wrappedKey, context: context(of: version)) else {
                throw Self.damage
            }
            return key
        }
        let wrapped = try deviceWrappedKey(of: version)
        guard let deviceKey = try device.wrappingKey(creating: false),
            let key: Key<ItemKey> = try deviceKey.value.unwrap(wrapped, context: Self.deviceContext)
        else { throw elsewhere }
        return key
    }

    private func deviceWrappedKey(of version: Version) throws -> Bytes {
        guard let wrapped = keys.file.open(version.wrappedKey, context: context(of: version)) else { throw Self.damage }
        return wrapped
    }

    /// This is what keeps a value from appearing under any name but its own.
    private func context(of version: Version) -> Bytes {
        associatedData(.itemKey) {
            $0.raw(account.bytes)
            $0.counted(version.name.bytes)
            $0.raw(version.id.bytes)
            $0.i64(version.flags)
        }
    }

    private static let damage = VaultError.damaged("its row in the database is not authentic")
    private var elsewhere: VaultError {
        VaultError(
            .locked, "it was stored for another device only, and no credential opens it here",
            remedy: "\(device.mismatch); read it on that machine, as that user, or \(Advice.removeItem)")
    }
}

extension VersionCipher {
    init(_ context: AccountContext) {
        self.init(keys: context.keys, account: context.id, generation: context.generation, device: context.device)
    }

    func wrap(root: borrowing Key<SyncRoot>) -> Bytes { keys.file.wrap(root, context: rootContext) }

    func unwrap(root wrapped: Bytes) throws -> Box<Key<SyncRoot>> {
        guard let root: Key<SyncRoot> = try keys.file.unwrap(wrapped, context: rootContext) else {
            throw VaultError.damaged("the account's sync key is not authentic")
        }
        return Box(root)
    }

    private var rootContext: Bytes { associatedData(.syncRoot) { $0.raw(account.bytes) } }
}

/// The keys of a damaged database that `repair` has set aside. They are kept so that the file stays of some use.
extension VersionCipher {
    static let keptKeyPrefix = "damaged/".bytes

    /// The settings that hold the keys of `old`.
    func keeping(keysOf old: VersionCipher) -> [(key: Bytes, value: Bytes)] {
        let (database, file) = (
            Self.keptKeyPrefix + "\(old.generation)/database".bytes, Self.keptKeyPrefix + "\(old.generation)/file".bytes
        )
        return [
            (database, keys.file.wrap(old.keys.database, context: keptContext(database))),
            (file, keys.file.wrap(old.keys.file, context: keptContext(file))),
        ]
    }

    func rewrap(kept wrapped: Bytes, as setting: Bytes, from source: VersionCipher) throws -> Bytes {
        guard let key: Key<FileKey> = try source.keys.file.unwrap(wrapped, context: keptContext(setting)) else {
            throw Self.damage
        }
        return keys.file.wrap(key, context: keptContext(setting))
    }

    private func keptContext(_ setting: Bytes) -> Bytes { associatedData(.keptKey) { $0.raw(account.bytes + setting) } }
}
