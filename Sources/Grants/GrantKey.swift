import Membership
import Store
import SyncFormats
import VaultBasics
import VaultCrypto
import VaultModel

/// The random secret of a grant, from which its keys derive.
package struct GrantSeed {
    package enum Role {}

    let key: Box<Key<Role>>

    package init() throws { key = try Box(.random()) }
    init(_ key: Box<Key<Role>>) { self.key = key }

    package func signer() throws -> Signer { try Signer(seed: key.value.derive(.grantSigning)) }
    func boxKey() throws -> Box<Key<X25519>> { Box(try key.value.derive(.grantBox)) }
    package func sharedSecret() throws -> Box<Key<GrantTerms.SharedSecret>> { Box(try key.value.derive(.grantSecret)) }

    package func grant(until expires: Timestamp?) throws -> Grant {
        try Grant(signingKey: signer().publicKey, boxKey: boxKey().value.publicKey, expires: expires)
    }

    package func relayKey(in account: String) throws -> RelayKey {
        try RelayKey(account: account, id: grant(until: nil).id.description, secret: Box(key.value.derive(.grantRelay)))
    }
}

/// All that a job is given: a grant's seed, where the account is, and which chain is the true one.
package struct GrantKey {
    package static let sizeLimit = CodeText<GrantSeed.Role>.sizeLimit
    private static var spelling: CodeText<GrantSeed.Role> {
        CodeText(
            of: "grant", marker: "VAULTCTL-GRANT-1-", checkLabel: .grantCheck,
            advice: "copy the whole line that `vaultctl grant add` wrote")
    }

    let seed: GrantSeed
    /// The hash of the chain's first entry.
    let origin: Digest
    /// The grant's entry, and the paper key's.
    let entry: Head
    let pin: Head
    package let address: StoreAddress
    package let authorities: Authorities?

    package init(
        _ seed: GrantSeed, origin: Digest, entry: Head, pin: Head, address: StoreAddress, authorities: Authorities?
    ) {
        (self.seed, self.origin, self.entry, self.pin) = (seed, origin, entry, pin)
        (self.address, self.authorities) = (address, authorities)
    }

    package init(in text: borrowing Secret) throws {
        self = try Self.spelling.find(in: text) { seed, facts, authorities in
            try Self(
                GrantSeed(seed), origin: facts.digest(), entry: facts.head(), pin: facts.head(),
                address: .init(from: &facts),
                authorities: authorities)
        }
    }

    /// One line of text, without its ending.
    package func text() throws -> Secret {
        let facts = BinaryWriter.encode { writer in
            writer.raw(origin.bytes)
            for head in [entry, pin] { writer.head(head) }
            address.encode(to: &writer)
        }
        return try Self.spelling.text(secret: seed.key, facts: facts, authorities: authorities)
    }
}

/// What the members know of a grant, and the store does not. It is the label of the grant's entry.
package struct GrantTerms {
    /// The role of the secret that goes into each snapshot's key, and that never travels under a public key alone.
    package enum SharedSecret {}

    package static let prefixLimit = 64

    package let label: Label
    package let prefixes: [Prefix]
    let secret: Box<Key<SharedSecret>>

    package init(label: Label, prefixes: [Prefix], secret: Box<Key<SharedSecret>>) {
        (self.label, self.prefixes, self.secret) = (label, prefixes, secret)
    }

    package init(_ bytes: Bytes) throws {
        self = try BinaryReader.decode(bytes, of: "a grant") { reader in
            try Self(
                label: Label(reader.text(), as: "label"),
                prefixes: reader.list(limit: Self.prefixLimit) { try Prefix($0.text()) },
                secret: Box(Key(copying: Secret(copying: reader.raw(Key<SharedSecret>.size)))))
        }
    }

    package var encoded: Bytes {
        BinaryWriter.encode { writer in
            writer.text(label.description)
            writer.list(prefixes) { $0.text($1.description) }
            writer.raw(secret.value.exposed)
        }
    }

    package func covers(_ name: ItemName) -> Bool { prefixes.contains { $0.covers(name) } }
}
