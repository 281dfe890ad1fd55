import VaultBasics
import VaultItems
import VaultModel

/// Which items to copy or move, and what to call them.
package struct NameChange {
    private static let countLimit = 1_000_000

    package let old: Prefix
    package let new: ItemName
    private let stem: ItemName
    private let isRecursive: Bool

    /// Reads the two names as a person gives them.
    ///
    /// A `new` that ends in a slash is a folder to go into. An `old` that ends in one means only what is below it.
    package init(_ old: String, to new: String, isRecursive: Bool) throws {
        // An empty shell variable must not stand for everything, and `ItemName` refuses it.
        self.old = try isRecursive && !old.isEmpty ? Prefix(old) : Prefix(stem: ItemName(old), coversStem: true)
        stem = try self.old.stem ?? ItemName(old)
        let target = try Prefix(new)
        let name = try target.stem ?? ItemName(new)
        try name.description.checkVisible()
        let last = String(decoding: stem.segments.last ?? [], as: UTF8.self)
        self.new = try self.old.coversStem && !target.coversStem ? ItemName("\(name)/\(last)") : name
        self.isRecursive = isRecursive
    }

    /// Each item's name and its new one, in an order in which none moves onto a name that has yet to move away.
    func pairs(in transaction: ReadTransaction) throws -> [(old: ItemName, new: ItemName)] {
        guard isRecursive else {
            if try transaction.version(of: stem) != nil { return [(stem, new)] }
            let isFolder = try !transaction.names(old, limit: 1).isEmpty
            throw isFolder ? VaultError.noItem(stem).advising(.advice(.includeBelow)) : transaction.missing(stem)
        }
        let names = try transaction.names(old, limit: Self.countLimit + 1)
        guard !names.isEmpty else { throw VaultError.noItems(old) }
        guard names.count <= Self.countLimit else {
            throw VaultError(.usage, "that covers more than 1,000,000 items", remedy: "take a part at a time")
        }
        let grows = new.bytes.count > stem.bytes.count
        return try names.sorted { grows ? $0.bytes.count > $1.bytes.count : $0.bytes.count < $1.bytes.count }
            .map { ($0, try old.replacingStem(of: $0, with: new)) }
    }
}
