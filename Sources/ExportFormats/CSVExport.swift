import Interchange
import VaultBasics

/// CSV with KeePassXC's columns, and one more that holds all other fields as a JSON object.
///
/// A column for each key could not tell an empty field from a missing one, nor a field `Password` from the value.
enum CSVExport {
    private static let headings = [
        "Group", "Title", "Username", "Password", "URL", "Notes", "TOTP", OwnExport.fieldsHeading,
    ]

    static var header: Bytes { line(headings) }

    /// Adds to `doubts` what another program may do to the row. No cell is altered to prevent it.
    static func row(_ item: ExportedItem, doubts: inout [String]) -> Bytes {
        var item = item
        // JSON can hold a zero byte, which a cell cannot.
        let own = ["username", "url", "notes", "totp"].map { key in item.take(key) { !$0.utf8.contains(0) } ?? "" }
        let others = JSON.object(item.fields.map { JSON.Member($0.key, JSON($0.value)) })
        let group = OwnExport.rootGroup + (item.folder.isEmpty ? "" : "/" + item.folder)
        let cells = [
            group, item.title, own[0], item.value, own[1], own[2], own[3],
            item.fields.isEmpty ? "" : others.encoded.string,
        ]
        let formulas = zip(headings, cells).filter { isFormula($1) }.map(\.0)
        if !formulas.isEmpty {
            doubts.append("a spreadsheet would run its \(formulas.joined(separator: " and ")) as a formula")
        }
        if item.value.utf8.contains(.carriageReturn) {
            doubts.append("its value holds a carriage return, which KeePassXC reads as a line feed")
        }
        let row = line(cells)
        if row.count >= OwnExport.rowLimit { doubts.append("`vaultctl import` will refuse its row, of over 16 MiB") }
        return row
    }

    private static func isFormula(_ cell: String) -> Bool {
        cell.utf8.first { !$0.isWhitespace }.map("=+-@".utf8.contains) ?? false
    }

    private static func line(_ cells: [String]) -> Bytes {
        var line = Bytes()
        for cell in cells {
            let parts = cell.bytes.split(separator: .doubleQuote, omittingEmptySubsequences: false)
            line += "\"".bytes + parts.joined(separator: "\"\"".utf8) + "\",".utf8
        }
        return line.dropLast() + [.lineFeed]
    }
}
