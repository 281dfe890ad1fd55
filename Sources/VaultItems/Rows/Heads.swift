import VaultBasics
import VaultModel

/// The ends of an item's graph. They are stored only while they are not simply its newest row.
struct Heads: Equatable {
    static let settingPrefix = "heads/".bytes

    /// The parents of a version that replaces everything.
    var tips: [ID<Version>]
    /// The numbers of the values that nothing has replaced, which are never pruned.
    var kept: [Int]
    /// The numbers of those that differ, if the item is in conflict.
    var rivals: [Int]

    var encoded: Bytes {
        BinaryWriter.encode { writer in
            writer.list(tips) { $0.raw($1.bytes) }
            for numbers in [kept, rivals] { writer.list(numbers) { $0.i64($1) } }
        }
    }
}

extension Heads {
    init(_ bytes: Bytes) throws {
        self = try BinaryReader.decode(bytes, of: "a row of the database") { reader in
            try Heads(
                tips: reader.list(limit: Version.parentLimit) { try $0.id() },
                kept: reader.list(limit: .max) { try $0.i64() }, rivals: reader.list(limit: .max) { try $0.i64() })
        }
    }
}

extension Tables {
    var provenance: Provenance { Provenance(tables: self) }

    func heads(of name: ItemName) throws -> Heads? {
        try settings.value(Heads.settingPrefix + name.bytes).map(Heads.init)
    }

    /// The items in conflict, in order of name.
    func conflicts() throws -> [Conflict] {
        try settings.all(under: Heads.settingPrefix).compactMap { key, value in
            let rivals = try Heads(value).rivals
            return rivals.isEmpty ? nil : Conflict(name: ItemName(stored: key), versions: rivals)
        }
    }

    /// Throws if `name` is in conflict. Damage to the settings must not keep a whole item from being read.
    func refuseConflict(in name: ItemName) throws {
        var rivals: [Int] = []
        _ = try damage { rivals = try heads(of: name)?.rivals ?? [] }
        guard rivals.isEmpty else { throw Conflict(name: name, versions: rivals).error }
    }
}

/// An item that was changed in different ways on several devices.
package struct Conflict: Equatable, Sendable {
    package let name: ItemName
    package let versions: [Int]

    package var problem: String {
        let numbers = versions.prefix(20).map(String.init)
        return "\(name.quoted) was changed on several devices: versions "
            + "\(numbers.dropLast().joined(separator: ", ")) and \(numbers.last ?? "") differ"
    }

    package static let remedy = String.advice(.resolveConflict)

    var error: VaultError { VaultError(.conflict, problem, remedy: Self.remedy) }
}
