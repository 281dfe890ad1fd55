import Interchange
import VaultBasics

/// An item on its way into a format that has folders and fields.
struct ExportedItem {
    /// The name up to its last slash, which is empty if it has none.
    let folder: String
    let title: String
    let value: String
    /// The fields that have not been taken for a place of their own.
    private(set) var fields: [(key: String, value: String)]

    init(_ name: String, value: String, fields: [(key: String, value: String)]) {
        let segments = name.bytes.split(separator: .slash)
        folder = Bytes(segments.dropLast().joined(separator: [.slash])).string
        (title, self.value, self.fields) = (segments.last?.string ?? "", value, fields)
    }

    func has(_ key: String) -> Bool { fields.contains { $0.key == key } }

    /// Takes a field for a column or member of its own. There, an empty text would mean that the field is missing.
    mutating func take(_ key: String, if fits: (String) -> Bool = { _ in true }) -> String? {
        fields.firstIndex { $0.key == key && !$0.value.isEmpty && fits($0.value) }.map { fields.remove(at: $0).value }
    }
}
