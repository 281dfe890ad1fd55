import DBus
import VaultBasics
import VaultCrypto
import VaultModel

/// The names and values by which programs find an item. They compare as bytes, with no normalization.
struct Attributes: Equatable {
    /// The key of a field is this and the attribute's name.
    private static let prefix = "attribute."
    /// A name too long for that has this and its checksum as the key, and `NAME=VALUE` as the text.
    private static let longPrefix = "attribute#"
    private static let equalsSign = UInt8(ascii: "=")

    private(set) var values: [Bytes: Bytes] = [:]

    init() {}

    /// Reads a dictionary of the type `a{ss}`.
    init(_ dictionary: BusValue) throws {
        let entries = try dictionary.elements(of: "{ss}")
        try Limits.check(entries.count, upTo: Limits.attributes, "attributes for an item")
        var size = 0
        for case .entry(.string(let name), .string(let value)) in entries {
            size += name.utf8.count + value.utf8.count
            try Limits.check(size, upTo: Limits.attributeBytes, "bytes of attributes for an item")
            values[name.bytes] = value.bytes
        }
    }

    init(in fields: Fields) {
        for (key, text) in fields.sorted {
            if key.utf8.starts(with: Self.prefix.utf8) {
                values[Self.unescape(key.bytes.dropFirst(Self.prefix.utf8.count))] = text.bytes
            } else if key.utf8.starts(with: Self.longPrefix.utf8), case let bytes = text.bytes,
                let sign = bytes.firstIndex(of: Self.equalsSign)
            {
                values[Self.unescape(bytes[..<sign])] = Bytes(bytes[(sign + 1)...])
            }
        }
    }

    subscript(name: String) -> String? { values[name.bytes].map(Self.text) }

    var busValue: BusValue {
        .array(of: "{ss}", sorted.map { .entry(.string(Self.text($0.key)), .string(Self.text($0.value))) })
    }

    /// The same for equal attributes, on every machine.
    var fingerprint: Bytes {
        let encoded = BinaryWriter.encode { writer in
            for (name, value) in sorted {
                writer.counted(name)
                writer.counted(value)
            }
        }
        return checksum(of: encoded[...])
    }

    /// A hash of each name with its value. Swift keys it anew for each process, so no client can aim at a collision.
    var hashes: [Int] { values.map { [$0.key, $0.value].hashValue } }

    /// Puts these in place of the attributes that `fields` has, and leaves its other fields.
    func write(to fields: inout Fields) throws {
        for (key, _) in fields.sorted
        where key.utf8.starts(with: Self.prefix.utf8) || key.utf8.starts(with: Self.longPrefix.utf8) {
            fields.remove(key)
        }
        for (name, value) in values {
            let escaped = Self.escape(name)
            if Self.prefix.utf8.count + escaped.utf8.count <= Fields.keyLimit {
                try fields.set(Self.prefix + escaped, to: Self.text(value))
            } else {
                try fields.set(Self.longPrefix + checksum(of: name[...]).hex, to: escaped + "=" + Self.text(value))
            }
        }
    }

    private var sorted: [(key: Bytes, value: Bytes)] { values.sorted { $0.key.lexicographicallyPrecedes($1.key) } }

    /// Keys of fields are normalized and hold no control character, so all but printable ASCII is written as `%XX`.
    private static func escape(_ name: Bytes) -> String {
        name.map { byte in
            let isPlain = (0x20...0x7e).contains(byte) && byte != UInt8(ascii: "%") && byte != equalsSign
            return isPlain ? String(Unicode.Scalar(byte)) : "%" + [byte].hex.uppercased()
        }.joined()
    }

    /// A key that someone typed may have a `%` that is no escape.
    private static func unescape(_ text: ArraySlice<UInt8>) -> Bytes {
        Bytes(percentEscaped: Bytes(text)) ?? Bytes(text)
    }

    private static func text(_ bytes: Bytes) -> String { String(decoding: bytes, as: UTF8.self) }
}
