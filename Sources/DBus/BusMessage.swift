import VaultBasics

/// A message that has come or is about to go. Any may hold a secret, so each is zeroed when it is freed.
package final class BusMessage {
    package enum Kind: UInt8 {
        case call = 1
        case reply, error, signal
    }

    let handle: OpaquePointer?
    let library: SystemdLibrary

    init(owning handle: OpaquePointer?, library: SystemdLibrary) {
        (self.handle, self.library) = (handle, library)
        _ = library.markSensitive?(handle)
    }

    /// A new message from `make`, which is one of sd-bus's functions for that.
    convenience init(_ library: SystemdLibrary, _ arguments: [BusValue], make: (SystemdLibrary.NewHandle) -> Int32)
        throws
    {
        var handle: OpaquePointer?
        try checked(make(&handle), Self.building)
        self.init(owning: handle, library: library)
        try arguments.forEach(append)
    }

    deinit { _ = library.release(handle) }

    package var kind: Kind? {
        var code: UInt8 = 0
        return library.kind(handle, &code) < 0 ? nil : Kind(rawValue: code)
    }

    /// The unique name of the connection that sent it. The bus fills this in, so it cannot be forged.
    package var sender: String { Self.text(library.sender(handle)) }
    package var path: String { Self.text(library.path(handle)) }
    /// It is empty if a call leaves it out.
    package var interface: String { Self.text(library.interface(handle)) }
    package var member: String { Self.text(library.member(handle)) }
    package var signature: String { Self.text(library.signature(handle, 1)) }

    /// Reads the arguments, which can be done once. They may have `limit` values in all, where `ay` counts as one.
    package func arguments(limit: Int) throws -> [BusValue] {
        var reader = ArgumentReader(message: self, budget: limit)
        return try reader.values(depth: 0)
    }

    private func append(_ value: BusValue) throws {
        func basic(_ type: Unicode.Scalar, _ pointer: UnsafeRawPointer?) throws {
            try checked(library.appendBasic(handle, CChar(type.value), pointer), Self.building)
        }
        func container(_ type: Unicode.Scalar, _ parts: [BusValue], of signature: String? = nil) throws {
            let signature = signature ?? parts.map(\.signature).joined()
            try checked(library.openContainer(handle, CChar(type.value), signature), Self.building)
            try parts.forEach(append)
            try checked(library.closeContainer(handle), Self.building)
        }
        switch value {
        case .flag(let flag): try withUnsafePointer(to: Int32(flag ? 1 : 0)) { try basic("b", $0) }
        case .uint32(let number): try withUnsafePointer(to: number) { try basic("u", $0) }
        case .uint64(let number): try withUnsafePointer(to: number) { try basic("t", $0) }
        case .string(let text): try text.sendable.withCString { try basic("s", $0) }
        case .path(let text): try text.withCString { try basic("o", $0) }
        case .bytes(let bytes):
            try checked(library.appendArray(handle, CChar(UInt8(ascii: "y")), bytes, bytes.count), Self.building)
        case .array(let signature, let elements): try container("a", elements, of: signature)
        case .structure(let parts): try container("r", parts)
        case .entry(let key, let value): try container("e", [key, value])
        case .variant(let content): try container("v", [content])
        case .other: throw BusError.invalidArguments("a value has no type")
        }
    }

    private static let building = "make a message for the bus"
    private static func text(_ text: SystemdLibrary.Text) -> String { text.map { String(cString: $0) } ?? "" }
}

extension String {
    /// The text with U+FFFD for what sd-bus takes in no string: NUL and Unicode's noncharacters.
    var sendable: String {
        guard utf8.contains(where: { $0 == 0 || $0 >= 0xef }) else { return self }
        let scalars = unicodeScalars.map { $0.value == 0 || $0.properties.isNoncharacterCodePoint ? "\u{fffd}" : $0 }
        return String(String.UnicodeScalarView(scalars))
    }
}
