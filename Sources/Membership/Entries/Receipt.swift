import VaultBasics
import VaultCrypto

/// A device's signed statement that it has carried out a wipe order.
package enum Receipt {
    package static let sizeLimit = 1024

    package static func name(of device: ID<Device>) -> String { "receipts/\(device)" }

    /// One that is signed in advance, for use while the account is locked, has no order and no time.
    package static func make(for order: Head = .none, at time: Timestamp = Timestamp(seconds: 0), by signer: Signer)
        -> Bytes
    {
        let message = BinaryWriter.encode {
            $0.raw(Signed.Kind.receipt.header(format: 1) + order.digest.bytes)
            $0.time(time)
        }
        return Signed(.receipt, message, by: signer).bytes
    }

    /// The time in `bytes`, or nil unless they are that device's receipt for one of `orders`.
    package static func time(in bytes: Bytes, for orders: [Head], signedBy key: VerifyingKey) -> Timestamp? {
        guard let signed = try? Signed(.receipt, reading: bytes), signed.isSigned(by: key) else { return nil }
        var reader = signed.reader
        guard let order = try? reader.digest(), (orders + [.none]).contains(where: { $0.digest == order }) else {
            return nil
        }
        return try? reader.time()
    }
}
