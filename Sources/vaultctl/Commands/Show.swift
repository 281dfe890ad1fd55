import VaultBasics
import VaultCore
import VaultItems
import VaultModel

struct Show: Command {
    let name = "show"

    private let reveal = Option("reveal", "show the value and every field")

    var usage: Usage {
        Usage(
            summary: "Show an item's fields, times and versions",
            operands: ["NAME"],
            options: [reveal],
            details: """
                It hides the value, and every field but `username` and `url`. A URL that seems to hold a password is hidden
                too. In JSON, what is hidden is null.

                This is for reading: control characters are escaped, and a binary or large value is only described.
                `get` gives the exact bytes.
                """,
            examples: ["vaultctl show mail", "vaultctl show mail --reveal"],
            exits: [
                .notFound: "no such item or account", .conflict: "with --reveal: the item is in conflict",
                .denied: "denied by policy",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let name = try ItemName(arguments.operands[0])
        let (history, item, shown) = try context.withAccount { account in
            try account.read(for: .list(name)) { transaction in
                let history = try transaction.history(of: name)
                let item = try arguments.has(reveal) ? transaction.get(name) : nil
                return (history, item, try transaction.version(of: name).map(transaction.shownFields))
            }
        }
        guard let (current, keys, _) = history.last else { throw VaultError.noItem(name) }
        let value = try item.flatMap {
            current.size <= Bytes.shownLimit ? try $0.content.read(upTo: current.size + 1) : nil
        }
        let field = { (key: String) in item?.fields[key] ?? shown?[key] }
        let isInConflict = history.contains(where: \.isRival)

        let facts: JSON = [
            "fields": .object(keys.map { JSON.Member($0, JSON(field($0))) }), "conflict": JSON(isInConflict),
            "versions": .array(history.map { .object($0.version.members) }),
        ]
        try context.console.result(
            current.json.adding(value?.valueJSON ?? ["encoding": .null, "value": .null]).adding(facts)
        ) {
            let text = value.flatMap { $0.suitsTerminal ? String(utf8: $0) : nil }
            let absent = item == nil ? "(hidden)" : "(\(current.size.asSize); `vaultctl get NAME -o PATH` writes it)"
            var rows = [["name", name.description]] + Self.rows("value", current.size == 0 ? "" : text ?? absent)
            rows.append(["changed", current.created.description])
            if let end = current.expires { rows.append(["expires", end.description]) }
            if current.isDeviceOnly { rows.append(["kept on", "this device only"]) }
            let oldest = history.count > 1 ? " (\(history.count) kept, since \(history[0].version.created))" : ""
            rows.append(["version", "\(current.number)\(oldest)\(isInConflict ? ", in conflict" : "")"])
            let fields = keys.flatMap { Self.rows($0, field($0) ?? "(hidden)") }
            return columns(rows) + (fields.isEmpty ? [] : ["fields"] + columns(fields, indent: "  "))
        }
    }

    /// A row for each line of `text`, so that no line can pass for another field.
    private static func rows(_ label: String, _ text: String) -> [[String]] {
        guard !text.isEmpty else { return [[label, "(empty)"]] }
        var lines = text.split(omittingEmptySubsequences: false) { $0 == "\n" || $0 == "\r\n" }
        if lines.last?.isEmpty == true { lines.removeLast() }
        return lines.enumerated().map { [$0 == 0 ? label.printable : "", String($1)] }
    }
}
