import VaultBasics
import VaultCrypto

/// Makes random passwords.
enum PasswordGenerator {
    private static let classes = ["ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz", "0123456789"].map(\.bytes)
    /// No quote, backslash or blank, which forms and configuration files often mangle.
    private static let symbols = "!#$%&*+-=?@^_".bytes
    private static let (consonants, vowels) = ("bdfghjklmnprstvz".bytes, "aeiou".bytes)

    /// Letters and digits. One `withSymbols` has a character of every class, as sites that want symbols demand.
    static func characters(_ count: Int, withSymbols: Bool) -> Bytes {
        let required = withSymbols ? classes + [symbols] : []
        let alphabet = Bytes(classes.joined()) + (withSymbols ? symbols : [])
        while true {
            let password = (0..<count).map { _ in pick(from: alphabet) }
            if required.allSatisfy({ password.contains(where: $0.contains) }) { return password }
        }
    }

    /// Made-up words such as `rovik`, between dashes. Each is one of 102,400, which is 16.6 bits.
    static func words(_ count: Int) -> Bytes {
        let words = (0..<count).map { _ in [consonants, vowels, consonants, vowels, consonants].map(pick) }
        return Bytes(words.joined(separator: "-".utf8))
    }

    private static func pick(from alphabet: Bytes) -> UInt8 { alphabet[Random.number(below: alphabet.count)] }
}
