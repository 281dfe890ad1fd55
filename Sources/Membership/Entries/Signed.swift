import VaultBasics
import VaultCrypto

/// A message that starts with a magic string and a format, and ends with a signature.
package struct Signed {
    package enum Kind: String, Sendable {
        case membership, segment, receipt, snapshot

        fileprivate var dataKind: DataKind {
            switch self {
            case .membership: .membership
            case .segment: .segment
            case .receipt: .receipt
            case .snapshot: .snapshot
            }
        }

        package var newestFormat: Int { self == .receipt || self == .snapshot ? 1 : 2 }

        /// The magic string, and the format.
        package func header(format: Int) -> Bytes {
            switch self {
            case .membership: "vaultmem".bytes + [0, UInt8(format)]
            case .segment: "vaultseg".bytes + [0, UInt8(format)]
            case .receipt: "vaultrct".bytes + [0, UInt8(format)]
            case .snapshot: "vaultsnp".bytes + [0, UInt8(format)]
            }
        }
    }

    package let bytes: Bytes
    private let kind: Kind
    private static let headerSize = 10

    /// Signs `message`, which starts with the header of its kind.
    package init(_ kind: Kind, _ message: Bytes, by signer: Signer) {
        self.kind = kind
        bytes = message + signer.sign(Self.statement(kind, message[...]))
    }

    /// Checks the header alone.
    package init(_ kind: Kind, reading bytes: Bytes) throws {
        let (header, subject) = (kind.header(format: 1), "a \(kind) object")
        guard bytes.count >= header.count + VerifyingKey.signatureSize, bytes.starts(with: header.dropLast(2)) else {
            throw VaultError.damaged("\(subject) is malformed")
        }
        (self.kind, self.bytes) = (kind, bytes)
        guard format > 0 else { throw VaultError.damaged("\(subject) is malformed") }
        guard format <= kind.newestFormat else { throw VaultError.newer(subject, format: format) }
    }

    package var format: Int { Int(bytes[Self.headerSize - 2]) << 8 | Int(bytes[Self.headerSize - 1]) }

    /// Reads what lies between the header and the signature.
    package var reader: BinaryReader { BinaryReader(message.dropFirst(Self.headerSize), of: "a \(kind) object") }

    package func isSigned(by key: VerifyingKey) -> Bool {
        key.accepts(Bytes(bytes.suffix(VerifyingKey.signatureSize)), of: Self.statement(kind, message))
    }

    private var message: ArraySlice<UInt8> { bytes.dropLast(VerifyingKey.signatureSize) }

    private static func statement(_ kind: Kind, _ message: ArraySlice<UInt8>) -> Bytes {
        associatedData(kind.dataKind) { $0.raw(Digest(of: message).bytes) }
    }
}
