import Interchange
import VaultBasics
import VaultModel
import VaultSystem

/// The variables that `run` was asked to set, as layers in the order of the command line.
struct SecretsRequest {
    private typealias Assignments = [(variable: String, source: VariableSource)]

    private enum Layer {
        case assignments(Assignments)
        /// A prefix whose items have yet to be listed.
        case prefix(PrefixReference)
    }

    /// The most assignments in all layers together, overridden ones included.
    private static let assignmentLimit = 200_000

    var allowsOverride = false
    var keepsCase = false
    var isMasking = false
    private var layers: [Layer] = []
    private var assignmentCount = 0
    private var envFilesSize = 0

    mutating func add(_ variable: String, _ source: VariableSource) throws {
        guard !variable.isEmpty else {
            throw VaultError(.usage, "\(source) has no variable to go in", remedy: "write VAR=NAME")
        }
        layers.append(try counted([(variable, source)]))
    }

    mutating func add(_ prefix: PrefixReference) { layers.append(.prefix(prefix)) }

    mutating func add(envFile path: String, names: NameResolver, warn: (String) -> Void) throws {
        let file = try Channel.reading(path)
        let text = try file.read(upTo: Dotenv.sizeLimit + 1)
        envFilesSize += text.count
        guard envFilesSize <= Dotenv.sizeLimit else {
            throw VaultError(
                .usage, "with \(file.name), the dotenv files add up to more than 64 MiB", remedy: "check the paths")
        }
        var notices: [Notice] = []
        var referring: Set<Int> = []
        let parsed = try concerning(file.name) { try Dotenv.parse(text) { notices.append($0) } }
        let assignments: Assignments = try parsed.map { assignment in
            let template = try concerning(file.name) { try Template(assignment.value.bytes, line: assignment.line) }
            let references = try template.references.map { try names.item($0, in: file.name) }
            if template.references.contains(where: { $0.field != nil || $0.name.holdsHash }) {
                referring.insert(assignment.line)
            }
            return (assignment.key, .template(template, references, place: "\(file.name): line \(assignment.line)"))
        }
        layers.append(try counted(assignments))
        for notice in notices {
            // The # of a reference is what makes other dialects differ, and only vaultctl reads references.
            if case .line(let line) = notice.place, referring.contains(line), notice.text.holdsHash { continue }
            warn("\(file.name): \(notice)")
        }
    }

    /// Reads the source that wins each variable, and no other. The values of one account come from one moment.
    mutating func read(from accounts: AccountReader) throws -> SecretsCollector {
        // No value can be read until every prefix is listed, since a later one may override it.
        let prefixes = try prefixesByAccount(accounts)
        for (account, positions) in prefixes.dropLast() {
            try accounts.read(account) { try list(positions, in: $0) }
        }
        var collector: SecretsCollector
        let unread: [AccountReader.Group]
        if let (account, positions) = prefixes.last {
            // The last account, which is usually the only one, is listed and read in the same transaction.
            (collector, unread) = try accounts.read(account) { source in
                try list(positions, in: source)
                var collector = try makeCollector()
                let groups = try accounts.groups(of: collector.references)
                for entry in groups.first(where: { $0.account == account })?.entries ?? [] {
                    try collector.read(entry, in: source)
                }
                return (collector, groups.filter { $0.account != account })
            }
        } else {
            collector = try makeCollector()
            unread = try accounts.groups(of: collector.references)
        }
        try accounts.forEach(in: unread) { try collector.read($0, in: $1) }
        return collector
    }

    /// The positions of the layers that are prefixes, for each account that has some.
    private func prefixesByAccount(_ accounts: AccountReader) throws -> [(account: Label?, entries: [Int])] {
        try accounts.grouping(
            layers.enumerated().compactMap { position, layer in
                guard case .prefix(let reference) = layer else { return nil }
                return (reference.account, position)
            })
    }

    /// Replaces each of those prefixes with an assignment for each of its items.
    private mutating func list(_ positions: [Int], in source: any ValueSource) throws {
        for position in positions {
            guard case .prefix(let reference) = layers[position] else { continue }
            layers[position] = try counted(
                reference.variables(in: source, keepingCase: keepsCase).map { ($0, .value($1)) })
        }
    }

    private mutating func counted(_ assignments: Assignments) throws -> Layer {
        assignmentCount += assignments.count
        guard assignmentCount <= Self.assignmentLimit else {
            throw VaultError(
                .usage, "the sources set more than 200,000 variables, counting those that are overridden",
                remedy: "use fewer sources, or narrower prefixes")
        }
        return .assignments(assignments)
    }

    private func makeCollector() throws -> SecretsCollector {
        var table = VariableTable(allowsOverride: allowsOverride)
        for case .assignments(let assignments) in layers {
            for (variable, source) in assignments { try table.set(variable, to: source) }
        }
        return SecretsCollector(table, isMasking: isMasking)
    }
}

extension String {
    fileprivate var holdsHash: Bool { utf8.contains(UInt8(ascii: "#")) }
}
