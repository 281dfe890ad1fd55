import VaultBasics
import VaultCrypto

extension ID {
    /// An id that follows from `message` alone.
    package init(naming message: Bytes) {
        self.init(Bytes(Digest(of: associatedData(.syncName) { $0.raw(message) }[...]).bytes.prefix(Self.size)))!
    }
}

extension ID where Subject == Device {
    /// The id at a relay of a key that the chain does not name.
    package init(for secret: Box<Key<Authenticating>>) { self.init(naming: secret.value.hash([], size: 32)) }

    /// The feed of the keys and the role that the device joined with.
    package var firstFeed: ID<Feed> { ID<Feed>(bytes)! }

    /// Enough of the id for a person to tell devices apart.
    package var short: String { String(description.prefix(8)) }
}
