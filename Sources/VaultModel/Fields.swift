import VaultBasics

/// The text that goes with a value, such as a user name or a URL.
package struct Fields: Equatable, Sendable {
    package static let countLimit = 1024
    package static let keyLimit = 256
    /// The most that all keys and values of one version may add up to.
    package static let sizeLimit = 1 << 20

    /// Values are kept as bytes, since strings compare equal when they are only spelled alike.
    private var values: [String: Bytes] = [:]
    private var size = 0

    package init() {}

    /// The fields in the order of their keys' bytes.
    package var sorted: [(key: String, value: String)] {
        values.sorted { $0.key.precedes($1.key) }.map { ($0.key, String(decoding: $0.value, as: UTF8.self)) }
    }

    package var json: JSON { .object(sorted.map { JSON.Member($0.key, .string($0.value)) }) }

    package subscript(key: String) -> String? { values[key].map { String(decoding: $0, as: UTF8.self) } }

    /// A field of the item `name`, which must be there.
    package func text(_ key: String, of name: ItemName) throws -> String {
        if let text = self[key] { return text }
        let keys = sorted.prefix(20).map(\.key.quoted).joined(separator: ", ")
        throw VaultError(
            .notFound, "\(name.quoted) has no field \(key.quoted)",
            remedy: keys.isEmpty ? .advice(.setField) : "it has \(keys)")
    }

    package mutating func set(_ key: String, to value: String) throws {
        guard (1...Self.keyLimit).contains(key.utf8.count), case let key = key.nfc, key.utf8.count <= Self.keyLimit,
            !key.unicodeScalars.contains(where: \.isControl)
        else {
            throw VaultError(
                .usage, "\(key.quoted) is not a valid field name", remedy: "use 1 to 256 bytes of text, as in username")
        }
        let replaced = values[key].map { key.utf8.count + $0.count }
        let total = size - (replaced ?? 0) + key.utf8.count + value.utf8.count
        guard replaced != nil || values.count < Self.countLimit, total <= Self.sizeLimit else {
            throw VaultError(
                .usage, "an item can have at most 1,024 fields, of 1 MiB in all",
                remedy: "store long text as the value of an item of its own")
        }
        (values[key], size) = (value.bytes, total)
    }

    package mutating func remove(_ key: String) {
        if let index = values.index(forKey: key), case let (stored, value) = values.remove(at: index) {
            size -= stored.utf8.count + value.count
        }
    }

    package func encode(to writer: inout BinaryWriter) {
        writer.list(sorted) {
            $0.text($1.key)
            $0.text($1.value)
        }
    }

    package init(from reader: inout BinaryReader) throws {
        for (key, value) in try reader.list(limit: Self.countLimit, { try ($0.text(), $0.counted()) }) {
            remove(key)
            values[key] = value
            size += key.utf8.count + value.count
        }
    }
}
