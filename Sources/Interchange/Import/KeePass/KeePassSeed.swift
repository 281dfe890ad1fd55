import VaultBasics
import VaultCrypto

/// An entry's one-time seed. KeePass, KeePassXC and their plugins each keep it in custom fields of their own.
enum KeePassSeed {
    /// An `otpauth://` URI.
    case uri(String)
    case unreadable

    /// Returns nil for an entry that has no seed. The forms are tried in KeePassXC's order.
    static func read(_ fields: [String: String]) -> Self? {
        let field = { (key: String) in fields[key].flatMap { $0.trimmed.isEmpty ? nil : $0.trimmed } }
        if let seed = field("TOTP Seed"), fields["TOTP Settings"] != nil || field("otp") == nil {
            // The settings are `PERIOD;DIGITS`, with `S` in place of the digits for Steam's codes.
            let settings = (field("TOTP Settings") ?? "").split(separator: ";").map { String($0).trimmed }
            let algorithm = settings.dropFirst(2).first { $0.uppercased().utf8.holds("SHA") }
            return make(seed, period: settings.first, digits: settings.dropFirst().first, algorithm: algorithm)
        }
        if let otp = field("otp") {
            if otp.hasPrefix("otpauth://") { return .uri(otp) }
            // The plugin KeeOtp writes a query, as in `key=SEED&step=30&size=6`.
            let pairs = otp.split(separator: "&").map { $0.split(separator: "=", maxSplits: 1).map(String.init) }
            let part = { (key: String) in pairs.first { $0.count == 2 && $0[0].lowercased() == key }?[1] }
            guard part("type")?.lowercased() ?? "totp" == "totp", part("encoding")?.lowercased() ?? "base32" == "base32"
            else { return .unreadable }
            let seed = (part("key") ?? otp).uppercased().parts(between: "%3D").flatMap(\.self).string
            return make(seed, period: part("step"), digits: part("size"), algorithm: part("otphashmode"))
        }
        let secret = { (form: String) in field("TimeOtp-Secret" + form) }
        guard ["", "-Hex", "-Base32", "-Base64"].contains(where: { secret($0) != nil }) else { return nil }
        let bytes =
            secret("").flatMap { _ in fields["TimeOtp-Secret"]?.bytes }
            ?? secret("-Hex").flatMap { Bytes(hex: $0.filter { !$0.isWhitespace }.lowercased()) }
            ?? secret("-Base64").flatMap(Base64.decode(lines:))
        return make(
            bytes.map(base32) ?? secret("-Base32") ?? "", period: field("TimeOtp-Period"),
            digits: field("TimeOtp-Length"), algorithm: field("TimeOtp-Algorithm"))
    }

    private static let alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567".bytes

    private static func make(_ seed: String, period: String?, digits: String?, algorithm: String?) -> Self {
        let secret = seed.uppercased().utf8.filter { !$0.isWhitespace && $0 != .hyphen && $0 != .equals }
        // KeePass spells it HMAC-SHA-256, and KeeOtp Sha256.
        let size = algorithm.map { $0.utf8.filter(\.isDigit).string } ?? "1"
        let isSteam = digits == "S"
        guard !secret.isEmpty, secret.allSatisfy(alphabet.contains), ["1", "256", "512"].contains(size),
            let period = UInt32(period ?? "30"), let digits = isSteam ? 5 : UInt8(digits ?? "6"), period > 0, digits > 0
        else { return .unreadable }
        return .uri(
            "otpauth://totp/KeePass?secret=\(secret.string)&period=\(period)&digits=\(digits)&algorithm=SHA\(size)"
                + (isSteam ? "&encoder=steam" : ""))
    }

    /// RFC 4648's Base32, without padding: five bits to a letter.
    private static func base32(_ bytes: Bytes) -> String {
        stride(from: 0, to: 8 * bytes.count, by: 5).map { bit in
            let pair = Int(bytes[bit / 8]) << 8 | Int(bit / 8 + 1 < bytes.count ? bytes[bit / 8 + 1] : 0)
            return alphabet[pair >> (11 - bit % 8) & 31]
        }.string
    }
}
