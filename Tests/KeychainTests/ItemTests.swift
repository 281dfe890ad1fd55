import DBus
import TestSupport
import Testing
import VaultBasics

@Suite(.needsClients) struct ItemTests {
    @Test func attributesComeBackExactly() throws {
        let rig = try Rig()
        let client = try rig.connect()
        let long = String(repeating: "é=", count: 200)
        let attributes = [
            ("", ""), ("%41", "%41"), ("A", "a\n\tb"), ("a\u{1}/..", "\u{feff}x"), ("e\u{301}", "e\u{301}"),
            ("label", "x"),
            ("\u{e9}", "\u{e9}"), (long, "a=b"),
        ]
        let path = try client.store("one", attributes, label: "e\u{301}\n")
        let other = try client.store("two", [("\u{e9}", "e\u{301}")])
        try rig.serve()
        let pairs = try client.get("Attributes", at: path).parts.map { try $0.parts.map { try $0.text().bytes } }
        #expect(pairs == attributes.map { [$0.bytes, $1.bytes] })
        #expect(try client.get("Label", at: path).text().bytes == "e\u{301}\n".bytes)
        for attribute in attributes { #expect(try client.search([attribute]) == [path]) }
        #expect(try client.search([("\u{e9}", "e\u{301}")]) == [other])
        #expect(try client.search([("a", "a\n\tb")]) == [])
    }

    @Test func onlyTheSameAttributesAreReplaced() throws {
        let rig = try Rig()
        let client = try rig.connect()
        let (few, more) = ([("service", "s")], [("service", "s"), ("user", "u")])
        try rig.shell("printf mine | vaultctl -a keychain put notes")
        let (wide, narrow) = try (client.store("1", more), client.store("2", few))
        #expect(try wide != narrow && client.search(few) == [narrow, wide])
        // Storing what is there adds no version, unless that is how it comes first again.
        #expect(try client.store("2", few) == narrow && client.store("1", more) == wide)
        #expect(try client.search(few) == [wide, narrow])
        let versions = try rig.shell(
            "vaultctl -a keychain log | awk '$(NF - 1) == \"write\" { print $NF }' | cut -d - -f 1")
        #expect(versions == "notes\ns/u\ns/item\ns/u\n")

        let twin = try client.store("3", few, replacing: false)
        #expect(try twin != narrow && client.secret(at: narrow) == "2")
        let bare = try client.store("4", [])
        #expect(try client.store("5", []) == bare && client.store("6", [], label: "Other") != bare)
        #expect(try rig.shell("vaultctl -a keychain get notes") == "mine")
    }

    @Test func noNameHoldsASecret() throws {
        let rig = try Rig()
        let client = try rig.connect()
        try client.store("hunter2", [("service", "hunter2.example"), ("user", "my-hunter2")], label: "hunter2")
        try client.store("x-oauth-basic", [("server", "a.example"), ("user", "short-token")])
        try client.store("pw", [("server", "b.example"), ("user", "ghp_0123456789abcdefghij")])
        try client.store("pw", [("service", "https://me:pass/word@c.example/key?token=1"), ("username", "José Ñ")])
        try client.store("pw", [("service", "../\u{202e}"), ("user", "..")], label: "")
        try rig.sandbox.check(
            """
            $ vaultctl -a keychain list | sed -E 's/-[0-9a-f]{8}$//' | sort
            a.example/item
            b.example/item
            c.example/José-Ñ
            other/item
            other/item
            """)
    }

    @Test func anItemCanBeChangedInEveryWay() throws {
        let rig = try Rig()
        let (client, listener) = try (rig.connect(), rig.connect())
        try listener.listen()
        let path = try client.store("old", [("a", "1")])
        #expect(try listener.signal("ItemCreated") == [.path(path)])
        try rig.shell("vaultctl -a keychain set $(vaultctl -a keychain list) --field note=kept")
        let created = try client.get("Created", at: path)

        try client.set("Label", at: path, to: .string("New"))
        try client.set("Attributes", at: path, to: .attributes([("b", "2")]))
        // It is too large for a row, and no text.
        let secret = BusValue.secret(Bytes(repeating: 0xff, count: 1 << 20), in: try client.session, type: "image/png")
        try client.call("Item.SetSecret", at: path, secret)
        #expect(try listener.signal("ItemChanged") == [.path(path)])
        #expect(try client.search([("a", "1")]) == [] && client.search([("b", "2")]) == [path])
        #expect(try client.get("Label", at: path) == .string("New") && client.get("Created", at: path) == created)
        let missing = RawClient.collection + "/" + String(repeating: "0", count: 32)
        let secrets = try client.call("Service.GetSecrets", .paths([missing, path, path]), .path(client.session))
        let isSame = secrets[0].parts == [.entry(.path(path), secret)]
        #expect(isSame)
        #expect(try rig.shell("vaultctl -a keychain get $(vaultctl -a keychain list) --field note") == "kept")

        try client.call("Item.Delete", at: path)
        #expect(try listener.signal("ItemDeleted") == [.path(path)])
        #expect(try failure { try client.call("Item.Delete", at: path) } == "NoSuchObject")
        #expect(try failure { try client.get("Locked", at: path) } == "NoSuchObject")
    }

    @Test func changesByCommandsAreSeenAndAnnounced() throws {
        let rig = try Rig()
        let client = try rig.connect()
        try client.listen()
        #expect(try client.search([]) == [])
        try rig.shell("printf elsewhere | vaultctl put mail --field attribute.kind=mail")
        try rig.shell("printf one | vaultctl -a keychain put mail --field attribute.kind=mail")
        let path = try client.signal("ItemCreated")[0].text()
        #expect(try client.search([("kind", "mail")]) == [path] && client.get("Label", at: path) == .string("mail"))
        try rig.shell("printf two | vaultctl -a keychain put mail --field attribute.kind=post")
        #expect(try client.search([("kind", "mail")]) == [] && client.secret(at: path) == "two")
        try rig.shell("vaultctl -a keychain rm mail")
        #expect(try client.search([]) == [])
        try rig.shell("vaultctl -a keychain trash restore mail")
        #expect(try client.search([("kind", "post")]) == [path])
    }

    @Test func syncBringsItemsAndAConflictIsNoAbsence() throws {
        let rig = try Rig()
        let client = try rig.connect()
        let path = try client.store("ours", [("service", "mail")])
        let (here, there) = (
            "vaultctl -q --passcode-file key -a keychain", "vaultctl -q --passcode-file key --vault other"
        )
        try rig.shell(
            """
            set -e; mkdir store; \(here) remote add $PWD/store; \(here) sync
            \(here) device invite >code; \(there) init; \(there) account add keychain
            \(there) -a keychain device join --invite-file code
            printf theirs | \(there) -a keychain put $(\(here) list); \(there) -a keychain sync; \(here) sync
            """)
        #expect(try client.secret(at: path) == "theirs")
        try client.store("ours again", [("service", "mail")])
        try rig.shell(
            "printf rival | \(there) -a keychain put $(\(here) list); \(there) -a keychain sync; \(here) sync; true")
        #expect(try client.search([("service", "mail")]) == [path])
        #expect(try failure { try client.secret(at: path) } == "Failed")
        // A program that takes that failure for an absence must not bury either value.
        #expect(try failure { try client.store("a new key", [("service", "mail")]) } == "Failed")
    }

    @Test func theSameLoginFromTwoDevicesIsOneItem() throws {
        let rig = try Rig(hasClock: true)
        let (here, there) = (
            "vaultctl -q --passcode-file key -a keychain", "vaultctl -q --passcode-file key --vault other"
        )
        try rig.shell(
            """
            set -e; \(here) remote add store; \(there) init; \(there) account add keychain --protection device
            \(here) device invite | \(there) -a keychain device join --invite-file -
            """)
        try rig.advanceClock(to: 5)
        try rig.connect().store("token", [("service", "git")])
        try rig.serve(["--vault", "other"])
        let path = try rig.connect().store("token", [("service", "git")])
        try rig.shell("set -e; \(here) sync; \(there) -a keychain sync; \(here) sync")
        #expect(try rig.connect().secret(at: path) == "token")
    }

    @Test func anItemForThisDeviceOnlyIsNeverTakenForAbsent() throws {
        let rig = try Rig()
        let put = "vaultctl -a keychain put mail --field attribute.a=1"
        try rig.withKey("-a keychain remote add store")
        try rig.shell(
            "set -e; printf shared | \(put); vaultctl -a keychain sync; printf own | \(put) --this-device-only")
        try rig.shell("mv .local/state/vaultctl away")
        let client = try rig.connect()
        #expect(try failure { try client.search([("a", "1")]) } == "Failed")
        try rig.shell("mv away .local/state/vaultctl")
        let path = try #require(client.search([("a", "1")]).first)
        try client.call("Item.Delete", at: path)
        #expect(try client.search([("a", "1")]) == [path] && client.secret(at: path) == "shared")
    }

    @Test func policyApplies() throws {
        let rig = try Rig()
        let client = try rig.connect()
        let path = try client.store("one", [("a", "1")])
        try rig.withKey(#"-a keychain policy set - <<<'{"capabilities": {"read": {}}}'"#)
        #expect(try failure { try client.store("two", [("a", "1")]) } == "AccessDenied")
        #expect(try failure { try client.call("Item.Delete", at: path) } == "AccessDenied")
        #expect(try client.secret(at: path) == "one")
        try rig.withKey(#"-a keychain policy set - <<<'{"capabilities": {"write": {}}}'"#)
        #expect(try failure { try client.search([("a", "1")]) } == "AccessDenied")
        #expect(try failure { try client.secret(at: path) } == "AccessDenied")
        #expect(try failure { try client.get("Attributes", at: path) } == "AccessDenied")
        #expect(try client.store("two", [("a", "1")]) == path)
    }

    @Test func thereIsOneCollection() throws {
        let rig = try Rig()
        let client = try rig.connect()
        let (login, aliases) = (BusValue.path(RawClient.collection), RawClient.service + "/aliases/")
        #expect(try client.get("Collections", at: RawClient.service).parts == [login])
        #expect(try client.call("Service.ReadAlias", .string("default")) == [login])
        #expect(try client.call("Service.ReadAlias", .string("mine")) == [.path("/")])
        #expect(
            try client.call("Service.CreateCollection", .properties([]), .string("default")) == [login, .path("/")])
        try client.call("Service.SetAlias", .string("mine"), login)
        #expect(try client.get("Label", at: aliases + "mine") == .string("keychain"))
        try client.call("Service.SetAlias", .string("mine"), .path("/"))
        #expect(try failure { try client.get("Label", at: aliases + "mine") } == "NoSuchObject")
        for alias in ["", "mine", "session"] {
            #expect(
                try failure { try client.call("Service.CreateCollection", .properties([]), .string(alias)) }
                    == "NotSupported")
        }

        let path = try client.store("one", [])
        #expect(try failure { try client.call("Collection.Delete", at: RawClient.collection) } == "NotSupported")
        #expect(try client.get("Items", at: aliases + "default").parts == [.path(path)])
        try rig.sandbox.check(
            """
            $ busctl --user tree --list org.freedesktop.secrets | tail -n 2
            /org/freedesktop/secrets/collection
            /org/freedesktop/secrets/collection/login
            $ busctl --user introspect org.freedesktop.secrets \(path) org.freedesktop.Secret.Item | awk '/Label|SetSecret/ { print $1, $3, $4 }'
            .SetSecret (oayays) -
            .Label s "Label"
            """)
    }
}
