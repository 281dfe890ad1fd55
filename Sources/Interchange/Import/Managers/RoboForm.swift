import VaultBasics

/// The cells of RoboForm's CSV that follow its columns. Each is one field of the web form that was saved.
enum RoboForm {
    private static let seedLabel = "TOTP KEY"

    /// Removes the apostrophe with which RoboForm keeps a spreadsheet from taking a cell for a formula.
    static func unescaped(_ cell: String) -> String {
        let isEscaped =
            cell.utf8.first == .singleQuote && cell.utf8.dropFirst().first.map("'@=+-".utf8.contains) == true
        return isEscaped ? cell.utf8.dropFirst().string : cell
    }

    static func addFields(_ cells: [String], isOlderForm: Bool, to record: inout Record) throws {
        for cell in cells where !cell.isEmpty {
            guard let (name, type, text) = isOlderForm ? olderParts(of: cell) : parts(of: cell) else {
                try record.add("field", cell)
                continue
            }
            // The columns repeat the form's user name and password.
            if text.isEmpty || (type == "pwd" ? record.hasValue(text) : text == record.fields["username"]) { continue }
            // RoboForm's own labels end in a dollar sign.
            let label = name.utf8.last == .dollar ? name.utf8.dropLast().string : name
            try record.add(label == seedLabel ? ColumnRole.totp.rawValue : label, text)
        }
    }

    /// A cell is a row of CSV itself: `LABEL,ID,CAPTION,TYPE,VALUE`.
    private static func parts(of cell: String) -> (label: String, type: String, text: String)? {
        // No text holds a zero byte, so the row goes on to the end of the cell.
        let dialect = CSVDialect(separator: UInt8(ascii: ","), terminator: 0)
        guard case .row(let row) = dialect.row(in: cell.bytes, at: 0, isFinal: true), row.cells.count >= 5 else {
            return nil
        }
        return (row.cells[0], row.cells[3], unescaped(row.cells[4...].joined(separator: ",")))
    }

    /// A cell is `LABEL:TYPE:VALUE`.
    private static func olderParts(of cell: String) -> (label: String, type: String, text: String)? {
        let parts = cell.utf8.split(separator: .colon, maxSplits: 2, omittingEmptySubsequences: false).map(\.string)
        return parts.count == 3 ? (parts[0], parts[1], parts[2]) : nil
    }
}
