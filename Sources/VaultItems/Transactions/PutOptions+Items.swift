import VaultBasics
import VaultModel

extension PutOptions {
    /// The options that give a new version the fields, the end and the binding of `item`.
    package init(keeping item: Item) {
        self.init()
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
