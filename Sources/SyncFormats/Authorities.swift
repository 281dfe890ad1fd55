import VaultBasics
import VaultCrypto
import VaultSystem

/// The certificates of a `--ca-file`, as an invitation carries them.
package struct Authorities: Equatable {
    /// Bytes of certificates that fit an invitation.
    package static let sizeLimit = 32 << 10
    private static let fileLimit = 1 << 20
    private static let (begin, end) = ("-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----")

    /// Each in DER.
    private let certificates: [Bytes]

    package var encoded: Bytes { BinaryWriter.encode { $0.list(certificates) { $0.counted($1) } } }

    package init(decoding bytes: Bytes) throws {
        certificates = try BinaryReader.decode(bytes, of: "the invitation") {
            try $0.list(limit: Self.sizeLimit) { try $0.counted() }
        }
    }

    /// Takes the certificates of a PEM file and nothing else, as it may hold a private key too.
    ///
    /// Returns nil if the file cannot be read, or has no certificate or too many.
    package init?(file path: String) {
        guard let text = try? Channel.reading(path).read(upTo: Self.fileLimit + 1), text.count <= Self.fileLimit else {
            return nil
        }
        var (found, block): ([Bytes], Bytes?) = ([], nil)
        for line in text.split(separator: 10) {
            if line.starts(with: Self.begin.utf8) || line.starts(with: ("\u{feff}" + Self.begin).utf8) {
                block = []
            } else if line.starts(with: Self.end.utf8) {
                guard let certificate = block.flatMap({ Base64.decode($0[...], padded: true) }) else { return nil }
                found.append(certificate)
                block = nil
            } else {
                block? += line.filter { $0 > 0x20 }
            }
        }
        certificates = found
        guard !found.isEmpty, encoded.count <= Self.sizeLimit else { return nil }
    }

    /// Writes a PEM file into `directory`, under a name that its contents decide, and returns its path.
    package func save(in directory: String) throws -> String {
        let path = Path.join(directory, "ca-\(SHA256.hash(encoded).prefix(16).hex).pem")
        guard Self(file: path) != self else { return path }
        _ = try DiskDirectory.makePath(directory)
        let file = try OutputFile(path: path, replacing: true)
        try file.write(pem)
        try file.commit()
        return path
    }

    package var pem: Bytes {
        certificates.flatMap { certificate in
            let text = Base64.encode(certificate[...], padded: true)
            let lines = stride(from: 0, to: text.count, by: 64).flatMap { text[$0...].prefix(64) + [10] }
            return "\(Self.begin)\n".bytes + lines + "\(Self.end)\n".bytes
        }
    }
}
