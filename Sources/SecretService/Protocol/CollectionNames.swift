import DBus
import VaultBasics

/// What clients may set of the one collection. None of it is stored, so it lasts until the server stops.
final class CollectionNames {
    private static let permanent: Set = ["default", "login"]

    var label: String
    private(set) var aliases = permanent

    init(label: String) { self.label = label }

    func add(alias: String) throws {
        // Clients expect that what they put there is never written to a disk.
        guard alias != "session" else { throw BusError.notSupported("the keychain has no collection in memory") }
        let isPartOfPath = alias.unicodeScalars.allSatisfy {
            $0.isASCII && ($0.properties.isAlphabetic || $0 == "_" || ("0"..."9").contains($0))
        }
        guard isPartOfPath, (1...Limits.alias).contains(alias.utf8.count) else {
            throw BusError.invalidArguments("an alias has 1 to \(Limits.alias) letters, digits and underscores")
        }
        try Limits.check(aliases.union([alias]).count, upTo: Limits.aliases, "aliases")
        aliases.insert(alias)
    }

    func remove(alias: String) throws {
        guard !Self.permanent.contains(alias) else { throw BusError.notSupported("that alias cannot be removed") }
        aliases.remove(alias)
    }

    /// Every path of the collection.
    var paths: [String] {
        [ServiceObject.collectionPath] + aliases.sorted().map { "\(ServiceObject.root)/aliases/\($0)" }
    }
}
