/// A JSON value. Members keep their order and numbers their spelling, so a document passes through unchanged.
package enum JSON: Equatable, Sendable {
    package struct Member: Equatable, Sendable {
        package let key: String
        package let value: JSON

        package init(_ key: String, _ value: JSON) {
            self.key = key
            self.value = value
        }
    }

    case null
    case bool(Bool)
    case number(String)
    case string(String)
    case array([JSON])
    case object([Member])

    package init(_ value: Bool) { self = .bool(value) }
    package init(_ value: Int?) { self = value.map { .number(String($0)) } ?? .null }
    package init(_ value: String?) { self = value.map(Self.string) ?? .null }
    package init(_ value: Timestamp?) { self.init(value?.description) }
    package init(_ values: [String]) { self = .array(values.map(Self.string)) }

    /// The first member called `key`, if this is an object that has one.
    ///
    /// Keys are compared as bytes. `==` would normalize them, which takes minutes for a million combining marks.
    package subscript(key: String) -> JSON? {
        members?.first { $0.key.utf8.count == key.utf8.count && $0.key.utf8.elementsEqual(key.utf8) }?.value
    }

    package var bool: Bool? { if case .bool(let value) = self { value } else { nil } }
    package var int: Int? { if case .number(let value) = self { Int(value) } else { nil } }
    package var string: String? { if case .string(let value) = self { value } else { nil } }
    package var elements: [JSON]? { if case .array(let value) = self { value } else { nil } }
    package var members: [Member]? { if case .object(let value) = self { value } else { nil } }

    /// This object's members, followed by those of `other`.
    package func adding(_ other: JSON) -> JSON { .object((members ?? []) + (other.members ?? [])) }

    /// The value on one line. Characters that could steer a terminal are escaped.
    package var encoded: Bytes {
        var bytes = Bytes()
        encode(to: &bytes)
        return bytes
    }

    private func encode(to bytes: inout Bytes) {
        switch self {
        case .null: bytes += "null".utf8
        case .bool(let value): bytes += String(value).utf8
        case .number(let spelling): bytes += spelling.utf8
        case .string(let text): Self.encode(text, to: &bytes)
        case .array(let elements):
            bytes.append(UInt8(ascii: "["))
            for (index, element) in elements.enumerated() {
                if index > 0 { bytes.append(UInt8(ascii: ",")) }
                element.encode(to: &bytes)
            }
            bytes.append(UInt8(ascii: "]"))
        case .object(let members):
            bytes.append(UInt8(ascii: "{"))
            for (index, member) in members.enumerated() {
                if index > 0 { bytes.append(UInt8(ascii: ",")) }
                Self.encode(member.key, to: &bytes)
                bytes.append(UInt8(ascii: ":"))
                member.value.encode(to: &bytes)
            }
            bytes.append(UInt8(ascii: "}"))
        }
    }

    private static func encode(_ text: String, to bytes: inout Bytes) {
        bytes.append(UInt8(ascii: "\""))
        defer { bytes.append(UInt8(ascii: "\"")) }
        if text.allBytes({ (0x20..<0x7f).contains($0) && $0 != UInt8(ascii: "\"") && $0 != UInt8(ascii: "\\") }) {
            return bytes += text.utf8
        }
        for scalar in text.unicodeScalars {
            switch scalar {
            case "\"", "\\": bytes += [UInt8(ascii: "\\"), UInt8(ascii: scalar)]
            case " "..."~": bytes.append(UInt8(ascii: scalar))
            case "\n": bytes += "\\n".utf8
            case "\r": bytes += "\\r".utf8
            case "\t": bytes += "\\t".utf8
            case _ where scalar.steersTerminal:
                bytes += "\\u\([UInt8(scalar.value >> 8), UInt8(scalar.value & 255)].hex)".utf8
            default: bytes += scalar.utf8
            }
        }
    }
}

extension JSON: ExpressibleByDictionaryLiteral {
    package init(dictionaryLiteral members: (String, JSON)...) { self = .object(members.map(Member.init)) }
}
