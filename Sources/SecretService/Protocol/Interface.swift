/// An interface as the specification gives it. Calls are checked against this, and introspection is made of it.
struct Interface {
    /// Names with their signatures.
    typealias Parameters = KeyValuePairs<String, String>

    struct Method {
        let name: String
        let inputs: Parameters
        let outputs: Parameters

        init(_ name: String, _ inputs: Parameters = [:], gives outputs: Parameters = [:]) {
            (self.name, self.inputs, self.outputs) = (name, inputs, outputs)
        }

        var signature: String { inputs.map(\.value).joined() }
    }

    let name: String
    var methods: [Method]
    var signals: KeyValuePairs<String, Parameters> = [:]
    var properties: Parameters = [:]
    var writable: [String] = []

    var xml: [String] {
        func arguments(_ parameters: Parameters, _ rest: String) -> [String] {
            parameters.map { "  <arg name=\"\($0.key)\" type=\"\($0.value)\"\(rest)/>" }
        }
        var lines: [String] = []
        for method in methods {
            lines += ["<method name=\"\(method.name)\">"] + arguments(method.inputs, " direction=\"in\"")
            lines += arguments(method.outputs, " direction=\"out\"") + ["</method>"]
        }
        for (name, parameters) in signals {
            lines += ["<signal name=\"\(name)\">"] + arguments(parameters, "") + ["</signal>"]
        }
        for (name, type) in properties {
            let access = writable.contains(name) ? "readwrite" : "read"
            lines.append("<property name=\"\(name)\" type=\"\(type)\" access=\"\(access)\"/>")
        }
        return ["<interface name=\"\(name)\">"] + lines.map { "  " + $0 } + ["</interface>"]
    }
}

extension Interface {
    /// A session, the parameters of its cipher, the value and its content type.
    private static let secret = "(oayays)"

    static let service = Interface(
        name: "org.freedesktop.Secret.Service",
        methods: [
            Method("OpenSession", ["algorithm": "s", "input": "v"], gives: ["output": "v", "result": "o"]),
            Method(
                "CreateCollection", ["properties": "a{sv}", "alias": "s"], gives: ["collection": "o", "prompt": "o"]),
            Method("SearchItems", ["attributes": "a{ss}"], gives: ["unlocked": "ao", "locked": "ao"]),
            Method("Unlock", ["objects": "ao"], gives: ["unlocked": "ao", "prompt": "o"]),
            Method("Lock", ["objects": "ao"], gives: ["locked": "ao", "Prompt": "o"]),
            Method("GetSecrets", ["items": "ao", "session": "o"], gives: ["secrets": "a{o\(secret)}"]),
            Method("ReadAlias", ["name": "s"], gives: ["collection": "o"]),
            Method("SetAlias", ["name": "s", "collection": "o"]),
        ],
        signals: [
            "CollectionCreated": ["collection": "o"], "CollectionDeleted": ["collection": "o"],
            "CollectionChanged": ["collection": "o"],
        ],
        properties: ["Collections": "ao"])

    static let collection = Interface(
        name: "org.freedesktop.Secret.Collection",
        methods: [
            Method("Delete", gives: ["prompt": "o"]),
            Method("SearchItems", ["attributes": "a{ss}"], gives: ["results": "ao"]),
            Method(
                "CreateItem", ["properties": "a{sv}", "secret": secret, "replace": "b"],
                gives: ["item": "o", "prompt": "o"]),
        ],
        signals: ["ItemCreated": ["item": "o"], "ItemDeleted": ["item": "o"], "ItemChanged": ["item": "o"]],
        properties: ["Items": "ao", "Label": "s", "Locked": "b", "Created": "t", "Modified": "t"], writable: ["Label"])

    static let item = Interface(
        name: "org.freedesktop.Secret.Item",
        methods: [
            Method("Delete", gives: ["Prompt": "o"]), Method("GetSecret", ["session": "o"], gives: ["secret": secret]),
            Method("SetSecret", ["secret": secret]),
        ],
        properties: ["Locked": "b", "Attributes": "a{ss}", "Label": "s", "Created": "t", "Modified": "t"],
        writable: ["Attributes", "Label"])

    static let session = Interface(name: "org.freedesktop.Secret.Session", methods: [Method("Close")])

    static let prompt = Interface(
        name: "org.freedesktop.Secret.Prompt", methods: [Method("Prompt", ["window_id": "s"]), Method("Dismiss")],
        signals: ["Completed": ["dismissed": "b", "result": "v"]])

    static let properties = Interface(
        name: "org.freedesktop.DBus.Properties",
        methods: [
            Method("Get", ["interface": "s", "name": "s"], gives: ["value": "v"]),
            Method("GetAll", ["interface": "s"], gives: ["properties": "a{sv}"]),
            Method("Set", ["interface": "s", "name": "s", "value": "v"]),
        ],
        signals: ["PropertiesChanged": ["interface": "s", "changed": "a{sv}", "invalidated": "as"]])

    static let introspectable = Interface(
        name: "org.freedesktop.DBus.Introspectable", methods: [Method("Introspect", gives: ["xml": "s"])])
}
