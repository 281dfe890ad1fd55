import Interchange
import VaultBasics
import VaultModel

/// Where one variable of `run` gets its value.
enum VariableSource: CustomStringConvertible {
    case value(ItemReference)
    case file(ItemReference)
    /// A value in an `--env-file`, and where that is.
    case template(Template, [ItemReference], place: String)

    var description: String {
        switch self {
        case .value(let reference): reference.description
        case .file(let reference): "the path of \(reference)"
        case .template(_, _, let place): "the value in \(place)"
        }
    }

    var references: [ItemReference] {
        switch self {
        case .value(let reference), .file(let reference): [reference]
        case .template(_, let references, _): references
        }
    }
}

/// Settles which source each variable has.
struct VariableTable {
    static let countLimit = 50_000

    private let allowsOverride: Bool
    private var positions: [String: Int] = [:]
    private(set) var variables: [(name: String, source: VariableSource)] = []

    init(allowsOverride: Bool) { self.allowsOverride = allowsOverride }

    /// Sets a variable. Sources must come in the order of the command line.
    mutating func set(_ name: String, to source: VariableSource) throws {
        guard let position = positions[name] else {
            guard variables.count < Self.countLimit else {
                throw VaultError(
                    .usage, "there are more than 50,000 variables to set", remedy: "choose a narrower prefix")
            }
            positions[name] = variables.count
            return variables.append((name, source))
        }
        guard !allowsOverride else { return variables[position].source = source }
        let earlier = variables[position].source
        if case .value(let first) = earlier, case .value(let second) = source,
            first.account == second.account, first.part == second.part
        {
            return
        }
        throw VaultError(
            .usage, "\(earlier) and \(source) would both be the variable \(name.quoted)",
            remedy: "add --override to let the later one win, or leave one out")
    }
}
