import VaultBasics

/// The members of a JSON object that a reader has not taken yet.
///
/// A member is taken only if it has the shape that is asked for. Whatever is left is stored or reported, so that
/// nothing is lost when a manager changes its format.
struct UnreadMembers {
    private(set) var rest: [JSON.Member]

    /// Anything but an object counts as one with a single member.
    init(_ json: JSON) { rest = json.members ?? [JSON.Member("field", json)] }

    /// Takes a string, a number or a boolean.
    mutating func text(_ key: String) -> String? { take(key) { !$0.isContainer }?.text }
    mutating func list(_ key: String) -> [JSON] { take(key) { $0.elements != nil }?.elements ?? [] }
    mutating func objects(_ key: String) -> [Self] { list(key).map(Self.init) }
    mutating func object(_ key: String) -> Self { Self(take(key) { $0.members != nil } ?? [:]) }

    /// Takes a flag, which some managers write as a number.
    mutating func isSet(_ key: String) -> Bool {
        text(key).map { $0.lowercased() == "true" || Double($0) == 1 } ?? false
    }

    /// Takes the first of `keys` that holds any text.
    mutating func firstText(_ keys: String...) -> String? {
        for key in keys {
            if let text = text(key), !text.isEmpty { return text }
        }
        return nil
    }

    /// Leaves out members that mean something only to the manager: ids, icons and the like.
    mutating func drop(_ keys: String...) { rest.removeAll { keys.contains($0.key) } }

    mutating func take(_ key: String, if fits: (JSON) -> Bool = { _ in true }) -> JSON? {
        rest.firstIndex { $0.key == key && fits($0.value) }.map { rest.remove(at: $0).value }
    }
}
