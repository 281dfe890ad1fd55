import DBus
import VaultBasics

/// Answers the calls of the Secret Service.
struct Methods {
    let account: ServedAccount
    let names: CollectionNames
    let clients: Clients
    let waiting: WaitingRoom
    let signals: Signals

    private static let noPrompt = BusValue.path(ServiceObject.noPath)

    /// The results of a call, or nil if it now waits for the vault to be unlocked.
    func answer(_ call: BusMessage) throws -> [BusValue]? {
        guard let object = object(at: call.path) else {
            throw call.path.hasPrefix(ServiceObject.root + "/") ? BusError.noSuchObject : BusError.unknownObject
        }
        let (member, interface) = (call.member, call.interface)
        let methods = object.interfaces.filter { interface.isEmpty || $0.name == interface }.flatMap(\.methods)
        guard let method = methods.first(where: { $0.name == member }) else { throw BusError.unknownMethod }
        guard call.signature == method.signature else {
            throw BusError.invalidArguments("\(member) takes arguments of the types '\(method.signature)'")
        }
        // From here on, the number and types of the arguments are those of the method.
        let arguments = try call.arguments(limit: Limits.values)
        guard arguments.count == method.inputs.count else { throw BusError.invalidArguments("an argument is missing") }
        let client = try clients.client(call.sender)

        switch (object, member) {
        case (_, "Introspect"): return [.string(object.introspection)]
        case (_, "Get"), (_, "GetAll"), (_, "Set"):
            return try Properties(account: account, names: names, signals: signals, program: client.program)
                .answer(member, arguments, on: object)
        case (_, "SearchItems"):
            let attributes = try Attributes(arguments[0])
            do {
                return try search(attributes, isOfService: object == .service, by: client)
            } catch let error as VaultError where error.kind == .locked {
                try waiting.addSearch(call, for: attributes, isOfService: object == .service, by: client)
                return nil
            }
        case (.service, _): return try answerForService(member, arguments, by: client)
        case (.collection, "CreateItem"): return try createItem(arguments, by: client)
        case (.collection, _): throw BusError.notSupported("only `vaultctl wipe` deletes the keychain's account")
        case (.item(let id), _): return try answer(member, arguments, forItem: id, by: client)
        case (.session, _): try clients.closeSession(at: call.path, of: client)
        case (.prompt(let number), "Prompt"): try waiting.showPrompt(number, of: client)
        case (.prompt(let number), _):
            try waiting.dismissPrompt(number, of: client)
            try signals.completed(prompt: number, unlocked: [], for: client)
        case (.folder, _): throw BusError.unknownMethod
        }
        return []
    }

    func search(_ attributes: Attributes, isOfService: Bool, by client: Client) throws -> [BusValue] {
        let found = Properties.paths(try ItemReader(served: account, program: client.program).search(attributes))
        return isOfService ? [found, .paths([])] : [found]
    }

    private func answerForService(_ member: String, _ arguments: [BusValue], by client: Client) throws -> [BusValue] {
        switch member {
        case "OpenSession":
            let (path, output) = try clients.openSession(
                for: client, algorithm: arguments[0].text(), input: arguments[1].content())
            return [.variant(output), .path(path)]
        case "CreateCollection":
            // A program that took the one collection for its own could empty it of every other program's secrets.
            guard try names.aliases.contains(arguments[1].text()) else {
                throw BusError.notSupported("the keychain has one collection, with the aliases default and login")
            }
            return [.path(ServiceObject.collectionPath), Self.noPrompt]
        case "Unlock":
            let objects = try lockable(in: arguments[0])
            guard !objects.isEmpty, try account.isLocked() else { return [.paths(objects), Self.noPrompt] }
            return [.paths([]), .path(try waiting.addPrompt(unlocking: objects, for: client))]
        case "Lock":
            let objects = try lockable(in: arguments[0])
            if !objects.isEmpty, try !account.isLocked() { try account.lock() }
            return [.paths(try account.isLocked() ? objects : []), Self.noPrompt]
        case "GetSecrets": return [try secrets(of: arguments[0], session: arguments[1].text(), by: client)]
        case "ReadAlias":
            let isKnown = names.aliases.contains(try arguments[0].text())
            return [.path(isKnown ? ServiceObject.collectionPath : ServiceObject.noPath)]
        case "SetAlias":
            let (alias, path) = try (arguments[0].text(), arguments[1].text())
            guard path == ServiceObject.noPath || object(at: path) == .collection else { throw BusError.noSuchObject }
            try path == ServiceObject.noPath ? names.remove(alias: alias) : names.add(alias: alias)
            return []
        default: throw BusError.unknownMethod
        }
    }

    private func answer(_ member: String, _ arguments: [BusValue], forItem id: ItemID, by client: Client) throws
        -> [BusValue]
    {
        let writer = ItemWriter(served: account, program: client.program)
        switch member {
        case "GetSecret":
            let session = try clients.session(at: arguments[0].text(), of: client)
            guard let found = try ItemReader(served: account, program: client.program).secrets(of: [id]).first else {
                throw BusError.noSuchObject
            }
            return [try session.pack(found.secret)]
        case "SetSecret":
            try writer.setSecret(secret(in: arguments[0], from: client), of: id)
            return []
        case "Delete":
            try writer.delete(id)
            return [Self.noPrompt]
        default: throw BusError.unknownMethod
        }
    }

    private func createItem(_ arguments: [BusValue], by client: Client) throws -> [BusValue] {
        let prefix = Interface.item.name + "."
        let item = try NewItem(
            label: arguments[0].property(prefix + "Label").map(Properties.label) ?? "",
            attributes: arguments[0].property(prefix + "Attributes").map { try Attributes($0) } ?? Attributes(),
            secret: secret(in: arguments[1], from: client))
        let id = try ItemWriter(served: account, program: client.program).store(
            item, replacing: arguments[2] == .flag(true))
        return [.path(ServiceObject.item(id).path), Self.noPrompt]
    }

    /// The reply has each item under the path by which it was first asked for.
    private func secrets(of items: BusValue, session path: String, by client: Client) throws -> BusValue {
        let session = try clients.session(at: path, of: client)
        var (ids, paths) = ([ItemID](), [ItemID: BusValue]())
        for path in try items.elements(of: "o") {
            guard case .item(let id) = object(at: try path.text()), paths[id] == nil else { continue }
            ids.append(id)
            paths[id] = path
        }
        let found = try ItemReader(served: account, program: client.program).secrets(of: ids)
        return .array(
            of: "{o(oayays)}",
            try found.compactMap { id, secret in try paths[id].map { .entry($0, try session.pack(secret)) } })
    }

    private func secret(in value: BusValue, from client: Client) throws -> SecretValue {
        try TransferSession.unpack(value) { try clients.session(at: $0, of: client) }
    }

    private func lockable(in objects: BusValue) throws -> [String] {
        try objects.elements(of: "o").map { try $0.text() }.filter { object(at: $0)?.isLockable == true }
    }

    private func object(at path: String) -> ServiceObject? { ServiceObject(path: path, aliases: names.aliases) }
}
