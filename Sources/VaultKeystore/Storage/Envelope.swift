import VaultBasics
import VaultCrypto
import VaultModel
import VaultSystem

/// The keystore as a file: a clear header, then everything sealed under the effaceable secret.
///
/// The file holds that twice, in different blocks, so that a bad block loses nothing. Format 1 held it once.
package struct Envelope {
    /// The newest format. It differs from 2 only in what `Keystore.format` names, and is written only for that.
    package static let format = 3
    static let sizeLimit = 2 * ((1 << 20) + blockSize)
    private static let magic = "vaultctl".bytes
    /// The magic string, the format, the algorithm and the vault's id.
    static let headerSize = magic.count + 3 + VaultID.size

    package let vault: VaultID
    let format: Int
    let storage: SecretStorage
    /// Whether the file has all the copies that its format calls for.
    let isWhole: Bool
    private let header: Bytes
    /// What each good copy holds. A write that the disk lost can leave one from an older file, whose secret is gone.
    private let sealed: [Bytes]

    static func hasMagic(_ bytes: Bytes) -> Bool { bytes.starts(with: magic) || !goodCopies(in: bytes).isEmpty }

    package init(_ bytes: Bytes) throws {
        guard bytes.count <= Self.sizeLimit else { throw Self.damage }
        // Without a good copy, the header can still say which vault this is, or that its format is another.
        let copies = Self.goodCopies(in: bytes)
        header = copies.first?.header ?? Bytes(bytes.prefix(Self.headerSize))
        guard header.starts(with: Self.magic) else { throw Self.damage }
        var reader = BinaryReader(header.dropFirst(Self.magic.count), of: "the keystore")
        format = try reader.u16()
        guard format <= Self.format else { throw VaultError.newer("the vault", format: format) }
        guard format >= 1, case let algorithm = try reader.u8(),
            let storage = SecretStorage.allCases.first(where: { Self.algorithm($0) == algorithm })
        else { throw Self.damage }
        self.storage = storage
        vault = try reader.id()
        sealed = copies.isEmpty ? [Bytes(bytes.dropFirst(Self.headerSize))] : copies.map(\.sealed)
        isWhole = format == 1 || !copies.isEmpty && Self.hasEqualHalves(bytes)
    }

    /// The keystore, or nil if it was not sealed under `secret`.
    func open(with secret: borrowing Key<EffaceableSecret>) throws -> Keystore? {
        let key = try Self.key(secret)
        for copy in sealed { if let body = key.open(copy, context: header) { return try Keystore(decoding: body) } }
        return nil
    }

    static func seal(
        _ keystore: Keystore, under secret: borrowing Key<EffaceableSecret>, in storage: SecretStorage = .file
    )
        throws -> Bytes
    {
        let header = BinaryWriter.encode {
            $0.raw(magic)
            $0.u16(keystore.format)
            $0.u8(algorithm(storage))
            $0.raw(keystore.id.bytes)
        }
        return try file(header: header, sealed: key(secret).seal(keystore.encoded, context: header))
    }

    static func file(header: Bytes, sealed: Bytes) -> Bytes {
        var copy = header + BinaryWriter.encode { $0.counted(sealed) }
        copy += checksum(of: copy[...])
        copy += Bytes(zeros: -copy.count & (blockSize - 1))
        return copy + copy
    }

    private static func hasEqualHalves(_ bytes: Bytes) -> Bool {
        Bytes(bytes[..<(bytes.count / 2)]).isIdentical(to: Bytes(bytes[(bytes.count / 2)...]))
    }

    private static func goodCopies(in bytes: Bytes) -> [(header: Bytes, sealed: Bytes)] {
        (hasEqualHalves(bytes) ? [0] : [0, bytes.count / 2]).compactMap { start in
            var reader = BinaryReader(bytes[start...], of: "the keystore")
            guard let header = try? reader.raw(headerSize), header.starts(with: magic),
                let sealed = try? reader.counted(),
                (try? reader.raw(16)) == checksum(of: bytes[start...].prefix(headerSize + 4 + sealed.count))
            else { return nil }
            return (header, sealed)
        }
    }

    /// Both are XChaCha20-Poly1305, and differ in where the secret comes from.
    private static func algorithm(_ storage: SecretStorage) -> Int { storage == .file ? 1 : 2 }

    private static func key(_ secret: borrowing Key<EffaceableSecret>) throws -> Key<Sealing> {
        try secret.derive(.keystore)
    }

    static var damage: VaultError {
        .keystoreLost("the keystore is damaged, or does not belong with the file 'effaceable'")
    }
}

extension VaultError {
    /// Damage that leaves nothing in the vault readable.
    static func keystoreLost(_ problem: String) -> Self {
        Self(.damaged, problem, remedy: .advice(.restoreElsewhere))
    }
}
