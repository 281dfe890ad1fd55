import VaultBasics
import VaultModel

/// Makes up a name for what a client stores, such as `github.com/alice-1f0c39a2`. Nothing is ever read back from it.
///
/// Names reach the log and listings, so whatever might be a secret is left out.
enum ItemNaming {
    private static let serviceNames = ["service", "server", "host", "domain", "url", "application", "app_id"]
    private static let userNames = ["username", "user", "account"]
    private static let partLimit = 64

    /// `suffix` tells the name from others with the same words.
    static func name(for item: NewItem, suffix: Bytes) throws -> ItemName {
        let secret = Bytes(item.secret.bytes.withoutFinalLineEnding)
        func first(of texts: [String?]) -> String? { texts.lazy.compactMap { part($0, hiding: secret) }.first }
        let service = first(of: serviceNames.map { item.attributes[$0] } + [item.label]) ?? "other"
        // With these passwords, git has a token as the user name.
        let isUserSecret = secret.isEmpty || secret == "x-oauth-basic".bytes
        let user = isUserSecret ? nil : first(of: userNames.map { item.attributes[$0] })
        return try ItemName("\(service)/\(user ?? "item")-\(suffix.prefix(4).hex)")
    }

    /// `text` as one part of a name, or nil if nothing harmless is left of it.
    private static func part(_ text: String?, hiding secret: Bytes) -> String? {
        guard let bytes = text.map({ host(in: $0.bytes) }), secret.isEmpty || !bytes.holds(secret),
            !looksLikeToken(bytes)
        else { return nil }
        let scalars = String(decoding: bytes, as: UTF8.self).unicodeScalars.prefix(partLimit)
        let words = scalars.split { scalar in
            let isLetter = scalar.properties.isAlphabetic && !scalar.properties.isDefaultIgnorableCodePoint
            return !isLetter && !"0123456789.@_+:".unicodeScalars.contains(scalar)
        }
        // A name that starts with a dot would be hidden in a directory, and `..` is none at all.
        let part = words.map { String(String.UnicodeScalarView($0)) }.joined(separator: "-").unicodeScalars
            .drop { $0 == "." || $0 == "-" }
        return part.isEmpty ? nil : String(String.UnicodeScalarView(part))
    }

    /// Only the host of a URL, as its other parts may hold a password or a token. Other text stays as it is.
    private static func host(in text: Bytes) -> Bytes {
        let scheme = text.indices.first { text[$0...].starts(with: "://".utf8) }
        let at = text.lastIndex(of: UInt8(ascii: "@"))
        let hasPassword = at.map { text[..<$0].contains(UInt8(ascii: ":")) } ?? false
        guard scheme != nil || hasPassword else { return Bytes(text.prefix { $0 != UInt8(ascii: "?") }) }
        let start = max(scheme.map { $0 + 3 } ?? 0, at.map { $0 + 1 } ?? 0)
        return Bytes(text[start...].prefix { !"/?#; '\"".utf8.contains($0) })
    }

    /// Whether it has 12 digits, or a run of 20 letters and digits, as hardly any name does.
    private static func looksLikeToken(_ text: Bytes) -> Bool {
        let isDigit = { (byte: UInt8) in (0x30...0x39).contains(byte) }
        return text.count(where: isDigit) >= 12
            || text.split { !isDigit($0) && !(0x61...0x7a).contains($0 | 0x20) }.contains { $0.count >= 20 }
    }
}
