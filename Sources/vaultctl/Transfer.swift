import VaultBasics
import VaultCore
import VaultModel

/// What `cp` and `mv` have in common.
enum Transfer {
    case copy, move

    private static let recursive = Option("recursive", letter: "r", "also take everything below OLD")
    static let options = [recursive, .toAccount]
    static let details = """
        If any new name is taken, nothing changes.

        A NEW that ends in `/` is a folder to go into. With `--recursive`, an OLD that ends in `/` means only what is \
        below it. A warning says when the other account is shared or less protected.
        """
    static var exits: KeyValuePairs<VaultError.Kind, String> {
        [
            .notFound: "no such item or account", .conflict: "a new name is taken, or an item is in conflict",
            .denied: "denied by policy",
        ]
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let isRecursive = arguments.has(Self.recursive)
        let change = try NameChange(arguments.operands[0], to: arguments.operands[1], isRecursive: isRecursive)
        let other = try arguments[.toAccount].map { try Label($0, as: "account name") }
        let (chosen, vault) = try (context.chosenAccount(), context.openVault())
        let source = try vault.account(chosen)
        let target = try other.map(vault.account) ?? source
        let copier = Copier(from: source, to: target)
        let surroundings = try copier.surroundings()
        let count = try NearMiss.advising(in: source) { try self == .copy ? copier.copy(change) : copier.move(change) }

        let (from, to) = (source.record, target.record)
        let verb = self == .copy ? "copied" : copier.crossesAccounts ? "moved" : "renamed"
        context.console.note(
            "\(verb) \(change.old) to \(change.new)" + (copier.crossesAccounts ? " in account \(to.name.quoted)" : "")
                + (isRecursive ? ": \(count.counting("item"))" : ""))
        if surroundings.isShared {
            let what = self == .copy ? "this" : "this, with its earlier versions,"
            context.console.warn("account \(to.name.quoted) is shared, so its next sync gives \(what) to every device")
        }
        if surroundings.hasWeakerClass {
            context.console.warn("it is less protected there: the class is \(to.protection), not \(from.protection)")
        }
        if surroundings.lostPolicy {
            context.console.warn("it is less protected there: account \(to.name.quoted) has no policy")
        }
        try context.console.result([
            "old": JSON(change.old.description), "new": JSON(change.new.description), "items": JSON(count),
            "account": JSON(to.name.description), "becomes_shared": JSON(surroundings.isShared),
            "less_protected": JSON(surroundings.hasWeakerClass || surroundings.lostPolicy),
        ])
    }
}
