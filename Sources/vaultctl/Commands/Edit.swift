import Desktop
import VaultBasics
import VaultModel

struct Edit: Command {
    let name = "edit"

    private let field = Option("field", value: "K", "edit this field in place of the value")

    var usage: Usage {
        Usage(
            summary: "Change a value or a field in your editor",
            operands: ["NAME"],
            options: [field],
            details: """
                The editor is `VISUAL` or `EDITOR`. It gets UTF-8 text of up to 16 MiB, in a private directory in memory
                that is removed however vaultctl ends. vim, nvim and nano are told to keep no files of their own; any
                other editor gets a warning.

                A new name or key makes a new item or field. A final newline that the editor adds is dropped, except
                in a new value of several lines. Nothing is stored if the text is unchanged or empty, or if the editor
                fails, as vim does at `:cq`.

                If the item changed meanwhile, your text is stored beside it, as `NAME.edited`. If it cannot be stored
                at all, you are offered the editor again.
                """,
            examples: ["vaultctl edit shop/config.yaml", "vaultctl edit mail --field notes"],
            exits: [
                .notFound: "no such account, or no item for the field",
                .conflict: "the item changed meanwhile, and the edit is in another; or it is in conflict",
                .denied: "denied by policy",
                .unsupported: "there is no directory in memory, or the vault needs a newer vaultctl",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let name = try ItemName(arguments.operands[0])
        let suffix = arguments.has(field) ? nil : name.description.split(separator: ".").dropFirst().last
        let editor = try Editor(
            suffix: suffix.flatMap {
                $0.count <= 10 && $0.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber) } ? String($0) : nil
            },
            hasTerminal: context.credentials.terminal() != nil)
        let draft = try Draft(of: name, field: arguments[field]?.nfc, in: context)
        if !editor.isKnown {
            context.console.warn("\(editor.command.quoted) may keep swap, backup or history files on a disk")
        }
        try editor.load(draft.original)

        var context = context
        while true {
            do {
                try editor.run(on: context.credentials.terminal(), environment: Credentials.childEnvironment)
            } catch let error as VaultError {
                throw error.advising("nothing was stored; check VISUAL and EDITOR, if you did not mean that")
            }
            let outcome: Draft.Outcome
            do { outcome = try draft.store(editor.text(), in: context) } catch let error as VaultError {
                guard try offersRetry(after: error, in: context) else { throw error.about("the edit was not stored") }
                if error.kind == .wrongCredential { context = context.renewed() }
                continue
            }
            return try report(outcome, for: name, to: context.console)
        }
    }

    private func offersRetry(after error: VaultError, in context: Context) throws -> Bool {
        guard let terminal = context.credentials.terminal() else { return false }
        context.console.report(error)
        let answer = try terminal.ask("Go back to the editor, and then try again? [Y/n] ")
        return answer.map { !$0.lowercased().hasPrefix("n") } ?? false
    }

    private func report(_ outcome: Draft.Outcome, for name: ItemName, to console: Console) throws {
        switch outcome {
        case .stored(let version): try console.reportChange(to: name, version)
        case .setAside(let other):
            throw VaultError(
                .conflict, "\(name.quoted) changed while you were editing, so your text is stored as \(other.quoted)",
                remedy: "merge the two with `vaultctl edit`, then remove that one with `vaultctl rm --purge`")
        case .emptied:
            throw VaultError(
                .usage, "the text was empty, so \(name.quoted) was not changed",
                remedy: "`vaultctl rm` removes an item, and `vaultctl set --remove-field` a field")
        }
    }
}
