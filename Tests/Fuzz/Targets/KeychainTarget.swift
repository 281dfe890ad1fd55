import DBus
import SessionCipher
import VaultBasics
import VaultModel

@testable import SecretService

/// What the keychain makes of its clients' bytes, apart from what sd-bus parses.
struct KeychainTarget: FuzzTarget {
    private enum Part: UInt8, Mode { case stream, item, path, session }

    private static let greeting = "DATA\r\nOK 0123\r\n".bytes
    private static let bodyLimit = 32

    func seeds() -> [Bytes] {
        let message = { (size: Int) in
            [0x6c, 1, 0, 1, UInt8(size), 0, 0, 0, 1, 0, 0, 0, 3, 0, 0, 0] + Bytes(zeros: 8 + size)
        }
        return [
            Part.stream.seed(message(4) + message(40) + message(0)),
            Part.item.seed(
                "secret\0Label\0service\0https://a:b@example.com/c\0user\0e\u{301}\0\(String(repeating: "%", count: 99))\0="
                    .bytes),
            Part.path.seed("/org/freedesktop/secrets/aliases/default/0123456789abcdef0123456789abcdef".bytes),
            Part.session.seed(.sample(64)),
        ]
    }

    func run(_ input: Bytes) throws {
        let (part, rest) = Part.split(input)
        do {
            switch part {
            case .stream: try filter(rest)
            case .item:
                try store(
                    rest.split(separator: 0, omittingEmptySubsequences: false).map {
                        String(decoding: $0, as: UTF8.self)
                    })
            case .path:
                let text = String(decoding: rest, as: UTF8.self)
                _ = BusAddress(text)
                guard let object = ServiceObject(path: text, aliases: ["default"]), object.interface != nil else {
                    return
                }
                require(ServiceObject(path: object.path, aliases: []) == object, "an object's path leads to it")
            case .session:
                let cipher = try SessionCipher.agree(with: Bytes(rest.prefix(130))).cipher
                _ = try? cipher.decrypt(Bytes(rest.dropFirst(16)), vector: Bytes(rest.prefix(16)))
                let (vector, sealed) = try cipher.encrypt(rest)
                require(
                    must("it decrypts") { try cipher.decrypt(sealed, vector: vector) } == rest, "a secret comes back")
            }
        } catch is BusError {}
    }

    private func filter(_ stream: Bytes) throws {
        func filtered(_ bytes: Bytes) throws -> Bytes {
            let sink = MemorySink()
            try SizeFilter(bodyLimit: Self.bodyLimit).copy(from: MemorySource(bytes), to: sink)
            return sink.bytes
        }
        let passed = try filtered(Self.greeting + stream)
        require(try filtered(passed) == passed, "whatever passes is within the limits")
    }

    private func store(_ texts: [String]) throws {
        guard texts.count >= 2 else { return }
        let pairs = stride(from: 2, to: texts.count - 1, by: 2).map {
            BusValue.entry(.string(texts[$0]), .string(texts[$0 + 1]))
        }
        let item = try NewItem(
            label: Properties.label(in: .string(texts[1])), attributes: Attributes(.array(of: "{ss}", pairs)),
            secret: SecretValue(bytes: texts[0].bytes, contentType: ""))
        var fields = Fields()
        must("whatever is within the limits can be stored") { try item.write(to: &fields) }
        require(Attributes(in: fields) == item.attributes, "attributes come back exactly")
        let name = must("every item gets a name") {
            try ItemNaming.name(for: item, suffix: item.attributes.fingerprint)
        }
        require(name.segments.count == 2 && !name.description.hasInvisible, "the name is plain")
    }
}
