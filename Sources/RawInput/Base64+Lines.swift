import VaultBasics
import VaultCrypto

extension Base64 {
    /// Decodes Base64 that may be broken into lines.
    package static func decode(lines text: String) -> Bytes? {
        let digits = text.bytes.filter { !$0.isWhitespace }
        return decode(digits[...], padded: digits.last == .equals)
    }

    package static func attachment(_ text: String, at place: InputLocation) throws -> Bytes {
        guard let bytes = decode(lines: text) else {
            throw VaultError.malformed(place, "an attachment is not in Base64", remedy: "export it again")
        }
        return bytes
    }
}
