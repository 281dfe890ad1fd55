import VaultBasics

/// What an object path stands for. It need not exist.
enum ServiceObject: Equatable {
    case service
    /// The one collection, by its own path or by an alias.
    case collection
    case item(ItemID)
    case session(Int)
    case prompt(Int)
    /// A path that only leads to others, with their names.
    case folder([String])

    static let root = "/org/freedesktop/secrets"
    static let collectionPath = root + "/collection/login"
    /// What the protocol gives in place of a prompt or a collection that is not there.
    static let noPath = "/"

    init?(path: String, aliases: Set<String>) {
        let (parts, top) = (path.split(separator: "/").map(String.init), ["org", "freedesktop", "secrets"])
        if parts.count < top.count, top.starts(with: parts) {
            self = .folder([top[parts.count]])
            return
        }
        guard parts.starts(with: top) else { return nil }
        let rest = Array(parts.dropFirst(top.count))
        let isCollection =
            rest.starts(with: ["collection", "login"])
            || rest.count > 1 && rest[0] == "aliases" && aliases.contains(rest[1])
        switch (rest.count, rest.first) {
        case (0, _): self = .service
        case (1, "collection"): self = .folder(["login"])
        case (1, "aliases"): self = .folder(aliases.sorted())
        case (2, _) where isCollection: self = .collection
        case (3, _) where isCollection:
            guard let id = ItemID(hex: rest[2]) else { return nil }
            self = .item(id)
        case (2, "session"), (2, "prompt"):
            guard let number = Int(rest[1]) else { return nil }
            self = rest[0] == "session" ? .session(number) : .prompt(number)
        default: return nil
        }
    }

    /// Its own path. A folder has none.
    var path: String {
        switch self {
        case .service: Self.root
        case .collection: Self.collectionPath
        case .item(let id): "\(Self.collectionPath)/\(id)"
        case .session(let number): "\(Self.root)/session/\(number)"
        case .prompt(let number): "\(Self.root)/prompt/\(number)"
        case .folder: Self.noPath
        }
    }

    /// The part of the Secret Service that it implements.
    var interface: Interface? {
        switch self {
        case .service: .service
        case .collection: .collection
        case .item: .item
        case .session: .session
        case .prompt: .prompt
        case .folder: nil
        }
    }

    var interfaces: [Interface] { [.introspectable] + (interface.map { [.properties, $0] } ?? []) }

    var isLockable: Bool {
        if case .item = self { true } else { self == .collection }
    }

    /// The document that `Introspect` gives. A collection's items are left to its property `Items`.
    var introspection: String {
        let children =
            switch self {
            case .service: ["aliases", "collection"]
            case .folder(let names): names
            default: [String]()
            }
        let lines = interfaces.flatMap(\.xml) + children.map { "<node name=\"\($0)\"/>" }
        return (["<node>"] + lines.map { "  " + $0 } + ["</node>\n"]).joined(separator: "\n")
    }
}
