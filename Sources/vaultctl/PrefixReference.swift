import Interchange
import VaultBasics
import VaultModel

/// A prefix that `run` or `inject` was given.
struct PrefixReference {
    /// Nil for the account in use.
    let account: Label?
    let prefix: Prefix

    /// A variable for each item that it covers in `source`, which must be its account. No value is read.
    func variables(in source: any ValueSource, keepingCase: Bool) throws -> [(name: String, item: ItemReference)] {
        // One more than the limit is enough for `VariableTable` to refuse.
        let names = try source.names(prefix, limit: VariableTable.countLimit + 1)
        guard !names.isEmpty else {
            let error = VaultError.noItems(prefix)
            throw account.map { error.about("account \($0.quoted)") } ?? error
        }
        var taken: [VariableName: ItemName] = [:]
        return try names.map { name in
            let variable = VariableName(
                item: name.description, below: prefix.stem?.description, keepingCase: keepingCase)
            // Neither of two such items is the later source, so --override cannot choose between them.
            if let other = taken.updateValue(name, forKey: variable) {
                throw variable.collision(other.description, name.description)
            }
            return (variable.description, ItemReference(account: account, part: ItemPart(name: name)))
        }
    }
}
