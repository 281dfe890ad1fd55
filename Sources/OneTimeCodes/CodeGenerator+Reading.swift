import VaultBasics

/// Reads a seed as people paste it. No error repeats any of the text, which is a secret.
extension CodeGenerator {
    package static let sizeLimit = 8192

    /// Other schemes, by how their text starts.
    private static let otherSchemes = [
        ("otpauth://hotp", "HOTP, which counts its uses"), ("otpauth://steam", "Steam Guard"),
        ("steam://", "Steam Guard"),
        ("otpauth://yaotp", "Yandex Key"), ("otpauth://motp", "Mobile-OTP"), ("motp://", "Mobile-OTP"),
        ("otpauth://ocra", "OCRA"), ("otpauth-migration://", "Google Authenticator's export of several accounts"),
    ]

    /// Reads an `otpauth://` URI or Base32.
    ///
    /// Many a password is valid Base32 too. So where the text `mayBePassword`, Base32 must be as sites show it: 16
    /// characters or more, all in one case, and in one piece or in groups of four.
    package init(reading bytes: Bytes, mayBePassword: Bool) throws {
        guard bytes.count <= Self.sizeLimit else { throw Self.notASeed }
        let text = Bytes(bytes.withoutByteOrderMark.drop { $0 <= .space }.reversed().drop { $0 <= .space }.reversed())
        let lower = Self.lowercased(text)
        if let (_, scheme) = Self.otherSchemes.first(where: { lower.starts(with: $0.0.utf8) }) {
            throw Self.refusal(of: scheme)
        }
        guard !lower.starts(with: "otpauth://".utf8) else {
            guard ["/", "?"].contains(where: { lower.starts(with: "otpauth://totp\($0)".utf8) }) else {
                throw Self.refusal(of: "a scheme other than TOTP")
            }
            try self.init(query: text.drop { $0 != UInt8(ascii: "?") }.dropFirst())
            return
        }
        let isMixed = lower != text && text.contains { (0x61...0x7a).contains($0) }
        let groups = text.split { $0 <= .space || $0 >= 0x80 || $0 == UInt8(ascii: "-") }
        let isAsShown = !isMixed && groups.dropLast().allSatisfy { $0.count == 4 }
        guard let seed = Self.base32(text), !mayBePassword || seed.count >= 10 && isAsShown else { throw Self.notASeed }
        self.init(seed: seed)
    }

    private init(query: ArraySlice<UInt8>) throws {
        var parameters: [String: String] = [:]
        // A `?` divides too, since some sites leave one unescaped in the label.
        for pair in query.split(whereSeparator: "&?".utf8.contains) {
            let parts = Self.lowercased(Bytes(pair)).split(separator: UInt8(ascii: "="), maxSplits: 1)
            guard parts.count == 2, parts[0].allSatisfy({ $0 < 0x80 }) else { continue }
            // A URI that was copied from a page's source has `&amp;`.
            let key = String(decoding: parts[0].dropFirst(parts[0].starts(with: "amp;".utf8) ? 4 : 0), as: UTF8.self)
            guard ["secret", "algorithm", "digits", "period", "encoder"].contains(key) else { continue }
            let value = String(decoding: Self.unescaped(parts[1]), as: UTF8.self)
            guard parameters.updateValue(value, forKey: key) ?? value == value else {
                throw Self.malformed("gives `\(key)` twice")
            }
        }
        if let encoder = parameters["encoder"] {
            throw Self.refusal(of: encoder == "steam" ? "Steam Guard" : "an encoder other than digits")
        }
        guard let seed = parameters["secret"].flatMap({ Self.base32($0.bytes) }) else {
            throw Self.malformed("has no `secret` in Base32")
        }
        self.init(seed: seed)
        if let name = parameters["algorithm"]?.filter({ $0 != "-" }) {
            guard let hash = Hash(rawValue: String(name.dropFirst(name.hasPrefix("hmac") ? 4 : 0))) else {
                let isKnown = ["md5", "sha224", "sha384"].contains(name)
                throw Self.refusal(of: isKnown ? "TOTP with \(name.uppercased())" : "TOTP with an unknown algorithm")
            }
            self.hash = hash
        }
        func number(_ key: String, upTo limit: Int) throws -> Int? {
            try parameters[key].map { text in
                guard let number = Int(text), (1...limit).contains(number) else {
                    throw Self.malformed("has a `\(key)` that is not from 1 to \(limit)")
                }
                return number
            }
        }
        // A code is taken from 31 bits, which have ten digits.
        digits = try number("digits", upTo: 10) ?? digits
        period = try number("period", upTo: 366 * Timestamp.day) ?? period
    }

    /// RFC 4648's Base32, in either case, with any blanks or dashes between its groups, and with or without padding.
    private static func base32(_ text: Bytes) -> Bytes? {
        let symbols = String(decoding: lowercased(text), as: UTF8.self).unicodeScalars
            .filter { !$0.properties.isWhitespace && $0 != "-" }
        var (seed, bits, count) = (Bytes(), UInt32(0), 0)
        for symbol in symbols.reversed().drop(while: { $0 == "=" }).reversed() {
            switch symbol {
            case "a"..."z": bits = bits << 5 | (symbol.value - 0x61)
            case "2"..."7": bits = bits << 5 | (symbol.value - 0x32 + 26)
            default: return nil
            }
            count += 5
            guard count >= 8 else { continue }
            count -= 8
            seed.append(UInt8(truncatingIfNeeded: bits >> count))
        }
        return seed.isEmpty ? nil : seed
    }

    /// Undoes `%XX`, and `+` for a space.
    private static func unescaped(_ text: ArraySlice<UInt8>) -> Bytes {
        let parts = text.map { $0 == UInt8(ascii: "+") ? .space : $0 }
            .split(separator: UInt8(ascii: "%"), omittingEmptySubsequences: false)
        return parts[0]
            + parts.dropFirst().flatMap { part in
                (Bytes(hex: String(decoding: part.prefix(2), as: UTF8.self)) ?? [UInt8(ascii: "%")]) + part.dropFirst(2)
            }
    }

    private static func lowercased(_ text: Bytes) -> Bytes { text.map { (0x41...0x5a).contains($0) ? $0 | 0x20 : $0 } }

    private static let notASeed = VaultError(
        .usage, "it is neither an otpauth:// URI nor a seed in Base32",
        remedy: "store what the site shows beside its QR code, with `vaultctl set NAME --field-file totp=-`")

    private static func malformed(_ flaw: String) -> VaultError {
        VaultError(.usage, "its otpauth:// URI \(flaw)", remedy: "correct it with `vaultctl edit`")
    }

    private static func refusal(of scheme: String) -> VaultError {
        VaultError(
            .unsupported, "it is for \(scheme); vaultctl makes only TOTP codes, with SHA-1, SHA-256 or SHA-512",
            remedy: "use the program that it was made for")
    }
}
