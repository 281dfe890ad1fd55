import DBus

/// Tells clients what has changed. Anyone on the bus can listen, so no signal has an item's label or attributes.
final class Signals {
    /// After more changes at once, as from an import, clients are only told to look again.
    private static let itemLimit = 256

    private let bus: BusConnection
    private let account: ServedAccount
    private let names: CollectionNames
    /// What clients were last told.
    private var isLocked: Bool

    init(on bus: BusConnection, account: ServedAccount, names: CollectionNames) {
        (self.bus, self.account, self.names, isLocked) = (bus, account, names, account.wasLocked)
    }

    /// Announces whatever has been noticed of the account since the last call.
    func announce() throws {
        if isLocked != account.wasLocked {
            isLocked = account.wasLocked
            try collectionChanged([("Locked", .flag(isLocked))])
        }
        let changes = account.index?.takeChanges() ?? []
        guard changes.count <= Self.itemLimit else { return try collectionChanged([]) }
        for change in changes {
            switch change {
            case .created(let id): try itemSignal("ItemCreated", id)
            case .deleted(let id): try itemSignal("ItemDeleted", id)
            case .changed(let id, let time):
                try itemSignal("ItemChanged", id)
                try propertiesChanged([("Modified", .time(time))], of: .item, at: ServiceObject.item(id).path)
            }
        }
    }

    func collectionChanged(_ properties: [(name: String, value: BusValue)]) throws {
        for path in names.paths where !properties.isEmpty {
            try propertiesChanged(properties, of: .collection, at: path)
        }
        try bus.emit(
            "CollectionChanged", of: Interface.service.name, at: ServiceObject.root,
            [.path(ServiceObject.collectionPath)])
    }

    /// Ends a prompt, for its client alone. It was dismissed if nothing was `unlocked`.
    func completed(prompt number: Int, unlocked: [String], for client: Client) throws {
        try bus.emit(
            "Completed", of: Interface.prompt.name, at: ServiceObject.prompt(number).path, to: client.name,
            [.flag(unlocked.isEmpty), .variant(.paths(unlocked))])
    }

    private func itemSignal(_ member: String, _ id: ItemID) throws {
        try bus.emit(
            member, of: Interface.collection.name, at: ServiceObject.collectionPath,
            [.path(ServiceObject.item(id).path)])
    }

    private func propertiesChanged(
        _ values: [(name: String, value: BusValue)], of interface: Interface, at path: String
    )
        throws
    {
        try bus.emit(
            "PropertiesChanged", of: Interface.properties.name, at: path,
            [.string(interface.name), .properties(values), .array(of: "s", [])])
    }
}
