import VaultBasics
import VaultCrypto
import VaultModel

/// A sum of keyed hashes of all of an account's rows.
///
/// A page's seal cannot show that the page is current. The digest shows whether the pages are all from one time.
final class RowDigest {
    /// Hashes one row, on any thread.
    let hash: @Sendable (Bytes) -> UInt128
    /// What this transaction has changed of the sum, if it has changed any row.
    var change: UInt128?

    init(_ keys: AccountKeys) throws {
        let key: Box<Key<Authenticating>> = Box(try keys.database.derive(.digest))
        hash = { Self.number(key.value.hash($0, size: 16)) }
    }

    func add(_ row: Bytes) { add(hash: hash(row)) }
    func add(hash: UInt128) { change = (change ?? 0) &+ hash }
    func subtract(_ row: Bytes) { change = (change ?? 0) &- hash(row) }

    static func number(_ bytes: Bytes) -> UInt128 { bytes.reduce(0) { $0 << 8 | UInt128($1) } }
    static func bytes(_ number: UInt128) -> Bytes {
        (0..<16).map { UInt8(truncatingIfNeeded: number >> (120 - 8 * $0)) }
    }
}
