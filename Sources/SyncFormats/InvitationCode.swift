import Membership
import Store
import VaultBasics
import VaultCrypto

/// What a new device is given: where the account is, which chain is the true one, and a secret that lets it in once.
package struct InvitationCode {
    package enum Role {}

    /// Bytes of the file or line that holds a code.
    package static let sizeLimit = CodeText<Role>.sizeLimit
    private static var spelling: CodeText<Role> {
        CodeText(
            of: "invitation", marker: "VAULTCTL-INVITE-1-", checkLabel: .invitationCheck,
            advice: "copy the whole line that `vaultctl device invite` printed")
    }

    package let secret: Box<Key<Role>>
    package let id: ID<Device>
    /// The hash of the chain's first entry.
    package let origin: Digest
    /// The entry that opened the invitation.
    package let entry: Head
    package let address: StoreAddress
    /// The certificates in the address's authority file, which the new device may lack.
    package var authorities: Authorities?

    package init(
        secret: Box<Key<Role>>, id: ID<Device>, origin: Digest, entry: Head, address: StoreAddress,
        authorities: Authorities? = nil
    ) {
        (self.secret, self.id, self.origin) = (secret, id, origin)
        (self.entry, self.address, self.authorities) = (entry, address, authorities)
    }

    /// One line of text, without its ending.
    package func text() throws -> Secret {
        let facts = BinaryWriter.encode {
            $0.raw(id.bytes + origin.bytes)
            $0.head(entry)
            address.encode(to: &$0)
        }
        return try Self.spelling.text(secret: secret, facts: facts, authorities: authorities)
    }

    package init(in text: borrowing Secret) throws {
        self = try Self.spelling.find(in: text) { secret, facts, authorities in
            try Self(
                secret: secret, id: facts.id(), origin: facts.digest(), entry: facts.head(),
                address: .init(from: &facts),
                authorities: authorities)
        }
    }
}
