import VaultBasics
import VaultCore
import VaultItems
import VaultModel

/// Suggests the item that a mistyped name was meant for. That lists names, so policy and the log treat it as `list`.
enum NearMiss {
    /// How many names are compared, in the name's own folder and in the whole account.
    private static let searchLimit = 20_000

    /// Runs `body`, and improves the hint if it fails for want of an item.
    static func advising<Result>(in account: OpenAccount, _ body: () throws -> Result) throws -> Result {
        do { return try body() } catch let error as VaultError where error.remedy == .advice(.listItems) {
            guard case .noItem(let name) = error.cause else { throw error }
            throw (try? hint(for: ItemName(stored: name), in: account)).map(error.advising) ?? error
        }
    }

    private static func hint(for name: ItemName, in account: OpenAccount) throws -> String? {
        let folder = Bytes(name.bytes.prefix(name.bytes.lastIndex(of: ItemName.separator) ?? 0))
        let (isFolder, names) = try account.read(for: .list()) { transaction in
            var names = try transaction.names(.everything, limit: searchLimit)
            if names.count == searchLimit, !folder.isEmpty {
                names += try transaction.names(
                    Prefix(stem: ItemName(stored: folder), coversStem: false), limit: searchLimit)
            }
            return (try !transaction.names(Prefix(stem: name, coversStem: false), limit: 1).isEmpty, names)
        }
        if isFolder { return "it is a folder; `vaultctl list NAME` shows the items below it" }

        let lower = { (name: ItemName) in name.description.lowercased().bytes }
        let (typed, spelled) = (lower(name), names.map { (name: $0, spelling: lower($0)) })
        let ending = ([ItemName.separator] + typed).reversed()
        // The same in another case, or with its folder left out; else a slip of the fingers.
        var near = spelled.filter { $0.spelling == typed || $0.spelling.reversed().starts(with: ending) }
        if near.isEmpty, typed.count > 2 { near = Spelling.closest(to: typed, among: spelled, spelling: \.spelling) }
        let guesses = Set(near.map(\.name)).sorted().prefix(3).map(\.quoted)
        return guesses.isEmpty ? nil : "did you mean \(guesses.joined(separator: " or "))?"
    }
}
