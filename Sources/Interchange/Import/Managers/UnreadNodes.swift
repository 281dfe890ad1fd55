import VaultBasics
import VaultSystem

/// What `UnreadMembers` is for an entry, for the objects around entries, which are too large to parse: the document, an
/// account or a vault.
struct UnreadNodes {
    var rest: [(key: String, node: JSONNode)] = []

    /// Anything but an object counts as one with a single member.
    init(_ object: JSONNode) throws {
        if !object.isObject {
            rest = [("field", object)]
            return
        }
        var retained = RetainedText()
        try object.forEach { key, node in
            try ImportPlan.checkRoom(after: rest.count, "members beside a list of entries")
            try Memory.require(forElementOf: 64, count: rest.count, capacity: rest.capacity)
            try retained.add(key)
            rest.append((key, node))
        }
    }

    /// Takes a string, a number or a boolean.
    mutating func text(_ key: String) throws -> String? { try take(key) { !$0.isContainer }?.parsed().text }
    mutating func list(_ key: String) -> JSONNode? { take(key, if: \.isList) }
    mutating func drop(_ keys: String...) { rest.removeAll { keys.contains($0.key) } }

    mutating func take(_ key: String, if fits: (JSONNode) -> Bool = { _ in true }) -> JSONNode? {
        rest.firstIndex { $0.key == key && fits($0.node) }.map { rest.remove(at: $0).node }
    }
}
