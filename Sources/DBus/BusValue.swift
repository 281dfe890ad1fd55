import VaultBasics

/// One argument of a message, or a part of one.
package indirect enum BusValue: Equatable, Sendable {
    case flag(Bool)
    case uint32(UInt32)
    case uint64(UInt64)
    case string(String)
    case path(String)
    case bytes(Bytes)
    /// The signature is that of each element, which an empty array has too.
    case array(of: String, [BusValue])
    case structure([BusValue])
    /// An element of a dictionary, which is an array of these.
    case entry(BusValue, BusValue)
    case variant(BusValue)
    /// A received value of a type that nothing here uses. It cannot be sent.
    case other

    package static func paths(_ paths: [String]) -> Self { .array(of: "o", paths.map(path)) }

    /// A dictionary of the type `a{sv}`.
    package static func properties(_ pairs: [(name: String, value: BusValue)]) -> Self {
        .array(of: "{sv}", pairs.map { .entry(.string($0.name), .variant($0.value)) })
    }

    package var signature: String {
        switch self {
        case .flag: "b"
        case .uint32: "u"
        case .uint64: "t"
        case .string: "s"
        case .path: "o"
        case .bytes: "ay"
        case .array(let element, _): "a" + element
        case .structure(let parts): "(\(parts.map(\.signature).joined()))"
        case .entry(let key, let value): "{\(key.signature)\(value.signature)}"
        case .variant: "v"
        case .other: ""
        }
    }

    // Each of these throws if the value is of another type.

    /// A string or a path.
    package func text() throws -> String {
        switch self {
        case .string(let text), .path(let text): text
        default: throw mismatch("s")
        }
    }

    package func data() throws -> Bytes {
        guard case .bytes(let bytes) = self else { throw mismatch("ay") }
        return bytes
    }

    package func elements(of signature: String) throws -> [BusValue] {
        guard case .array(signature, let elements) = self else { throw mismatch("a" + signature) }
        return elements
    }

    /// What a variant holds.
    package func content() throws -> BusValue {
        guard case .variant(let content) = self else { throw mismatch("v") }
        return content
    }

    /// The value called `name` in a dictionary of the type `a{sv}`, if it has one.
    package func property(_ name: String) throws -> BusValue? {
        for case .entry(.string(name), let value) in try elements(of: "{sv}") { return try value.content() }
        return nil
    }

    private func mismatch(_ expected: String) -> BusError {
        .invalidArguments("a value is not of the type \(expected)")
    }
}
