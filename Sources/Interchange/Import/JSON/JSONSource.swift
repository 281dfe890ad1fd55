import VaultBasics

/// A JSON document in which each scalar is a value and its path the name, or else a list of entries.
struct JSONSource: RecordSource {
    private static let pathLimit = 4096

    private let document: JSONNode
    /// Whether the document is a list of objects that each have a name and a password.
    private var isTable = false
    private let last = LastColumns()

    /// The columns of the row before, since most rows have the same keys and working them out is slow.
    private final class LastColumns {
        var headings: [String] = []
        var columns: Columns?
        /// Where the headings are that could name the entry.
        var titles: [Int] = []
    }

    init(_ document: JSONNode) throws {
        guard document.isContainer else {
            throw VaultError.malformed(
                .line(1), "the JSON is a single value, which has no name", remedy: "store it with `vaultctl put NAME`")
        }
        self.document = document
        isTable = try document.isList && !document.contains { _, node in try !isRow(node) }
    }

    func forEach(noting notes: ImportNotices, _ each: (Record) throws -> Void) throws {
        var count = 0
        guard isTable else { return try walk(document, path: nil, count: &count, noting: notes, each) }
        var lastWarning: String?
        try document.forEach { _, row in
            count += 1
            guard let members = try row.parsed().members, let columns = columns(of: members) else { return }
            if let warning = columns.warning, warning != lastWarning {
                notes.warnings.add(.entry(count), warning)
                lastWarning = warning
            }
            try each(columns.record(members.map { $0.value.text ?? "" }, at: .entry(count), noting: notes))
        }
    }

    private func isRow(_ node: JSONNode) throws -> Bool {
        // A large object is not brought into memory only to find that it has no password.
        guard node.isObject,
            try !node.isLarge || node.contains(where: { key, _ in ColumnRole(heading: key) == .password })
        else { return false }
        return try node.parsed().members.flatMap(columns) != nil
    }

    private func columns(of members: [JSON.Member]) -> Columns? {
        if !members.elementsEqual(last.headings, by: { $0.key.utf8.elementsEqual($1.utf8) }) {
            last.headings = members.map(\.key)
            last.columns = Columns(headings: last.headings, labelSuffices: false).flatMap { $0.listsFields ? nil : $0 }
            last.titles = members.indices.filter {
                ColumnRole(heading: members[$0].key) == .title || $0 == last.columns?.titleIndex
            }
        }
        // A nested value could hold a secret, so it never makes a name.
        return last.titles.contains { members[$0].value.isContainer } ? nil : last.columns
    }

    private func walk(
        _ node: JSONNode, path: String?, count: inout Int, noting notes: ImportNotices, _ each: (Record) throws -> Void
    )
        throws
    {
        guard path?.utf8.count ?? 0 <= Self.pathLimit else {
            throw VaultError.malformed(
                .entry(count + 1), "its keys add up to over 4,096 bytes",
                remedy: "shorten them, or store the file whole")
        }
        if node.isContainer {
            let stem = path.map { $0 + "/" } ?? ""
            var index = 0
            try node.forEach { key, child in
                try walk(child, path: stem + (node.isList ? String(index) : key), count: &count, noting: notes, each)
                index += 1
            }
            if index > 0 { return }
        }
        guard let path else { return }
        count += 1
        let json = try node.parsed()
        guard let value = json.text?.bytes else {
            return notes.skipped.add(.entry(count), "\(path.quoted) is \(json.encoded.string)")
        }
        try Encryption.refuse(value: value)
        try each(Record(.entry(count), title: path, value: value))
    }
}

extension JSON {
    var isContainer: Bool { members != nil || elements != nil }

    /// The text of a string, nil for null or an empty container, and the JSON of anything else.
    var text: String? {
        switch self {
        case .string(let text), .number(let text): text
        case .null, .array([]), .object([]): nil
        default: encoded.string
        }
    }
}
