import DBus
import VaultBasics

/// Gets and sets the properties of objects, for one client.
struct Properties {
    let account: ServedAccount
    let names: CollectionNames
    let signals: Signals
    let program: String

    private var reader: ItemReader { ItemReader(served: account, program: program) }

    /// Answers `Get`, `GetAll` or `Set`, whose arguments are known to be of the right types.
    func answer(_ method: String, _ arguments: [BusValue], on object: ServiceObject) throws -> [BusValue] {
        let wanted = try arguments[0].text()
        guard let interface = wanted.isEmpty ? object.interface : object.interfaces.first(where: { $0.name == wanted })
        else { throw BusError.unknownInterface }
        if method == "GetAll" { return [.properties(interface.properties.isEmpty ? [] : try all(of: object))] }

        let name = try arguments[1].text()
        guard let type = interface.properties.first(where: { $0.key == name })?.value else {
            throw BusError.unknownProperty
        }
        if method == "Get" { return [.variant(try get(name, of: object))] }

        guard interface.writable.contains(name) else { throw BusError.readOnlyProperty }
        let value = try arguments[2].content()
        guard value.signature == type else { throw BusError.invalidArguments("the property is of the type \(type)") }
        try set(name, of: object, to: value)
        return []
    }

    static func label(in value: BusValue) throws -> String {
        let label = try value.text()
        try Limits.check(label.utf8.count, upTo: Limits.label, "bytes in a label")
        return label
    }

    private func get(_ name: String, of object: ServiceObject) throws -> BusValue {
        switch (object, name) {
        case (.collection, "Label"): return .string(names.label)
        case (.collection, "Locked"): return .flag(try account.isLocked())
        case (.collection, "Items"): return Self.paths(try reader.search(Attributes()))
        case (.item(let id), "Locked"): return .flag(try unless(.locked) { try reader.require(id) } == nil)
        default:
            // Of a locked item, nothing else is known.
            guard let value = try all(of: object).first(where: { $0.name == name })?.value else {
                throw BusError.isLocked
            }
            return value
        }
    }

    private func all(of object: ServiceObject) throws -> [(name: String, value: BusValue)] {
        switch object {
        case .service: return [("Collections", .paths([ServiceObject.collectionPath]))]
        case .collection:
            // libsecret cannot unlock a collection until it has loaded it, `Items` included.
            let (entries, created) = (
                try unless(.locked) { try reader.search(Attributes()) }, try account.record().created
            )
            return [
                ("Items", Self.paths(entries ?? [])), ("Label", .string(names.label)),
                ("Locked", .flag(entries == nil)),
                ("Created", .time(created)), ("Modified", .time(entries?.first?.modified ?? created)),
            ]
        case .item(let id):
            guard let record = try unless(.locked, { try reader.record(of: id) }) else {
                return [("Locked", .flag(true))]
            }
            return [
                ("Locked", .flag(false)), ("Attributes", record.attributes.busValue), ("Label", .string(record.label)),
                ("Created", .time(record.created)), ("Modified", .time(record.modified)),
            ]
        default: return []
        }
    }

    private func set(_ name: String, of object: ServiceObject, to value: BusValue) throws {
        let writer = ItemWriter(served: account, program: program)
        switch (object, name) {
        case (.item(let id), "Attributes"): try writer.setAttributes(Attributes(value), of: id)
        case (.item(let id), _): try writer.setLabel(Self.label(in: value), of: id)
        default:
            guard try !account.isLocked() else { throw BusError.isLocked }
            names.label = try Self.label(in: value)
            try signals.collectionChanged([("Label", value)])
        }
    }

    static func paths(_ entries: [ItemIndex.Entry]) -> BusValue {
        .paths(entries.map { ServiceObject.item($0.id).path })
    }
}

extension BusValue {
    static func time(_ time: Timestamp) -> Self { .uint64(UInt64(time.seconds)) }
}
