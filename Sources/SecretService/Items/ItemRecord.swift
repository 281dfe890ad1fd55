import VaultBasics
import VaultItems
import VaultModel

/// A secret as clients send and get it.
struct SecretValue: Equatable {
    let bytes: Bytes
    let contentType: String
}

/// What clients know of an item, apart from its secret.
struct ItemRecord {
    static let labelKey = "label"
    static let contentTypeKey = "content-type"

    let label: String
    let attributes: Attributes
    let created: Timestamp
    let modified: Timestamp

    /// Any item will do. One that no client stored has its name as its label.
    ///
    /// No time is stored in a field, since two devices that stored the same login would then be in conflict.
    init(_ version: Version, fields: Fields, first: Version? = nil) {
        label = fields[Self.labelKey] ?? version.name.description
        attributes = Attributes(in: fields)
        created = (first ?? version).created
        modified = version.created
    }
}

/// What a client asks to have stored.
struct NewItem {
    let label: String
    let attributes: Attributes
    let secret: SecretValue

    /// Sets the fields that say all this but the secret's bytes.
    func write(to fields: inout Fields) throws {
        try fields.set(ItemRecord.labelKey, to: label)
        try fields.set(ItemRecord.contentTypeKey, to: secret.contentType)
        try attributes.write(to: &fields)
    }

    /// Whether this takes the place of `old`. With no attributes to go by, the label must match instead.
    func replaces(_ old: ItemRecord) -> Bool {
        old.attributes == attributes && (!attributes.values.isEmpty || old.label.bytes == label.bytes)
    }
}
