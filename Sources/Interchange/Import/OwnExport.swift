import VaultBasics

/// What `export --plaintext` and `import` agree on, so that CSV and Bitwarden's JSON come back exactly as they left.
package enum OwnExport {
    /// The CSV's last column, which holds as a JSON object the fields that have no column of their own.
    package static let fieldsHeading = "Other Fields (vaultctl)"
    /// KeePassXC starts each path with the root group. Without it, a folder called `Root` would be lost there.
    package static let rootGroup = "Root"
    package static let rowLimit = CSVRows.rowLimit
    /// Marks Bitwarden's JSON as ours. Other programs pass over it.
    package static let bitwardenMark = JSON.Member("generator", JSON("vaultctl"))

    static let simplifiedFieldsHeading = ColumnRole.simplified(fieldsHeading)

    /// How `import`, whose limits are a little below the vault's, would fail to bring an item back as it is.
    package static func doubts(value: String, fields: [(key: String, value: String)]) -> [String] {
        var record = Record(.whole)
        do {
            for text in [value] + fields.map(\.value) { try text.checkCombiningMarks(at: .whole) }
            for (key, text) in fields { try record.add(key, text) }
        } catch {
            return ["`vaultctl import` will refuse the file: \((error as? VaultError)?.problem ?? "it is too large")"]
        }
        return fields.filter { record.fields[$0.key] == nil }.map {
            "`vaultctl import` will cut the key \($0.key.quoted) to \(Record.keyLimit) bytes"
        }
    }

    static func folder(ofGroup group: String) -> String {
        let segments = group.bytes.split(separator: .slash)
        return Bytes(segments.dropFirst(segments.first?.string == rootGroup ? 1 : 0).joined(separator: [.slash])).string
    }

    static func addFields(_ cell: String, to record: inout Record) throws {
        guard let json = try? JSON(parsing: cell.bytes[...]), let members = json.members else {
            throw VaultError.malformed(
                record.place, "the cell under \(fieldsHeading.quoted) is not a JSON object",
                remedy: #"write it as in {"pin":"1234"}, or leave it empty"#)
        }
        try json.checkCombiningMarks()
        for member in members { try record.add(member.key, member.value.text ?? "") }
    }
}
