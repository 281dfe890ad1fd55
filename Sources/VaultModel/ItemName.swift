import VaultBasics

/// The name of an item: `/`-separated segments of UTF-8 in NFC, ordered by their bytes.
package struct ItemName: Hashable, Comparable, Sendable, CustomStringConvertible {
    package static let sizeLimit = 1024
    package static let separator = UInt8.slash

    package let bytes: Bytes

    package init(_ text: String) throws {
        // Normalizing shrinks text to no less than a quarter, so anything longer is refused before that work.
        let normal = text.utf8.count <= 4 * Self.sizeLimit ? text.nfc : text
        bytes = normal.bytes
        if let flaw = Self.flaw(in: normal, segments: segments) {
            throw VaultError(
                .usage, "the name \(text.quoted) \(flaw)",
                remedy: "use up to 1,024 bytes of text, with / between its parts, as in work/db/password")
        }
    }

    /// A name from the database, which was checked when it went in.
    package init(stored bytes: Bytes) { self.bytes = bytes }

    package var description: String { String(decoding: bytes, as: UTF8.self) }
    package var quoted: String { description.quoted }
    package var segments: [ArraySlice<UInt8>] {
        bytes.split(separator: Self.separator, omittingEmptySubsequences: false)
    }

    package static func < (left: Self, right: Self) -> Bool { left.bytes.lexicographicallyPrecedes(right.bytes) }

    private static func flaw(in text: String, segments: @autoclosure () -> [ArraySlice<UInt8>]) -> String? {
        if text.isEmpty { return "is empty" }
        if text.utf8.count > sizeLimit { return "is too long" }
        if text.unicodeScalars.contains(where: \.isControl) { return "holds a control character" }
        for segment in segments() {
            if segment.isEmpty { return "starts or ends with a slash, or has two in a row" }
            if segment == [46] || segment == [46, 46] { return "has . or .. as a part" }
        }
        return nil
    }
}

/// A set of names that share whole leading segments: `a` covers `a` and `a/b` but not `ab`, and `a/` only `a/b`.
package struct Prefix: Sendable, CustomStringConvertible {
    package static let everything = Prefix(stem: nil, coversStem: false)

    package let stem: ItemName?
    package let coversStem: Bool

    package init(stem: ItemName?, coversStem: Bool) {
        self.stem = stem
        self.coversStem = coversStem
    }

    /// Reads a prefix, where the empty one covers everything.
    package init(_ text: String) throws {
        let isFolder = text.utf8.count > 1 && text.utf8.last == ItemName.separator
        let stem = isFolder ? String(decoding: text.utf8.dropLast(), as: UTF8.self) : text
        self.init(stem: text.isEmpty ? nil : try ItemName(stem), coversStem: !isFolder)
    }

    package var description: String { stem.map { "\($0)\(coversStem ? "" : "/")" } ?? "" }

    package func covers(_ name: ItemName) -> Bool {
        coversStem && name == stem || name.bytes.starts(with: bounds.lower)
    }

    /// `name`, which this covers, with `other` where the stem was.
    package func replacingStem(of name: ItemName, with other: ItemName) throws -> ItemName {
        let rest = stem.map { Bytes(name.bytes.dropFirst($0.bytes.count)) } ?? [ItemName.separator] + name.bytes
        return try ItemName(String(decoding: other.bytes + rest, as: UTF8.self))
    }

    /// Every name below the stem lies strictly between these. No UTF-8 holds the byte 255.
    package var bounds: (lower: Bytes, upper: Bytes) {
        guard let stem else { return ([], [255]) }
        return (stem.bytes + [ItemName.separator], stem.bytes + [ItemName.separator + 1])
    }
}
