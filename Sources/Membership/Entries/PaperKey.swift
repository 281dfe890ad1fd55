import VaultBasics
import VaultCrypto

/// The key that recovers a shared account, as its owner keeps it. With the store alone, it opens the account.
package struct PaperKey {
    private enum Seed {}

    /// Bytes of the file that holds one.
    package static let sizeLimit = 64 << 10
    private static let marker = "VAULTCTL-RECOVERY-1-".bytes
    private static let checkSize = 4
    private static let seedDigits = 2 * Key<Seed>.size
    private static let digits = seedDigits + 2 * (Digest.size + checkSize)

    private let seed: Box<Key<Seed>>
    /// The hash of the chain's first entry, so that a store cannot offer another account.
    package let origin: Digest

    package init(for origin: Digest) throws { (seed, self.origin) = (try Box(.random()), origin) }

    /// Finds a key in `text`, as it was written or as somebody typed it again: in either case, wrapped or spaced.
    package init(in text: borrowing Secret) throws {
        let advice = "give the file that `vaultctl remote recovery-key` wrote, or type its key into one"
        guard text.count <= Self.sizeLimit else {
            throw VaultError(.usage, "that is over \(Self.sizeLimit.asSize), so it is no paper key", remedy: advice)
        }
        // The offsets of letters and digits. Setting bit 5 makes a letter small, and leaves a digit as it is.
        let isKept = { (byte: UInt8) in (0x30...0x39).contains(byte) || (0x61...0x7a).contains(byte | 0x20) }
        let (offsets, marker) = ((0..<text.count).filter { isKept(text[$0]) }, Self.marker.filter(isKept))
        let start = offsets.indices.dropLast(marker.count).first { start in
            marker.indices.allSatisfy { text[offsets[start + $0]] | 0x20 == marker[$0] | 0x20 }
        }
        guard let start else {
            throw VaultError(
                .usage, "there is no paper key in that", remedy: advice + "; a vault's recovery key is another thing")
        }
        let garbled = VaultError(
            .usage, "the paper key is cut short or mistyped", remedy: "compare it with the paper")
        let found = offsets.dropFirst(start + marker.count).prefix(Self.digits)
        guard found.count == Self.digits else { throw garbled }
        let seedText = try Secret.build(upTo: Self.seedDigits) {
            for offset in found.prefix(Self.seedDigits) { $0.append(byte: text[offset] | 0x20) }
        }
        let rest = String(decoding: found.dropFirst(Self.seedDigits).map { text[$0] | 0x20 }, as: UTF8.self)
        guard let key = try Key<Seed>(hex: seedText), let facts = Bytes(hex: rest) else { throw garbled }
        var reader = BinaryReader(facts[...], of: "the paper key")
        (seed, origin) = (Box(key), try reader.digest())
        guard try reader.remainder() == check() else { throw garbled }
    }

    /// One line of text, without its ending, in groups of eight digits.
    package func text() throws -> Secret {
        let secret = try seed.value.hex()
        let rest = try (origin.bytes + check()).hex.bytes
        return try .build(upTo: Self.marker.count + 2 * Self.digits) { text in
            text.append(Self.marker)
            for index in 0..<Self.digits {
                if index > 0, index.isMultiple(of: 8) { text.append("-".bytes) }
                text.append(byte: index < secret.count ? secret[index] : rest[index - secret.count])
            }
        }
    }

    package func id() throws -> ID<Device> { ID(naming: try signer().publicKey.bytes) }
    package func signer() throws -> Signer { try Signer(seed: seed.value.derive(.recoverySigning)) }
    package func boxKey() throws -> Box<Key<X25519>> { Box(try seed.value.derive(.recoveryBox)) }

    /// What the entry that `author` adds after `parents` says of this key.
    package func terms(holding secret: AccountSecret, by author: ID<Device>, after parents: [Head]) throws
        -> RecoveryKey
    {
        try RecoveryKey(
            signingKey: signer().publicKey, boxKey: boxKey().value.publicKey,
            sealedSecret: wrappingKey().wrap(secret.value, context: Self.context(author, parents)))
    }

    /// This key's entry in `chain`, and the account's secret. A copy of its terms in another entry does not open.
    package func entry(in chain: Chain) throws -> (link: Link, secret: AccountSecret)? {
        let (signingKey, boxKey) = try (signer().publicKey, boxKey().value.publicKey)
        for link in chain.links {
            guard let terms = link.change.recoveryKey, terms.signingKey == signingKey, terms.boxKey == boxKey,
                let secret: Key<AccountSecretRole> = try wrappingKey().unwrap(
                    terms.sealedSecret, context: Self.context(link.entry.author, link.entry.parents))
            else { continue }
            return (link, Box(secret))
        }
        return nil
    }

    private func wrappingKey() throws -> Key<Sealing> { try seed.value.derive(.recoverySecret) }

    private func check() throws -> Bytes {
        let key: Key<Authenticating> = try seed.value.derive(.recoveryCheck)
        return Bytes(key.hmac(origin.bytes).prefix(Self.checkSize))
    }

    private static func context(_ author: ID<Device>, _ parents: [Head]) -> Bytes {
        associatedData(.accountSecret) { writer in
            writer.raw(author.bytes)
            writer.list(parents) { $0.head($1) }
        }
    }
}
