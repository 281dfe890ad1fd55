import VaultBasics

/// What a new version must find in place, and what it gets beside its value.
package struct PutOptions {
    package enum Condition: Equatable {
        case none
        case absent
        case version(Int)
    }

    package var condition = Condition.none
    /// Fields to set, over those that the version inherits.
    package var fields = Fields()
    package var removedFields: [String] = []
    package var inheritsFields = true
    /// Whether an empty value may take the place of an existing one.
    package var allowsEmptying = true

    /// How long the version lives. When the current version expires, the whole item goes.
    package var lifetime: Period?
    /// When the version ends, in place of a `lifetime`.
    package var end: Timestamp?
    /// Whether to bind the item to this machine. Later versions stay bound.
    package var isDeviceOnly = false

    /// When the version was made, if it comes from another account.
    package var created: Timestamp?
    /// Whether to drop the versions that the account no longer keeps.
    package var prunes = true

    package init() {}
}
