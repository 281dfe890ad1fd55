import DBus
import SessionCipher
import TestSupport
import Testing
import VaultBasics

@Suite(.needsClients) struct RobustnessTests {
    private let algorithm = BusValue.string(SessionCipher.algorithm)

    @Test func abuseLeavesItServingInLittleMemory() throws {
        let rig = try Rig()
        let client = try rig.connect()
        let path = try client.store("kept", [("a", "1")])

        // Together these are within a few bytes of the most that a bus carries.
        let half = Bytes(zeros: (64 << 20) - 512)
        #expect(try failure { try client.store(.secret(half, in: client.session, vector: half), []) } == "InvalidArgs")
        try rig.sandbox.check(
            """
            $ $VENV/python '\(Project.path("Tests/Tools/odd_messages.py"))'
            big-endian, with no interface: done
            big-endian bytes: done
            read back: done
            odd
            big-endian and huge: InvalidArgs
            a noncharacter: InvalidArgs
            every basic type: done
            after a huge header: done
            """)

        let crowd = try (0..<50).map { _ in try rig.connect() }
        for member in crowd {
            for _ in 0..<20 { try member.call("Service.OpenSession", algorithm, .variant(.bytes([4]))) }
        }
        try rig.shell(
            """
            for n in {1..50}; do
                { printf $n | secret-tool store --label $n n $n && secret-tool lookup n $n | grep -x $n; } &
            done | wc -l | grep -x 50
            """)
        #expect(try client.secret(at: path) == "kept")
        #expect(try rig.peakMemory() < 64 << 20)
        extendLifetime(crowd)
    }

    @Test func wrongCallsGetErrorsAndStoreNothing() throws {
        let rig = try Rig()
        let client = try rig.connect()
        let (session, collection) = (try client.session, RawClient.collection)
        let text = { (size: Int) in String(repeating: "x", count: size) }
        let deep = (0..<30).reduce(BusValue.flag(true)) { inner, _ in .variant(inner) }
        let label = BusValue.properties([("org.freedesktop.Secret.Item.Label", .flag(true))])
        let calls: [(String, () throws -> Any)] = [
            ("UnknownObject", { try client.call("Session.Close", at: "/elsewhere") }),
            ("NoSuchObject", { try client.call("Item.Delete", at: collection + "/1") }),
            ("NoSuchObject", { try client.call("Session.Close", at: RawClient.service + "/session/" + text(99)) }),
            ("UnknownMethod", { try client.call("Item.Delete") }),
            ("UnknownProperty", { try client.get("Colour", at: collection) }),
            ("PropertyReadOnly", { try client.set("Locked", at: collection, to: .flag(true)) }),
            ("InvalidArgs", { try client.set("Label", at: collection, to: .flag(true)) }),
            ("InvalidArgs", { try client.call("Service.SearchItems") }),
            ("InvalidArgs", { try client.call("Service.SetAlias", .string("a/b"), .path(collection)) }),
            (
                "InvalidArgs",
                {
                    try client.call(
                        "Collection.CreateItem", at: collection, label, .secret([], in: session), .flag(true))
                }
            ),
            ("NotSupported", { try client.call("Service.OpenSession", .string("rot13"), .variant(.string(""))) }),
            ("LimitsExceeded", { try client.call("Service.OpenSession", .string("plain"), deep) }),
            ("LimitsExceeded", { try client.call("Service.Unlock", .paths(Array(repeating: "/", count: 21_001))) }),
            ("LimitsExceeded", { try client.store(text((1 << 20) + 1), []) }),
            ("LimitsExceeded", { try client.store("", [], label: text(4097)) }),
            ("LimitsExceeded", { try client.store("", [("a", text(32 << 10))]) }),
            ("LimitsExceeded", { try client.store("", (0...64).map { ("\($0)", "") }) }),
            ("LimitsExceeded", { try client.store(.secret([], in: session, type: text(257)), []) }),
        ]
        #expect(try calls.map { try failure(of: $0.1) } == calls.map(\.0))
        #expect(try client.search([]) == [])
    }

    @Test func badPublicValuesAndCiphertextsAreRefused() throws {
        let rig = try Rig()
        let client = try rig.connect()
        let prime = try #require(
            Bytes(
                hex: "ffffffffffffffffc90fdaa22168c234c4c6628b80dc1cd129024e088a67cc74020bbea63b139b22514a08798e3404dd"
                    + "ef9519b3cd3a431b302b0a6df25f14374fe1356d6d51c245e485b576625e7ec6f44c42e9a637ed6b0bff5cb6f406b7ed"
                    + "ee386bfb5a899fa5ae9f24117c4b1fe649286651ece65381ffffffffffffffff"))
        func open(_ value: Bytes) throws -> String {
            try client.call("Service.OpenSession", algorithm, .variant(.bytes(value)))[1].text()
        }
        let (belowPrime, tooLong): (Bytes, Bytes) = (prime.dropLast() + [0xfe], prime + prime)
        for value: Bytes in [[], [0], [1], belowPrime, prime, [1] + prime, tooLong] {
            #expect(try failure { try open(value) } == "InvalidArgs")
        }
        let session = try open([0] + prime.dropLast() + [0xfd])
        for (vector, size) in [(0, 16), (17, 16), (16, 0), (16, 15)] {
            let secret = BusValue.secret(Bytes(zeros: size), in: session, vector: Bytes(zeros: vector))
            #expect(try failure { try client.store(secret, []) } == "InvalidArgs")
        }
    }

    @Test func aSessionServesOnlyItsClient() throws {
        let rig = try Rig()
        let (owner, other) = try (rig.connect(), rig.connect())
        let (path, session) = try (owner.store("one", []), owner.session)
        let calls: [() throws -> Any] = [
            { try other.call("Item.GetSecret", at: path, .path(session)) },
            { try other.call("Service.GetSecrets", .paths([path]), .path(session)) },
            { try other.call("Item.SetSecret", at: path, .secret([], in: session)) },
            { try other.store(.secret([], in: session), []) }, { try other.call("Session.Close", at: session) },
        ]
        #expect(try calls.map { try failure(of: $0) } == calls.map { _ in "NoSession" })

        // Nor can it end that session by saying that its client has left, or by opening too many.
        let name = try owner.bus.uniqueName()
        try other.bus.emit(
            "NameOwnerChanged", of: BusConnection.busName, at: "/org/freedesktop/DBus", to: "org.freedesktop.secrets",
            [.string(name), .string(name), .string("")])
        let sessions = try (0...1024).map { _ in try other.openSession() }
        #expect(try failure { try other.call("Session.Close", at: sessions[0]) } == "NoSession")
        try other.call("Session.Close", at: sessions[1])
        #expect(try owner.secret(at: path) == "one")
        try owner.call("Session.Close", at: session)
        #expect(try failure { try owner.secret(at: path) } == "NoSession")
    }

    @Test func oneClientCannotTakeEveryPrompt() throws {
        let rig = try Rig()
        let (greedy, other) = try (rig.connect(), rig.connect())
        try rig.shell("vaultctl lock")
        for _ in 0..<32 { _ = try greedy.prompt(showing: false) }
        #expect(try failure { try greedy.prompt() } == "IsLocked" && failure { try other.prompt() } == "none")
    }
}

extension BusConnection {
    /// Takes a name of its own, to ask the bus who has it.
    fileprivate func uniqueName() throws -> String {
        try #require(try claim("test.owner"))
        return try ask("GetNameOwner", .string("test.owner"))[0].text()
    }
}
