import VaultBasics
import VaultModel
import VaultSystem

/// The fields that the options of `put` or `set` set and remove.
struct FieldChanges {
    static let options: [Option] = [.setField, .fieldFile, .removeField]

    var added = Fields()
    let removed: [String]

    /// `readInput` gives the text of the field, named by its key, whose path is `-`.
    init(_ arguments: Arguments, readInput: (String) throws -> String) throws {
        removed = arguments.all(.removeField).map(\.nfc)
        for (key, value) in try arguments.pairs(.setField) { try added.set(key, to: value) }
        let files = try arguments.pairs(.fieldFile)
        guard files.count(where: { $0.value == "-" }) <= 1 else {
            throw VaultError(.usage, "standard input can give only one field", remedy: "put the others in files")
        }
        for (key, path) in files { try added.set(key, to: path == "-" ? readInput(key) : Self.read(path)) }
    }

    /// A field is text, so the byte-order mark and final line ending that an editor adds are not part of it.
    static func read(_ path: String) throws -> String {
        let bytes = try Channel.reading(path).read(upTo: Fields.sizeLimit + 6).asTyped
        guard bytes.count <= Fields.sizeLimit, let text = String(utf8: bytes) else {
            throw VaultError(
                .usage, "\(path.quoted) is not UTF-8 text of at most 1 MiB, as a field must be",
                remedy: "save it as UTF-8, or store it as an item of its own")
        }
        return text
    }
}
