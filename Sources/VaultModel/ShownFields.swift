import VaultBasics

/// The fields that say whose login an item is, and where. All others count as secret.
package struct ShownFields {
    package private(set) var all: [(key: Bytes, text: Bytes)] = []

    package init() {}

    /// Picks them from what `Fields` encodes. A search does this for every item, so it builds no dictionary.
    package init(from reader: inout BinaryReader) throws {
        all = try reader.list(limit: Fields.countLimit) { try ($0.counted(), $0.counted()) }
        all.removeAll { key, text in
            !Self.key(key, spells: Self.username) && (!Self.key(key, spells: Self.url) || Self.holdsPassword(url: text))
        }
    }

    package subscript(key: String) -> String? {
        all.first { $0.key.elementsEqual(key.utf8) }.map { String(decoding: $0.text, as: UTF8.self) }
    }

    /// In any case, and with any number after it: an import numbers a key that repeats, as in `url-2`.
    private static func key(_ key: Bytes, spells word: Bytes) -> Bool {
        key.count >= word.count
            && key.indices.allSatisfy {
                $0 < word.count
                    ? key[$0] | 0x20 == word[$0] : key[$0] == UInt8(ascii: "-") || (0x30...0x39).contains(key[$0])
            }
    }

    private static let (username, url) = ("username".bytes, "url".bytes)

    private static let parameterMarks = "?#;".bytes
    private static let secretWords = ["pass", "pwd", "secret", "token", "key", "sig", "auth"].map(\.bytes)

    /// Whether something comes before the host, or a parameter has a word that suggests a secret.
    private static func holdsPassword(url: Bytes) -> Bool {
        if let at = url.lastIndex(of: UInt8(ascii: "@")) {
            let scheme = url.indices.first { url[$0...].starts(with: "://".utf8) }
            let before = url[min(at, scheme.map { $0 + 3 } ?? 0)..<at]
            if before.contains(UInt8(ascii: ":")) || scheme != nil && !before.contains(.slash) { return true }
        }
        guard let start = url.firstIndex(where: parameterMarks.contains) else { return false }
        let parameters = url[start...].map { $0 | 0x20 }
        return secretWords.contains(where: parameters.holds)
    }
}
