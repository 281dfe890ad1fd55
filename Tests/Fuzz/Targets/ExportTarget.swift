import ExportFormats
import Interchange
import VaultBasics
import VaultModel

/// Any item that a vault can hold, exported with its fields and imported again.
///
/// An input is a name, a value, and keys each followed by its text, with the byte 1 between them.
struct ExportTarget: FuzzTarget {
    func seeds() -> [Bytes] {
        [
            " Root/a \u{1}=\"p\"\r\n\u{1}password\u{1}\u{1}type\u{1}login\u{1}url\u{1}u\u{1}url-2\u{1}w\u{1}totp\u{1}\0",
            "a\u{1}\u{1}type\u{1}note\u{1}notes\u{1} n \u{1}username\u{1}",
        ].map(\.bytes)
    }

    func run(_ input: Bytes) throws {
        let parts = input.split(separator: 1, omittingEmptySubsequences: false)
        let text = { (index: Int) in index < parts.count ? String(decoding: parts[index], as: UTF8.self) : "" }
        let (name, value) = (try ItemName(text(0)).description, text(1).bytes)
        var fields = Fields()
        for index in stride(from: 2, to: parts.count, by: 2) { try fields.set(text(index), to: text(index + 1)) }
        for format in [PlaintextFormat.bitwarden, .csv] {
            var document = PlaintextDocument(format, below: nil)
            try document.add(name, value: value, fields: fields.sorted)
            if document.warnings.contains(where: { $0.contains("`vaultctl import` will") }) { continue }
            let bytes = document.bytes
            must("an export can be read") {
                let plan = try ImportPlan(open: { MemorySource(bytes) })
                require(plan.count == 1, "one item comes back")
                try plan.forEach { found, record in
                    var foundFields = Fields()
                    for (key, text) in record.fields { try foundFields.set(key, to: text) }
                    require(found.bytes == name.bytes && foundFields == fields, "its name and fields are the same")
                    require(try record.open().read(upTo: .max) == value, "its value is the same")
                }
            }
        }
    }
}
