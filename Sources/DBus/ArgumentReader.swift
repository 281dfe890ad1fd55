import VaultBasics

/// Reads a message's arguments, with limits on their number and depth.
struct ArgumentReader {
    private static let depthLimit = 8
    private static let byte = CChar(UInt8(ascii: "y"))

    let message: BusMessage
    /// How many more values may be read.
    var budget: Int

    private var library: SystemdLibrary { message.library }

    /// The values up to the end of the message, or of the container that is being read.
    mutating func values(depth: Int) throws -> [BusValue] {
        var values: [BusValue] = []
        var (type, contents): (CChar, SystemdLibrary.Text) = (0, nil)
        while try wellFormed(library.peek(message.handle, &type, &contents)) > 0 {
            budget -= 1
            guard budget >= 0, depth <= Self.depthLimit else {
                throw BusError.limitsExceeded("the message has too many values, or nests them too deeply")
            }
            values.append(try value(of: type, contents: contents.map { String(cString: $0) } ?? "", depth: depth))
        }
        return values
    }

    private mutating func value(of type: CChar, contents: String, depth: Int) throws -> BusValue {
        func basic<Raw: BitwiseCopyable>(_ empty: Raw) throws -> Raw {
            var raw = empty
            try wellFormed(withUnsafeMutableBytes(of: &raw) { library.readBasic(message.handle, type, $0.baseAddress) })
            return raw
        }
        func text() throws -> String { try basic(SystemdLibrary.Text.none).map { String(cString: $0) } ?? "" }
        let letter = Unicode.Scalar(UInt8(bitPattern: type))
        switch letter {
        case "b": return .flag(try basic(Int32(0)) != 0)
        case "u": return .uint32(try basic(0))
        case "t": return .uint64(try basic(0))
        case "s": return .string(try text())
        case "o": return .path(try text())
        case "a" where contents == "y": return .bytes(try bytes())
        case "a", "r", "e", "v":
            try wellFormed(library.enterContainer(message.handle, type, contents))
            let parts = try values(depth: depth + 1)
            try wellFormed(library.exitContainer(message.handle))
            switch (letter, parts.count) {
            case ("a", _): return .array(of: contents, parts)
            case ("r", _): return .structure(parts)
            case ("e", 2): return .entry(parts[0], parts[1])
            case ("v", 1): return .variant(parts[0])
            default: throw Self.malformed
            }
        default:
            // No basic type takes more room than this.
            _ = try basic(UInt64(0))
            return .other
        }
    }

    private func bytes() throws -> Bytes {
        var (start, count): (UnsafeRawPointer?, Int) = (nil, 0)
        if library.readArray(message.handle, Self.byte, &start, &count) > 0 {
            return count == 0 ? [] : Bytes(UnsafeRawBufferPointer(start: start, count: count))
        }
        // sd-bus lends no array from a message in the other byte order, which Java's clients may send.
        var (bytes, byte) = (Bytes(), UInt8(0))
        try wellFormed(library.enterContainer(message.handle, CChar(UInt8(ascii: "a")), "y"))
        while try wellFormed(library.readBasic(message.handle, Self.byte, &byte)) > 0 { bytes.append(byte) }
        try wellFormed(library.exitContainer(message.handle))
        return bytes
    }

    @discardableResult private func wellFormed(_ result: Int32) throws -> Int32 {
        guard result >= 0 else { throw Self.malformed }
        return result
    }

    private static let malformed = BusError.invalidArguments("the message is malformed or too large")
}
