import Membership
import SyncFormats
import VaultBasics
import VaultCrypto
import VaultItems
import VaultModel

/// The current values below a grant's prefixes, signed by a writer and sealed to the grant.
package struct GrantSnapshot {
    private enum Seed {}

    /// What anyone can read of it.
    package struct Header {
        package let grant: Head
        package let author: ID<Device>
        package let signingKey: VerifyingKey
        package let epoch: Head
        /// The last segment of each feed that its author had.
        package let seen: [ID<Feed>: Head]
        package let time: Timestamp
        /// The same for two snapshots of the same versions.
        package let fingerprint: Bytes

        package init(
            grant: Head, author: ID<Device>, signingKey: VerifyingKey, epoch: Head, seen: [ID<Feed>: Head],
            time: Timestamp,
            fingerprint: Bytes
        ) {
            (self.grant, self.author, self.signingKey, self.epoch) = (grant, author, signingKey, epoch)
            (self.seen, self.time, self.fingerprint) = (seen.filter { $1 != .none }, time, fingerprint)
        }

        fileprivate init(from reader: inout BinaryReader) throws {
            try self.init(
                grant: reader.head(), author: reader.id(), signingKey: reader.verifyingKey(), epoch: reader.head(),
                seen: reader.heads(), time: reader.time(), fingerprint: reader.raw(16))
        }

        fileprivate var encoded: Bytes {
            BinaryWriter.encode {
                $0.head(grant)
                $0.raw(author.bytes + signingKey.bytes)
                $0.head(epoch)
                $0.heads(seen)
                $0.time(time)
                $0.raw(fingerprint)
            }
        }
    }

    package static let itemLimit = 100_000
    /// Bytes of names, fields and small values. With its padding, that much fits one object.
    package static let sizeLimit = 12 << 20

    package let header: Header
    private let box: Bytes
    private let sealedBody: Bytes

    /// It throws unless the key in the header has signed `bytes`. Whose key that is, is for the caller to check.
    package init(_ bytes: Bytes) throws {
        let signed = try Signed(.snapshot, reading: bytes)
        var reader = signed.reader
        (header, box, sealedBody) = try (Header(from: &reader), reader.counted(), reader.remainder())
        guard signed.isSigned(by: header.signingKey) else { throw reader.malformed }
    }

    package static func fingerprint(of items: [SharedHeads], under terms: GrantTerms) throws -> Bytes {
        let key: Key<Authenticating> = try terms.secret.value.derive(.grantFingerprint)
        let versions = BinaryWriter.encode { writer in
            writer.list(items) { writer, item in
                writer.counted(item.name.bytes)
                writer.flag(item.value == nil)
                writer.list(item.ids.map(\.description).sorted()) { $0.text($1) }
            }
        }
        return key.hash(versions, size: 16)
    }

    package static func seal(
        _ items: [GrantedItem], header: Header, to grant: Grant, terms: GrantTerms, by signer: Signer
    ) throws
        -> Bytes
    {
        let body = BinaryWriter.encode { $0.list(items) { $1.encode(to: &$0) } }
        guard items.count <= itemLimit, body.count <= sizeLimit else { throw tooLarge }
        let seed = try Key<Seed>.random()
        let start = context(header)
        let key: Key<Sealing> = try seed.derive(.grantSnapshot, with: terms.secret.value)
        let box = try grant.boxKey.seal(seed, context: start)
        let message = start + BinaryWriter.encode { $0.counted(box) } + key.seal(Segment.padded(body), context: start)
        return Signed(.snapshot, message, by: signer).bytes
    }

    func open(with grant: GrantSeed) throws -> [GrantedItem] {
        let (start, damage) = (Self.context(header), VaultError.damaged("the grant's snapshot does not open"))
        guard let seed: Key<Seed> = try grant.boxKey().value.unseal(box, context: start) else { throw damage }
        let key: Key<Sealing> = try seed.derive(.grantSnapshot, with: grant.sharedSecret().value)
        guard let body = key.open(sealedBody, context: start) else { throw damage }
        return try GrantedItem.list(body)
    }

    package static let tooLarge = VaultError(
        .usage, "a grant holds up to 100,000 items, with \(sizeLimit.asSize) of names, fields and small values",
        remedy: "make one with narrower prefixes")

    private static func context(_ header: Header) -> Bytes { Signed.Kind.snapshot.header(format: 1) + header.encoded }
}
