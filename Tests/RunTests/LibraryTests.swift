import Foundation
import TestSupport
import Testing
import VaultKit

private struct Settings: Codable, Equatable {
    enum Mode: Codable, Equatable {
        case off
        case limited(Int, note: String?)
    }

    var text = "quote \" nul \0 \u{202e} \u{1f511}"
    var numbers: [Double] = [0.1, -1e300, .leastNonzeroMagnitude, .infinity, -.infinity]
    var small: Float = 0.1
    var extremes = [Int64.min, .max]
    var huge = UInt128.max
    var wide = [Int128.min]
    var gaps: [[Int?]?] = [[1, nil], nil, []]
    var absent: String?
    var modes = [Mode.off, .limited(3, note: nil)]
    var byNumber = [7: true]
    var empty: [String: Int] = [:]
    var id = UUID()
    var date = Date(timeIntervalSinceReferenceDate: 1234.5)
    var data = Data([0, 255])
    var url = URL(string: "https://example.com/a?b")
    var price = Decimal(string: "19.99")
}

private class Base: Codable {
    var level = 0
}

private final class Derived: Base {
    private enum Key: CodingKey { case extra }
    var extra = ""

    override init() { super.init() }

    required init(from decoder: any Decoder) throws {
        let container = try decoder.container(keyedBy: Key.self)
        var list = try container.nestedUnkeyedContainer(forKey: .extra)
        extra = try (try? list.decode(Int.self)).map(String.init) ?? list.decode(String.self)
        try super.init(from: container.superDecoder())
    }

    override func encode(to encoder: any Encoder) throws {
        var container = encoder.container(keyedBy: Key.self)
        var list = container.nestedUnkeyedContainer(forKey: .extra)
        try list.encode(extra)
        try super.encode(to: container.superEncoder())
    }
}

private struct Tree: Codable, Equatable {
    var children: [Tree] = []
}

@Suite struct LibraryTests {
    private let sandbox: Sandbox
    private let path: String
    private let vault: Vault
    private let account: Account

    init() throws {
        sandbox = try Sandbox.withVault()
        path = sandbox.path("new/vault")
        sandbox.environment["VAULTCTL_DIR"] = path
        vault = try Vault.create(at: path, credential: Credential(file: sandbox.path("key")))
        account = try vault.openAccount()
    }

    private func failure(_ body: () throws -> Any) -> VaultError.Kind? {
        #expect(throws: VaultError.self) { try body() }?.kind
    }

    @Test func savesAndLoadsAnyCodable() throws {
        let settings = Settings()
        try account.save(settings, as: "settings")
        #expect(try account.load(from: "settings") == settings)

        let derived = Derived()
        (derived.level, derived.extra) = (3, "x")
        try account.save(derived, as: "derived")
        #expect(try sandbox.run(["get", "derived"]).stdout == #"{"extra":["x"],"super":{"level":3}}"#)
        let loaded = try account.load(Derived.self, from: "derived")
        #expect(loaded.level == 3 && loaded.extra == "x")

        try account.save(Double.nan, as: "top")
        #expect(try account.load(Double.self, from: "top").isNaN)
        try account.save(Int?.none, as: "top")
        #expect(try account.load(Int?.self, from: "top") == nil)
    }

    @Test func storesOnlyWhatItCanReadBack() throws {
        var tree = Tree()
        for _ in 1..<32 { tree = Tree(children: [tree]) }
        try account.save(tree, as: "tree")
        #expect(failure { try account.save([tree], as: "tree") } == .usage)
        #expect(try account.load(from: "tree") == tree)
    }

    @Test(arguments: ["hunter2", #"["hunter2"]"#, "[300]", "[1.5]", "[null]", #"{"a":1}"#])
    func aMisfitIsAnErrorThatShowsNoValue(text: String) throws {
        try account.save(bytes: text.utf8, as: "x")
        let error = #expect(throws: DecodingError.self) { try account.load([UInt8].self, from: "x") }
        #expect(!"\(String(describing: error))".contains("hunter2"))
    }

    @Test func streamsLargeValues() throws {
        var generator = SeededGenerator(seed: 2)
        let chunks = [generator.bytes(70_000), [], generator.bytes(1), generator.bytes(300_000)]
        var source = chunks.makeIterator()
        try account.save(as: "large") { source.next() }
        var received: [UInt8] = []
        try account.load(from: "large") { received += $0 }
        #expect(received.isSame(as: chunks.reduce([], +)))

        struct Broken: Error {}
        source = chunks.makeIterator()
        #expect(throws: Broken.self) { try account.save(as: "large") { try source.next() ?? { throw Broken() }() } }
        #expect(try account.loadBytes(from: "large").isSame(as: received))
    }

    @Test func sharesAVaultWithTheProgram() throws {
        try sandbox.shell("printf 1 | vaultctl put db/a && vaultctl account add work").succeeded()
        try account.save(bytes: [0, 255], as: "dbx")
        try vault.rotate(scope: .all)
        #expect(try account.list() == ["db/a", "dbx"] && account.list(prefix: "db") == ["db/a"])
        #expect(try sandbox.run(["get", "dbx"]).stdoutBytes == [0, 255])
        try account.remove("dbx")
        let reopened = try Vault.open(at: path, credential: Credential(text: sandbox.read("key").text))
        #expect(try reopened.openAccount().list() == ["db/a"] && reopened.openAccount("work").list() == [])

        try vault.export(toFile: sandbox.path("backup"))
        try sandbox.run(["verify", "--backup", "backup", "--compare"]).succeeded()
        #expect(failure { try vault.export(toFile: sandbox.path("backup")) } == .conflict)
        #expect(failure { try vault.export(toFile: path + "/backup") } == .usage)

        try Vault.wipe(at: path)
        #expect(!sandbox.exists(path))
        #expect(failure { try account.list() } == .noVault)
    }

    @Test func failuresHaveTheirKinds() throws {
        let key = try Credential(file: sandbox.path("key"))
        #expect(failure { try Vault.open(at: path).openAccount() } == .locked)
        #expect(failure { try Vault.open(at: path, credential: Credential(text: "wrong")) } == .wrongCredential)
        #expect(failure { try Vault.open(at: path + "\0x", credential: key) } == .usage)
        #expect(failure { try Vault.create(at: path, credential: key) } == .conflict)
        #expect(failure { try Vault.wipe(at: sandbox.root) } == .noVault)
        #expect(failure { try vault.openAccount("none") } == .notFound)
        #expect(failure { try account.remove("none") } == .notFound)
        #expect(failure { try account.save(1, as: "a//b") } == .usage)
    }
}
