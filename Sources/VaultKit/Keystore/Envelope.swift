import Basics
import Crypto

/// The keystore as a file: a clear header, then everything sealed under the effaceable secret.
package struct Envelope {
    package static let format = 1
    static let sizeLimit = 1 << 20
    private static let magic = "vaultctl".bytes
    private static let xchacha20Poly1305 = 1

    package let vault: ID<Vault>
    private let header: Bytes
    private let sealed: Bytes

    static func hasMagic(_ bytes: Bytes) -> Bool { bytes.starts(with: magic) }

    package init(_ bytes: Bytes) throws {
        guard Self.hasMagic(bytes), bytes.count <= Self.sizeLimit else { throw Self.damage }
        var reader = BinaryReader(bytes.dropFirst(Self.magic.count), of: "the keystore")
        let format = try reader.u16()
        guard format <= Self.format else { throw VaultError.newer("the vault", format: format) }
        guard format == Self.format, try reader.u8() == Self.xchacha20Poly1305 else { throw Self.damage }
        vault = try reader.id()
        sealed = try reader.remainder()
        header = Bytes(bytes[..<(bytes.count - sealed.count)])
    }

    /// The keystore, or nil if it was not sealed under `secret`.
    func open(with secret: borrowing Key<EffaceableSecret>) throws -> Keystore? {
        try Self.key(secret).open(sealed, context: header).map(Keystore.init(decoding:))
    }

    static func seal(_ keystore: Keystore, under secret: borrowing Key<EffaceableSecret>) throws -> Bytes {
        let header = BinaryWriter.encode {
            $0.raw(magic)
            $0.u16(format)
            $0.u8(xchacha20Poly1305)
            $0.raw(keystore.id.bytes)
        }
        return try header + key(secret).seal(keystore.encoded, context: header)
    }

    private static func key(_ secret: borrowing Key<EffaceableSecret>) throws -> Key<Sealing> {
        try secret.derive("vaultctl/1/keystore")
    }

    static var damage: VaultError {
        .keystoreLost("the keystore is damaged, or does not belong with the file 'effaceable'")
    }
}

extension VaultError {
    /// Damage that leaves nothing in the vault readable.
    static func keystoreLost(_ problem: String) -> Self {
        Self(
            .damaged, problem, remedy: "restore a backup into a new directory with `vaultctl --vault DIR restore FILE`")
    }
}
