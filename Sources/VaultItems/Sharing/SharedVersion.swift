import VaultBasics
import VaultCrypto
import VaultModel
import VaultSystem

/// The role of the key from which a device derives those that it syncs one account with.
package enum SyncRoot {}

/// A version as it travels between devices. Its value stays sealed under its own key.
package struct SharedVersion {
    package struct Content {
        package let expires: Timestamp?
        package let size: Int
        package let key: Box<Key<ItemKey>>
        /// The sealed fields, with the value if it is small.
        package let body: Bytes

        package init(expires: Timestamp?, size: Int, key: Box<Key<ItemKey>>, body: Bytes) {
            (self.expires, self.size, self.key, self.body) = (expires, size, key, body)
        }

        /// The size of its blob, or nil if it is small and has none.
        package var blobSize: Int? { size > Value.inlineLimit ? Blob.fileSize(forValueOf: size) : nil }
    }

    package let name: ItemName
    package let id: ID<Version>
    package let parents: [ID<Version>]
    package let created: Timestamp
    package let fate: Fate
    /// There is one exactly if the fate is `value`.
    package let content: Content?
    /// Sync's record of where it came from. It is empty if that is unknown, and nil if it has never left this device.
    package var origin: Bytes?

    package init(
        name: ItemName, id: ID<Version>, parents: [ID<Version>], created: Timestamp, fate: Fate, content: Content?
    ) {
        (self.name, self.id, self.parents, self.created) = (name, id, parents, created)
        (self.fate, self.content) = (fate, content)
    }
}

/// A version on its way out, with its blob, which stays readable whatever then happens to the item.
package struct Outgoing {
    package var version: SharedVersion
    package let blob: (any File)?
    /// Why its value cannot be read. The version then has no content.
    package var damage: VaultError?
}

/// The values of an item that nothing has replaced.
package struct SharedHeads {
    package let name: ItemName
    package let ids: [ID<Version>]
    /// The one that stands for them, or nil if the item is in conflict or disputed.
    package let value: Version?
}
