import VaultBasics
import VaultModel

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

    /// The options that give a new version the fields, the end and the binding of `item`.
    package init(keeping item: Item) {
        (fields, inheritsFields) = (item.fields, false)
        (end, isDeviceOnly) = (item.version.expires, item.version.isDeviceOnly)
    }
}

extension PutOptions.Condition {
    /// Throws unless the `current` version of `name` is as the condition asks.
    package func check(_ name: ItemName, current: Version?) throws {
        if self == .absent, current != nil {
            throw VaultError(.conflict, "\(name.quoted) exists already", remedy: .advice(.addVersion))
        }
        if case .version(let expected) = self, current?.number != expected {
            throw VaultError.unexpectedVersion(current?.number, of: name, expected: expected)
        }
    }
}
