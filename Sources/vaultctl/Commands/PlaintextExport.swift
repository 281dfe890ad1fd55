import ExportFormats
import VaultBasics
import VaultCore
import VaultModel
import VaultSystem

/// What `export --plaintext` does.
struct PlaintextExport {
    private static let refusalLimit = 20

    let format: PlaintextFormat
    let prefix: Prefix

    func run(to path: String, replacing: Bool, in context: Context) throws {
        let accountName = try context.chosenAccount()
        let file = try context.output(path, replacing: replacing)
        guard !context.console.isJSON || format.isJSON || file.channel !== Channel.standardOutput else {
            throw VaultError(
                .usage, "the values and --json would share standard output", remedy: "add -o PATH, or use --format json"
            )
        }
        let vault = try context.openVault()
        // An unlocked session is not enough to take everything out at once.
        try vault.authenticate()
        let (document, withFields, deviceOnly) = try gather(from: vault.account(accountName), console: context.console)

        let bytes = document.bytes
        guard !file.channel.isTerminal || Self.suitsTerminal(bytes) else {
            throw VaultError(
                .usage, "a value holds characters that could upset the terminal", remedy: "use a pipe, or add -o PATH")
        }
        try file.write(bytes)
        try file.commit()
        if withFields > 0, !format.keepsFields {
            context.console.warn(
                "the fields of \(withFields.counting("item")) were left out; --format csv or bitwarden keeps them")
        }
        // Not even --quiet may hide these, nor --json when the document takes the place of its result.
        for warning in document.warnings { context.console.alert(warning) }
        guard file.channel !== Channel.standardOutput else { return }
        context.console.note("exported \(document.count.counting("item")) to \(path.quoted), unencrypted")
        try context.console.result([
            "path": JSON(path), "format": JSON(format.rawValue), "items": JSON(document.count),
            "items_with_fields": JSON(withFields), "device_only_left_out": JSON(deviceOnly),
            "warnings": JSON(context.console.warnings),
        ])
    }

    /// The document, how many of its items have fields, and how many were left out.
    private func gather(from account: OpenAccount, console: Console) throws -> (PlaintextDocument, Int, Int) {
        var document = PlaintextDocument(format, below: prefix.stem?.description)
        var withFields = 0
        var refusals: [VaultError] = []
        let deviceOnly = try account.items.export(prefix) { item in
            guard refusals.count < Self.refusalLimit else { return }
            let value = try item.content.read(upTo: PlaintextDocument.sizeLimit + 1)
            if item.fields != Fields() { withFields += 1 }
            do { try document.add(item.version.name.description, value: value, fields: item.fields.sorted) } catch let
                refusal as VaultError
            {
                refusals.append(refusal)
            }
        }
        if let last = refusals.popLast() {
            for refusal in refusals { console.detail(refusal.problem) }
            throw last
        }
        for name in deviceOnly { console.detail("left out: \(name.quoted) is for this device only") }
        guard document.count > 0 else {
            throw VaultError(
                .notFound,
                prefix.stem == nil
                    ? "the account has no item to export"
                    : "there is no item to export at or below \(prefix.description.quoted)",
                remedy: "`vaultctl list` shows the names in this account")
        }
        return (document, withFields, deviceOnly.count)
    }

    private static func suitsTerminal(_ bytes: Bytes) -> Bool {
        String(utf8: bytes)?.unicodeScalars.allSatisfy { !$0.steersTerminal || $0 == "\n" || $0 == "\t" } ?? false
    }
}
