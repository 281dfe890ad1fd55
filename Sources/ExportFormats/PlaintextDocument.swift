import Interchange
import VaultBasics

package enum PlaintextFormat: String, CaseIterable, Sendable {
    case dotenv
    case shell
    case json
    case csv
    case bitwarden

    package var keepsFields: Bool { self == .csv || self == .bitwarden }
    package var isJSON: Bool { self == .json || self == .bitwarden }
}

/// A plaintext export. It is built in memory, so that nothing is written if any item is refused.
package struct PlaintextDocument {
    /// This is the most that any command reads of a dotenv file, so every export can be read again.
    package static let sizeLimit = Dotenv.sizeLimit

    private let format: PlaintextFormat
    private let stem: String?
    private var body = Bytes()
    private var bitwarden = BitwardenExport()
    /// What the user should know before another program reads the document. Each names an item, and holds no value.
    package private(set) var warnings: [String] = []
    /// The name of the item that each key came from.
    private var owners: [String: String] = [:]

    /// Starts a document of items that the prefix `stem` covers.
    package init(_ format: PlaintextFormat, below stem: String?) {
        self.format = format
        self.stem = stem
    }

    package var count: Int { owners.count }

    package var bytes: Bytes {
        switch format {
        case .dotenv, .shell: body
        case .json: "{".bytes + body + "\n}\n".utf8
        case .csv: CSVExport.header + body
        case .bitwarden: bitwarden.document(items: body)
        }
    }

    /// Adds an item, or throws an error that names it. After an error, the document is good only for finding more.
    package mutating func add(_ item: String, value: Bytes, fields: [(key: String, value: String)] = []) throws {
        let variable = VariableName(item: item, below: stem)
        let keepsNames = format == .json || format.keepsFields
        let key = keepsNames ? VariableName.rest(of: item, below: stem) : variable.description
        if let owner = owners[key] {
            guard keepsNames else { throw variable.collision(owner, item) }
            throw VaultError(
                .usage, "\(owner.quoted) and \(item.quoted) would both be the key \(key.quoted)",
                remedy: "end the prefix with a slash, or leave it out")
        }
        let entry =
            try format.keepsFields
            ? entry(ExportedItem(key, value: text(value, of: item), fields: fields), of: item)
            : entry(key, value, of: item, suitsShell: variable.suitsShell)
        guard body.count + entry.count + bitwarden.foldersSize + 4 <= Self.sizeLimit else {
            throw Self.refusal(item, "would take the export past 64 MiB")
        }
        body += entry
        owners[key] = item
    }

    private mutating func entry(_ exported: ExportedItem, of item: String) throws -> Bytes {
        guard format != .csv || !exported.value.utf8.contains(0) else {
            throw Self.refusal(item, "holds a zero byte, which CSV cannot")
        }
        var doubts = OwnExport.doubts(value: exported.value, fields: exported.fields)
        let entry =
            format == .csv
            ? CSVExport.row(exported, doubts: &doubts)
            : (body.isEmpty ? "\n    " : ",\n    ").bytes + bitwarden.item(exported, doubts: &doubts).encoded
        warnings += doubts.map { "\(item.quoted): \($0)" }
        return entry
    }

    private func text(_ value: Bytes, of item: String) throws -> String {
        guard let text = String(utf8: value) else {
            throw Self.refusal(item, "is not UTF-8 text, as a value in \(format) must be")
        }
        return text
    }

    private func entry(_ key: String, _ value: Bytes, of item: String, suitsShell: Bool) throws -> Bytes {
        guard format == .json || !value.contains(0) else {
            throw Self.refusal(item, "holds a zero byte, which no variable can")
        }
        if format == .shell {
            guard suitsShell else {
                throw VaultError(
                    .usage, "\(item.quoted) would be \(key.quoted), and no shell variable starts with a digit",
                    remedy: "rename it with `vaultctl mv`, or choose another prefix")
            }
            let parts = value.split(separator: .singleQuote, omittingEmptySubsequences: false)
            return "export \(key)='".bytes + parts.joined(separator: #"'\''"#.utf8) + "'\n".utf8
        }
        let text = try text(value, of: item)
        guard format == .json else { return "\(key)=".bytes + Self.dotenv(value) + [.lineFeed] }
        return (body.isEmpty ? "\n  " : ",\n  ").bytes + JSON(key).encoded + ": ".utf8 + JSON(text).encoded
    }

    /// Uses the simplest quoting that keeps the value exact, since dotenv dialects agree best on that.
    private static func dotenv(_ value: Bytes) -> Bytes {
        if value != [.equals], value.allSatisfy({ $0.isAlphanumeric || "_-.,:/@+=%".utf8.contains($0) }) {
            return value
        }
        if !value.contains(.singleQuote), !value.contains(.carriageReturn), value.last != .backslash {
            return [.singleQuote] + value + [.singleQuote]
        }
        var quoted: Bytes = [.doubleQuote]
        for byte in value {
            switch byte {
            case .carriageReturn: quoted += #"\r"#.utf8
            case .doubleQuote, .backslash, .dollar, .backquote: quoted += [.backslash, byte]
            default: quoted.append(byte)
            }
        }
        return quoted + [.doubleQuote]
    }

    private static func refusal(_ item: String, _ reason: String) -> VaultError {
        VaultError(
            .usage, "\(item.quoted) \(reason)",
            remedy: "choose a --prefix that leaves it out; `vaultctl get NAME -o PATH` writes any value")
    }
}
