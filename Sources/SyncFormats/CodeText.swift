import VaultBasics
import VaultCrypto

/// The one line of text that carries an invitation or a grant: a secret, some facts, and perhaps certificates.
package struct CodeText<Role> {
    /// Bytes of the file or line that holds one.
    package static var sizeLimit: Int { 64 << 10 }
    /// What introduces the certificates. A reader that does not know it stops at the dot.
    private let authoritiesMarker = ".CA-".bytes
    private let checkSize = 4

    private let noun: String
    private let marker: Bytes
    private let checkLabel: KeyLabel
    private let advice: String

    /// `advice` tells how to get a whole one.
    package init(of noun: String, marker: String, checkLabel: KeyLabel, advice: String) {
        (self.noun, self.marker, self.checkLabel, self.advice) = (noun, marker.bytes, checkLabel, advice)
    }

    /// The line, without its ending.
    package func text(secret: Box<Key<Role>>, facts: Bytes, authorities: Authorities?) throws -> Secret {
        let spelled = { (part: Bytes) in try Base64.encode((part + check(part, secret))[...], padded: false) }
        var tail = try "-".bytes + spelled(facts)
        if let authorities { tail += try authoritiesMarker + spelled(authorities.encoded) }
        let digits = try secret.value.hex()
        return try .build(upTo: marker.count + digits.count + tail.count) { text in
            text.append(marker)
            text.append(secret: digits)
            text.append(tail)
        }
    }

    /// Finds the line in `text`, which may have other lines around it, and may have wrapped or indented it.
    package func find<Code>(
        in text: borrowing Secret, decoding: (Box<Key<Role>>, inout BinaryReader, Authorities?) throws -> Code
    ) throws -> Code {
        guard text.count <= Self.sizeLimit else {
            throw VaultError(.usage, "that is over \(Self.sizeLimit.asSize), so it is no \(noun)", remedy: advice)
        }
        // The offsets of printable ASCII. White space is skipped, and so are the zeros of UTF-16.
        let offsets = (0..<text.count).filter { text[$0] > 0x20 && text[$0] < 0x7f }
        let start = offsets.indices.dropLast(marker.count).first { start in
            marker.indices.allSatisfy { text[offsets[start + $0]] == marker[$0] }
        }
        guard let start else { throw VaultError(.usage, "there is no \(noun) in that", remedy: advice) }
        let garbled = VaultError(.usage, "the \(noun) is cut short or mistyped", remedy: advice)
        let rest = Array(offsets[(start + marker.count)...])
        let hexCount = 2 * Key<Role>.size
        guard rest.count > hexCount else { throw garbled }
        let digits = try Secret.build(upTo: hexCount) {
            for offset in rest.prefix(hexCount) { $0.append(byte: text[offset]) }
        }
        guard let key = try Key<Role>(hex: digits) else { throw garbled }
        let secret = Box(key)

        /// The Base64 that `offsets` start with ends at some gap or punctuation, and only its check can say which.
        func part(in offsets: [Int], limit: Int) throws -> (bytes: Bytes, rest: [Int]) {
            let letters = offsets.prefix(limit).map { text[$0] }
            let ends = letters.indices.dropFirst().filter {
                offsets[$0] > offsets[$0 - 1] + 1 || "\"'`.,;".utf8.contains(letters[$0])
            }
            for end in [letters.count] + ends.prefix(1000) {
                guard let bytes = Base64.decode(letters[..<end], padded: false), bytes.count > checkSize,
                    case let part = Bytes(bytes.dropLast(checkSize)),
                    try check(part, secret) == bytes.suffix(checkSize)
                else { continue }
                return (part, Array(offsets[end...]))
            }
            throw garbled
        }
        do {
            let (facts, more) = try part(in: Array(rest.dropFirst(hexCount + 1)), limit: 16 << 10)
            var authorities: Authorities?
            if more.prefix(authoritiesMarker.count).map({ text[$0] }) == authoritiesMarker {
                authorities = try Authorities(
                    decoding: part(in: Array(more.dropFirst(authoritiesMarker.count)), limit: Self.sizeLimit).bytes)
            }
            return try BinaryReader.decode(facts, of: "the \(noun)") { try decoding(secret, &$0, authorities) }
        } catch let error as VaultError where error.kind == .damaged {
            throw garbled
        }
    }

    private func check(_ facts: Bytes, _ secret: Box<Key<Role>>) throws -> Bytes {
        let key: Key<Authenticating> = try secret.value.derive(checkLabel)
        return Bytes(key.hmac(facts).prefix(checkSize))
    }
}
