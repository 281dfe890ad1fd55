import VaultBasics
import VaultModel

/// Pieces of text that an item must all hold, in any case, in its name or in a field that is no secret.
package struct Search {
    private let pieces: [Bytes]

    package init(_ texts: [String]) throws {
        guard texts.count <= 64, texts.allSatisfy({ (1...ItemName.sizeLimit).contains($0.utf8.count) }) else {
            throw VaultError(
                .usage, "a search takes up to 64 texts, each of 1 to 1,024 bytes",
                remedy: "give a part of a name, a user name or a URL")
        }
        pieces = texts.map { Self.folded($0.bytes) }
    }

    /// It asks for the fields only if the name alone does not match.
    func matches(_ name: ItemName, fields: () throws -> ShownFields) throws -> Bool {
        var texts = [Self.folded(name.bytes)]
        let holdsAll = { (texts: [Bytes]) in pieces.allSatisfy { piece in texts.contains { $0.holds(piece) } } }
        if holdsAll(texts) { return true }
        for field in try fields().all { texts.append(Self.folded(field.text)) }
        return holdsAll(texts)
    }

    /// How much of a field is searched. Normalizing can take time that grows with the square of a text's length.
    private static let fieldLimit = 4096

    /// One spelling for every case. Going through upper case makes `ß` equal `ss`, and Greek's two small sigmas equal.
    private static func folded(_ text: Bytes) -> Bytes {
        let text = text.count > fieldLimit ? Bytes(text.prefix(fieldLimit)) : text
        let isUpper = { (byte: UInt8) in byte >= 0x41 && byte <= 0x5a }
        guard text.contains(where: { $0 >= 0x80 }) else {
            return text.contains(where: isUpper) ? text.map { isUpper($0) ? $0 | 0x20 : $0 } : text
        }
        return String(decoding: text, as: UTF8.self).uppercased().lowercased().nfc.bytes
    }
}
