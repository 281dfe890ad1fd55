import VaultBasics
import VaultItems
import VaultModel

/// An item's value, or one of its fields.
struct ItemPart: Hashable {
    let name: ItemName
    var field: String?

    fileprivate func open(in source: any ValueSource) throws -> (size: Int, content: any ByteSource) {
        let item = try field.map { try source.field($0, of: name, version: nil) } ?? source.get(name, version: nil)
        return (field.flatMap { item.fields[$0]?.utf8.count } ?? item.version.size, item.content)
    }
}

/// A value or field that `run` or `inject` was asked for.
struct ItemReference: Hashable, CustomStringConvertible {
    /// Nil for the account in use.
    var account: Label?
    let part: ItemPart
    /// What is meant if there is no such item: for the argument `db#user`, the field `user` of `db`.
    var fallback: ItemPart?
    /// The file and line that ask for it, if it is not an argument.
    var place: String?

    var description: String {
        let name = ((account.map { "//\($0)/" } ?? "") + part.name.description).quoted
        return part.field.map { "field \($0.quoted) of \(name)" } ?? name
    }

    /// Opens it in `source`, which must be its account.
    func open(in source: any ValueSource) throws -> (size: Int, content: any ByteSource) {
        try concerning(place) {
            try concerning(account.map { "account \($0.quoted)" }) {
                do { return try part.open(in: source) } catch let error as VaultError where error.kind == .notFound {
                    return try openFallback(in: source, after: error)
                }
            }
        }
    }

    private func openFallback(in source: any ValueSource, after first: VaultError) throws -> (Int, any ByteSource) {
        guard let fallback else { throw first }
        do { return try fallback.open(in: source) } catch let error as VaultError where error.kind == .notFound {
            throw VaultError(.notFound, "\(first.problem), and \(error.problem)", remedy: error.remedy)
        }
    }
}

/// Reads values into memory, each only once.
struct ReferenceReader {
    private let limit: Int
    private var known: [ItemReference: Bytes] = [:]
    private var total = 0
    /// Every value that has been read, with the first reference to it.
    private(set) var values: [(reference: ItemReference, bytes: Bytes)] = []

    /// Makes a reader whose values may add up to `limit` bytes.
    init(limit: Int) { self.limit = limit }

    /// Reads a value, after `check` has seen its size.
    mutating func read(_ reference: ItemReference, in source: any ValueSource, check: (Int) throws -> Void = { _ in })
        throws -> Bytes
    {
        var key = reference
        key.place = nil
        if let bytes = known[key] {
            try check(bytes.count)
            return bytes
        }
        let (size, content) = try reference.open(in: source)
        try check(size)
        guard size <= limit - total else {
            throw VaultError(
                .usage, "with \(reference), the values add up to more than \(limit.asSize)",
                remedy: "use fewer, or pipe a large one from `vaultctl get`")
        }
        // Asking for a byte more reads to the end, which is what proves a large value whole.
        let bytes = try content.read(upTo: size + 1)
        known[key] = bytes
        values.append((reference, bytes))
        total += size
        return bytes
    }
}

/// Runs `body`, and says a failure of `subject` if there is one.
func concerning<Result>(_ subject: String?, _ body: () throws -> Result) throws -> Result {
    do { return try body() } catch let error as VaultError { throw subject.map(error.about) ?? error }
}
