import Desktop
import VaultBasics
import VaultCore
import VaultItems
import VaultModel
import VaultSystem

/// A value or a field that is being edited.
///
/// It holds no key meanwhile. The vault is opened again to store the result, so a lock or a wipe in between counts.
struct Draft {
    enum Outcome {
        /// There is no version if the text was unchanged.
        case stored(Version?)
        /// The item had changed, and the text is in this new one.
        case setAside(ItemName)
        case emptied
    }

    let original: Bytes
    private let name: ItemName
    private let field: String?
    private let account: AccountID
    private let version: Version?

    /// Reads the text, and throws now for whatever would later keep it from being stored.
    init(of name: ItemName, field: String?, in context: Context) throws {
        var keys = Fields()
        if let field { try keys.set(field, to: "") }
        let account = try context.openVault().account(context.chosenAccount())
        let version = try account.read(for: .write) { transaction in
            let version = try transaction.version(of: name)
            if version?.isDeviceOnly != true { try transaction.refuseReader() }
            return version
        }
        if version == nil { try name.description.checkVisible() }
        let item =
            try version == nil && field == nil ? nil : NearMiss.advising(in: account) { try account.items.get(name) }
        original =
            try field.map { item?.fields[$0]?.bytes ?? [] } ?? item?.content.read(upTo: Editor.sizeLimit + 1) ?? []
        guard original.count <= Editor.sizeLimit, !original.contains(0), String(utf8: original) != nil else {
            throw VaultError(
                .usage,
                "\(name.quoted) is not UTF-8 text of at most \(Editor.sizeLimit.asSize), so an editor could spoil it",
                remedy: "use `vaultctl get NAME -o PATH` and `vaultctl put NAME --file PATH`")
        }
        (self.name, self.field, self.account, self.version) = (name, field, account.record.id, item?.version)
    }

    func store(_ saved: Bytes, in context: Context) throws -> Outcome {
        let isNewFile = original.isEmpty && field == nil && saved.count(where: { $0 == .lineFeed }) > 1
        let text = original.last == .lineFeed || isNewFile ? saved : Bytes(saved.withoutFinalLineEnding)
        guard text != original, saved != original else { return .stored(nil) }
        guard !text.withoutFinalLineEnding.isEmpty else { return .emptied }
        guard let items = try context.openVault().account(withID: account)?.items else {
            throw VaultError(.noVault, "the account was wiped", remedy: "copy the text from the editor, if you need it")
        }
        do { return .stored(try replace(with: text, in: items)) } catch let error as VaultError
            where error.kind == .conflict
        {
            return .setAside(try setAside(text, in: items))
        }
    }

    private func replace(with text: Bytes, in items: Items) throws -> Version? {
        var options = PutOptions()
        (options.condition, options.end) = (version.map { .version($0.number) } ?? .absent, version?.expires)
        guard let field else { return try items.put(name, from: MemorySource(text), options: options) }
        guard let text = String(utf8: text) else {
            throw VaultError(.usage, "a field must be UTF-8 text", remedy: "save it as UTF-8")
        }
        return try items.changeFields(of: name, if: options.condition) { try $0.set(field, to: text) }
    }

    private func setAside(_ text: Bytes, in items: Items) throws -> ItemName {
        var options = PutOptions()
        (options.condition, options.isDeviceOnly) = (.absent, version?.isDeviceOnly == true)
        // What was meant to end still ends, but not before the user has had time to merge it.
        options.end = version?.expires.map { max($0, Clock.now() + Timestamp.day) }
        // A name that is too long for the suffix, or that `put` would refuse today, gives way to a plain one.
        let stem =
            name.bytes.count < ItemName.sizeLimit - 12 && !name.description.hasInvisible ? "\(name).edited" : "edited"
        for number in 1... {
            let other = try ItemName(number == 1 ? stem : "\(stem)-\(number)")
            do { return try items.put(other, from: MemorySource(text), options: options).name } catch let error
                as VaultError
            {
                guard error.kind == .conflict, number < 1000 else { throw error }
            }
        }
        preconditionFailure("the loop ends by returning or throwing")
    }
}
