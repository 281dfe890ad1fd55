import Basics
import Crypto
import System

/// The role of the secret that the keystore file is sealed under.
enum EffaceableSecret {}

/// The small file whose destruction erases the vault. It is written in place and never renamed.
///
/// It is two cells of eight sectors. A sector holds a secret in its first 32 bytes, or zeros; a disk writes a
/// sector whole, so a power cut never leaves part of a secret. At rest, exactly one sector holds one.
struct Effaceable {
    static let size = 8192
    private static let sectorSize = 512
    private static let sectorsPerCell = 8

    struct Contents {
        /// The secret in each sector that has one.
        let secrets: [Int: Shared<Key<EffaceableSecret>>]
        let isWhole: Bool

        func holds(_ secret: Shared<Key<EffaceableSecret>>?, in sector: Int) -> Bool {
            guard let secret, let found = secrets[sector] else { return false }
            return found.value.equals(secret.value)
        }
    }

    let file: any File

    func read() throws -> Contents {
        let bytes = try Secret(capacity: Self.size) { try file.read(into: $0, at: 0) }
        var secrets: [Int: Shared<Key<EffaceableSecret>>] = [:]
        for offset in stride(from: 0, through: bytes.count - Key<EffaceableSecret>.size, by: Self.sectorSize) {
            let secret = try Key<EffaceableSecret>(copying: bytes, at: offset)
            if !secret.isZero { secrets[offset / Self.sectorSize] = Shared(secret) }
        }
        return Contents(secrets: secrets, isWhole: bytes.count == Self.size)
    }

    func store(_ secret: Shared<Key<EffaceableSecret>>, in sector: Int) throws {
        try secret.value.withUnsafeBytes { try file.write($0, at: sector * Self.sectorSize) }
        try file.sync()
    }

    func zero(_ sectors: some Sequence<Int>) throws {
        for sector in sectors { try file.write(Bytes(zeros: Self.sectorSize), at: sector * Self.sectorSize) }
        try file.sync()
    }

    func zeroAll() throws {
        try file.write(Bytes(zeros: Self.size), at: 0)
        try file.sync()
    }

    /// Where an ordinary roll puts its secret: the first sector of the other cell.
    static func spareSector(live: Int) -> Int { live < sectorsPerCell ? sectorsPerCell : 0 }

    static func isForcedSector(_ sector: Int) -> Bool { !sector.isMultiple(of: sectorsPerCell) }

    /// Where a roll that could not get the lock puts its secret: an empty sector of the live cell, which the
    /// lock's holder will never write, whenever it wakes.
    static func forcedSector(live: Int, avoiding contents: Contents) -> Int? {
        let first = live - live % sectorsPerCell
        return (1..<sectorsPerCell).map { first + (live + $0) % sectorsPerCell }
            .first { isForcedSector($0) && contents.secrets[$0] == nil }
    }
}
