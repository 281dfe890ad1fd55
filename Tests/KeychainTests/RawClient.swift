import DBus
import Testing
import VaultBasics
import VaultSystem

/// Calls the server as a test tells it to, rightly or wrongly.
final class RawClient {
    static let service = "/org/freedesktop/secrets"
    static let collection = service + "/collection/login"

    let bus: BusConnection
    private lazy var plainSession = Result { try openSession() }

    init(_ address: BusAddress) throws { bus = try BusConnection(to: address, bodyLimit: 64 << 20) }

    var isServed: Bool {
        get throws { try bus.ask("NameHasOwner", .string("org.freedesktop.secrets")) == [.flag(true)] }
    }
    var session: String { get throws { try plainSession.get() } }

    /// Calls a method that is named with its interface's last word, as in `Item.Delete`.
    @discardableResult func call(_ method: String, at path: String = service, _ arguments: BusValue...) throws
        -> [BusValue]
    {
        let parts = method.split(separator: ".").map(String.init)
        let family = ["Properties", "Introspectable"].contains(parts[0]) ? "DBus" : "Secret"
        return try bus.call(
            parts[1], of: "org.freedesktop.\(family).\(parts[0])", at: path, on: "org.freedesktop.secrets", arguments,
            timeout: 600)
    }

    func openSession() throws -> String {
        try call("Service.OpenSession", .string("plain"), .variant(.string("")))[1].text()
    }

    func get(_ name: String, at path: String) throws -> BusValue {
        try call("Properties.Get", at: path, .string(""), .string(name))[0].content()
    }

    func set(_ name: String, at path: String, to value: BusValue) throws {
        try call("Properties.Set", at: path, .string(""), .string(name), .variant(value))
    }

    @discardableResult func store(
        _ secret: String, _ attributes: [(String, String)], label: String = "Label", replacing: Bool = true
    ) throws -> String {
        try store(.secret(secret.bytes, in: session), attributes, label: label, replacing: replacing)
    }

    @discardableResult func store(
        _ secret: BusValue, _ attributes: [(String, String)], label: String = "Label", replacing: Bool = true
    ) throws -> String {
        let properties = BusValue.properties([
            ("org.freedesktop.Secret.Item.Label", .string(label)),
            ("org.freedesktop.Secret.Item.Attributes", .attributes(attributes)),
        ])
        return try call("Collection.CreateItem", at: Self.collection, properties, secret, .flag(replacing))[0].text()
    }

    func search(_ attributes: [(String, String)]) throws -> [String] {
        try call("Service.SearchItems", .attributes(attributes))[0].elements(of: "o").map { try $0.text() }
    }

    func secret(at path: String) throws -> String {
        String(decoding: try call("Item.GetSecret", at: path, .path(session))[0].parts[2].data(), as: UTF8.self)
    }

    /// Asks for the collection to be unlocked, and returns the prompt.
    func prompt(showing: Bool = true) throws -> String {
        let prompt = try call("Service.Unlock", .paths([Self.collection]))[1].text()
        if showing { try call("Prompt.Prompt", at: prompt, .string("")) }
        return prompt
    }

    func listen() throws { try bus.ask("AddMatch", .string("type='signal',sender='org.freedesktop.secrets'")) }

    /// Waits for a signal, passing over any others, and returns its arguments.
    func signal(_ member: String, at path: String? = nil) throws -> [BusValue] {
        let deadline = Clock.uptime() + .seconds(600)
        while true {
            try #require(Clock.uptime() < deadline, "no \(member) came")
            guard let message = try bus.receive(timeout: .seconds(1)), message.member == member,
                message.path == path ?? message.path
            else { continue }
            return try message.arguments(limit: .max)
        }
    }
}

extension BusValue {
    static func attributes(_ pairs: [(String, String)]) -> Self {
        .array(of: "{ss}", pairs.map { .entry(.string($0), .string($1)) })
    }

    static func secret(_ value: Bytes, in session: String, vector: Bytes = [], type: String = "text/plain") -> Self {
        .structure([.path(session), .bytes(vector), .bytes(value), .string(type)])
    }

    var parts: [BusValue] {
        switch self {
        case .structure(let parts), .array(_, let parts): parts
        case .entry(let key, let value): [key, value]
        default: []
        }
    }
}

/// The last word of the name of the error that `body` gets, or `none`.
func failure(of body: () throws -> some Any) throws -> String {
    do { _ = try body() } catch let error as BusError { return String(error.name.split(separator: ".").last ?? "") }
    return "none"
}
