/// Builds the binary encoding shared by every stored structure: big-endian integers and length-prefixed strings.
///
/// The generic methods are inlinable so that other modules can specialize them, which is much faster.
@usableFromInline package struct BinaryWriter {
    @usableFromInline package internal(set) var bytes = Bytes()

    package init() { bytes.reserveCapacity(480) }

    package static func encode(_ body: (inout Self) -> Void) -> Bytes {
        var writer = Self()
        body(&writer)
        return writer.bytes
    }

    package mutating func u8(_ value: Int) { bytes.append(UInt8(value)) }
    package mutating func u16(_ value: Int) { integer(UInt16(value)) }
    @usableFromInline package mutating func u32(_ value: Int) { integer(UInt32(value)) }
    package mutating func i64(_ value: Int) { integer(Int64(value)) }
    package mutating func flag(_ value: Bool) { u8(value ? 1 : 0) }
    @inlinable package mutating func raw(_ value: some Collection<UInt8>) { bytes.append(contentsOf: value) }
    package mutating func text(_ value: String) { counted(value.utf8) }

    @inlinable package mutating func counted(_ value: some Collection<UInt8>) {
        u32(value.count)
        raw(value)
    }

    @inlinable package mutating func list<Element>(
        _ elements: some Collection<Element>, _ each: (inout Self, Element) -> Void
    ) {
        u32(elements.count)
        for element in elements { each(&self, element) }
    }

    private mutating func integer(_ value: some FixedWidthInteger) {
        withUnsafeBytes(of: value.bigEndian) { bytes.append(contentsOf: $0) }
    }
}

/// Reads what `BinaryWriter` wrote. Short, oversized or out-of-range input throws that `subject` is damaged.
@usableFromInline package struct BinaryReader {
    private var rest: ArraySlice<UInt8>
    private let subject: String

    package init(_ bytes: ArraySlice<UInt8>, of subject: String) {
        rest = bytes
        self.subject = subject
    }

    /// Decodes a structure that must fill `bytes` exactly.
    package static func decode<Value>(
        _ bytes: Bytes, of subject: String, _ body: (inout Self) throws -> Value
    ) throws -> Value {
        var reader = Self(bytes[...], of: subject)
        let value = try body(&reader)
        guard reader.isAtEnd else { throw reader.malformed }
        return value
    }

    package var isAtEnd: Bool { rest.isEmpty }
    package var malformed: VaultError { .damaged("\(subject) is malformed") }

    package mutating func u8() throws -> Int { Int(try integer(width: 1)) }
    package mutating func u16() throws -> Int { Int(try integer(width: 2)) }
    package mutating func u32() throws -> Int { Int(try integer(width: 4)) }
    package mutating func i64() throws -> Int { Int(Int64(bitPattern: try integer(width: 8))) }
    package mutating func raw(_ count: Int) throws -> Bytes { Bytes(try take(count)) }
    package mutating func counted() throws -> Bytes { try raw(u32()) }
    package mutating func remainder() throws -> Bytes { try raw(rest.count) }

    package mutating func flag() throws -> Bool {
        let value = try u8()
        guard value <= 1 else { throw malformed }
        return value == 1
    }

    package mutating func text() throws -> String {
        guard let text = String(utf8: try take(u32())) else { throw malformed }
        return text
    }

    package mutating func choice<Choice: RawRepresentable<Int>>() throws -> Choice {
        guard let choice = Choice(rawValue: try u8()) else { throw malformed }
        return choice
    }

    @inlinable package mutating func list<Element>(limit: Int, _ each: (inout Self) throws -> Element) throws
        -> [Element]
    {
        let count = try length(limit: limit)
        var elements: [Element] = []
        while elements.count < count { elements.append(try each(&self)) }
        return elements
    }

    @usableFromInline mutating func length(limit: Int) throws -> Int {
        let count = try u32()
        guard count <= limit, count <= rest.count else { throw malformed }
        return count
    }

    private mutating func take(_ count: Int) throws -> ArraySlice<UInt8> {
        guard count >= 0, count <= rest.count else { throw malformed }
        let end = rest.startIndex + count
        defer { rest = rest[end..<rest.endIndex] }
        return rest[rest.startIndex..<end]
    }

    private mutating func integer(width: Int) throws -> UInt64 {
        let bytes = try take(width)
        var (value, index) = (UInt64(0), bytes.startIndex)
        while index < bytes.endIndex { (value, index) = (value &* 256 | UInt64(bytes[index]), index + 1) }
        return value
    }
}
