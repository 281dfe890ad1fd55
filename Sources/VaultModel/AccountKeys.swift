import VaultBasics
import VaultCrypto

/// The role of an account's file key, which wraps item keys.
package enum FileKey {}

/// One generation of an account's keys.
package final class AccountKeys: Sendable {
    package let database: Key<DatabaseKey>
    package let file: Key<FileKey>
    /// What authenticates the inbox of an `unless-open` account. It derives from the device secret, so it is never rotated.
    package let inboxMAC: Box<Key<Authenticating>>?

    package init(
        database: consuming Key<DatabaseKey>, file: consuming Key<FileKey>, inboxMAC: Box<Key<Authenticating>>?
    ) {
        self.database = database
        self.file = file
        self.inboxMAC = inboxMAC
    }

    package convenience init(inboxMAC: Box<Key<Authenticating>>?) throws {
        try self.init(database: .random(), file: .random(), inboxMAC: inboxMAC)
    }

    /// The private key that opens the inbox's entries.
    package func inboxKey() throws -> Key<X25519> { try database.derive(.inbox) }
}

/// The part of the device secret that an account's items need.
package protocol DeviceKeyWrapper: AnyObject {
    /// What wraps the key of an item that is for this device only, or nil if there is no device secret.
    func wrappingKey(creating: Bool) throws -> Box<Key<Sealing>>?
    /// Where the device secret is kept, for messages.
    var path: String? { get }
    /// Why something that was sealed under a device secret has just failed to open.
    var mismatch: String { get }
}

/// Stands in for the device secret on a thread that may do no I/O. Using it is a bug.
package final class NoDevice: DeviceKeyWrapper, Sendable {
    package static let shared = NoDevice()
    package let path: String? = nil
    package let mismatch = ""

    package func wrappingKey(creating: Bool) throws -> Box<Key<Sealing>>? {
        throw VaultError(.failed, "the device secret was asked for on the wrong thread", remedy: .advice(.reportBug))
    }
}
