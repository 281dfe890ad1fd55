import VaultBasics
import VaultDatabase
import VaultModel
import VaultSystem

/// What an account's items take from their surroundings.
package protocol ItemEnvironment {
    var now: () -> Timestamp { get }
    var instant: Instant { get }
    var trashLimit: Int { get }
    var warn: (String) -> Void { get }
    var progress: (any ProgressObserver)? { get }
    var timeout: Duration { get }
    var schema: Schema { get }
}

/// Where one generation of an account is stored, and the keys that open it.
package struct AccountContext {
    let vault: VaultID
    let id: AccountID
    let name: Label
    let protection: Protection
    let generation: Int
    let keys: AccountKeys
    let device: any DeviceKeyWrapper
    let directory: any Directory
    let environment: any ItemEnvironment

    package init(
        vault: VaultID, id: AccountID, name: Label, protection: Protection, generation: Int, keys: AccountKeys,
        device: any DeviceKeyWrapper, directory: any Directory, environment: any ItemEnvironment
    ) {
        (self.vault, self.id, self.name, self.protection, self.generation) = (vault, id, name, protection, generation)
        (self.keys, self.device, self.directory, self.environment) = (keys, device, directory, environment)
    }

    func databaseCipher() throws -> DatabaseCipher {
        let identity = BinaryWriter.encode {
            $0.raw(vault.bytes + id.bytes)
            $0.i64(generation)
        }
        return try DatabaseCipher(key: keys.database, identity: identity)
    }

    /// The bytes of `value`. Damage to them is said of `name`, if that is given.
    func content(of value: Value, name: ItemName? = nil) throws -> any ByteSource {
        switch value.content {
        case .inline(let bytes): MemorySource(bytes)
        case .blob(let id): try Blobs(in: directory).open(id, size: value.size, key: value.key, name: name)
        }
    }
}
