import Interchange
import VaultBasics
import VaultModel

/// Turns the names that `run` and `inject` were given into accounts and whole names. It opens nothing.
final class NameResolver {
    private var base: PrefixReference?
    private var hasUsedBase = false

    init(_ arguments: Arguments) throws {
        guard let text = arguments[.base] else { return }
        if case .relative = ItemPath(text) {
            throw Arguments.invalid(text, for: .base, remedy: "give a whole prefix, as in shop/production")
        }
        base = try concerning(Option.base.flag) { try prefix(text) }
    }

    /// Whoever gives a base that no name uses probably takes the plain names to be below it.
    func warnIfBaseIsUnused(on console: Console) {
        if base != nil && !hasUsedBase { console.warn("--base changes nothing, as no name starts with ./") }
    }

    func prefix(_ text: String) throws -> PrefixReference {
        let (account, name) = try locate(text)
        return PrefixReference(account: account, prefix: try Prefix(name))
    }

    /// A reference in the template or `--env-file` called `file`.
    func item(_ reference: Template.Reference, in file: String) throws -> ItemReference {
        let place = "\(file): line \(reference.line)"
        var item = try concerning(place) { try self.item(reference.name, field: reference.field) }
        item.place = place
        return item
    }

    /// What follows the equals sign of `--env` or `--file`. Only the vault can tell whether a `#` in it starts a field.
    func item(argument text: String) throws -> ItemReference {
        guard let (name, field) = Template.split(text), name != text, let split = try? item(name, field: field) else {
            return try item(text, field: nil)
        }
        // With its field, the text may be too long for a name, or end in a slash.
        guard var whole = try? item(text, field: nil) else { return split }
        whole.fallback = split.part
        return whole
    }

    private func item(_ text: String, field: String?) throws -> ItemReference {
        let (account, name) = try locate(text)
        return ItemReference(account: account, part: ItemPart(name: try ItemName(name), field: field))
    }

    private func locate(_ text: String) throws -> (account: Label?, name: String) {
        switch ItemPath(text) {
        case .plain(let name):
            return (nil, name)
        case .relative(let name):
            guard let base, let stem = base.prefix.stem else {
                throw VaultError(
                    .usage, "the name \(text.quoted) is relative, and there is no base",
                    remedy: "add --base PREFIX, or write the whole name")
            }
            hasUsedBase = true
            return (base.account, "\(stem)/\(name)")
        case .inAccount(let account, let name):
            guard !account.isEmpty, !name.isEmpty else {
                throw VaultError(
                    .usage, "\(text.quoted) needs both an account and a name",
                    remedy: "write //ACCOUNT/NAME, or leave out the // for the account in use")
            }
            return (try Label(account, as: "account name"), name)
        }
    }
}
