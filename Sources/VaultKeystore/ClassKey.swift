import VaultCrypto
import VaultModel

/// The class keys that something may keep for later, in the order in which the keystore holds them.
package enum KeyClass: Int, CaseIterable {
    case complete
    case afterFirstUnlock
    case device
}

/// The role of a class key, which wraps account keys.
package enum ClassKeyRole {}

package typealias ClassKey = Box<Key<ClassKeyRole>>

/// Tells the id of one generation of the master and class keys from any other.
package enum KeySet {}

extension Protection {
    /// It is nil for class `presence`, whose key is stored nowhere, and so can come only from the master key.
    var keyClass: KeyClass? {
        switch self {
        case .complete, .unlessOpen: .complete
        case .afterFirstUnlock: .afterFirstUnlock
        case .device: .device
        case .presence: nil
        }
    }
}

/// Something that may hold a class key, so that no credential is needed: the device secret, or the agent.
package protocol ClassKeySource {
    /// The current key of `keyClass`, and what the log should say of it, or nil if this source does not have it.
    func classKey(_ keyClass: KeyClass, of keystore: Keystore, resetsIdleTimer: Bool) throws -> (
        key: ClassKey, access: Access
    )?
}
