import Membership
import Store
import VaultBasics
import VaultCrypto

/// The body of a request to enrol.
package struct EnrolmentRequest {
    enum Proof {
        case token(Bytes)
        case ticket(sponsor: ID<Device>, signature: Bytes)
    }

    let secret: Box<Key<Authenticating>>
    let proof: Proof

    package init(_ body: Bytes) throws {
        let lines = body.split { $0 == 10 || $0 == 13 }.map { String(decoding: $0, as: UTF8.self) }
        let fields = try [String: String](fields: lines)
        guard let bytes = Bytes(hex: fields["secret"] ?? ""), bytes.count == Key<Authenticating>.size else {
            throw Refusal.malformed
        }
        secret = Box(try unsafe Key { unsafe $0.copyBytes(from: bytes) })
        if fields.count == 2, let token = fields["token"] {
            proof = .token(token.bytes)
        } else if fields.count == 3, let invitation = fields["invitation"].flatMap(ID<Device>.init(hex:)),
            let signature = fields["ticket"].flatMap(Bytes.init(hex:))
        {
            proof = .ticket(sponsor: invitation, signature: signature)
        } else {
            throw Refusal.malformed
        }
    }
}

/// A key that the relay has enrolled.
struct EnrolledKey {
    private static let header = "vaultrly".bytes + [0, 1]

    let id: ID<Device>
    let secret: Box<Key<Authenticating>>
    /// The invitation, paper key or device's key that enrolled it, or nil if the operator's token did.
    let sponsor: ID<Device>?

    var encoded: Bytes { Self.header + secret.value.exposed + (sponsor?.bytes ?? []) }
}

extension EnrolledKey {
    init(_ id: ID<Device>, encoded: Bytes) throws {
        self = try BinaryReader.decode(encoded, of: "the relay's record of key \(id)") { reader in
            guard try reader.raw(Self.header.count) == Self.header else { throw reader.malformed }
            let secret = try unsafe Key<Authenticating> { unsafe $0.copyBytes(from: try reader.raw($0.count)) }
            return Self(id: id, secret: Box(secret), sponsor: reader.isAtEnd ? nil : try reader.id())
        }
    }
}
