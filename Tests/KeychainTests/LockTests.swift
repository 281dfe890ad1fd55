import DBus
import TestSupport
import Testing
import VaultBasics
import VaultSystem

@Suite(.needsClients) struct LockTests {
    let dismissed: [BusValue] = [.flag(true), .variant(.paths([]))]
    let unlocked: [BusValue] = [.flag(false), .variant(.paths([RawClient.collection]))]

    @Test func everythingSaysLocked() throws {
        let rig = try Rig(serving: nil)
        // A credential in the environment must not outlive the lock.
        rig.sandbox.environment["VAULTCTL_PASSCODE_FILE"] = "key"
        rig.sandbox.environment["VAULTCTL_PASSCODE"] = try rig.shell("cat key")
        try rig.serve(["--no-input"])
        let client = try rig.connect()
        let path = try client.store("one", [("a", "1")])
        try client.listen()
        #expect(try client.call("Service.Lock", .paths([path, "/other"])) == [.paths([path]), .path("/")])
        #expect(try client.signal("PropertiesChanged")[1] == .properties([("Locked", .flag(true))]))

        let session = BusValue.path(try client.session)
        let calls: [() throws -> Any] = [
            { try client.search([("a", "1")]) }, { try client.search([("a", "2")]) }, { try client.secret(at: path) },
            { try client.call("Collection.SearchItems", at: RawClient.collection, .attributes([])) },
            { try client.call("Service.GetSecrets", .paths([path]), session) },
            { try client.store("two", [("a", "1")]) },
            { try client.call("Item.Delete", at: path) }, { try client.get("Label", at: path) },
            { try client.get("Items", at: RawClient.collection) },
            { try client.set("Label", at: path, to: .string("")) },
        ]
        #expect(try calls.map { try failure(of: $0) } == calls.map { _ in "IsLocked" })
        #expect(try [path, RawClient.collection].allSatisfy { try client.get("Locked", at: $0) == .flag(true) })
        #expect(try client.signal("Completed", at: client.prompt()) == dismissed)

        try rig.withKey("unlock")
        #expect(try client.signal("PropertiesChanged")[1] == .properties([("Locked", .flag(false))]))
        #expect(try client.secret(at: path) == "one")
    }

    @Test func aPromptWaitsAMinuteAndHoldsNobodyUp() throws {
        let rig = try Rig(hasClock: true)
        let (client, other) = try (rig.connect(), rig.connect())
        try rig.shell("vaultctl lock")
        let search = try rig.sandbox.start(shell: "secret-tool lookup a 1")
        try rig.server.expect("secret-tool is waiting")
        let (first, unshown) = try (client.prompt(), client.prompt(showing: false))
        #expect(try failure { try other.call("Prompt.Dismiss", at: first) } == "NoSuchObject")
        #expect(try failure { try other.call("Prompt.Prompt", at: unshown, .string("")) } == "NoSuchObject")

        try rig.advanceClock(to: 20)
        #expect(try search.wait().stderr.contains("the vault is locked"))
        #expect(try failure { try client.call("Prompt.Prompt", at: first, .string("")) } == "none")
        try rig.advanceClock(to: 60)
        for prompt in [first, unshown] { #expect(try client.signal("Completed", at: prompt) == dismissed) }

        let (second, third) = try (other.prompt(), client.prompt())
        try client.call("Prompt.Dismiss", at: third)
        #expect(try client.signal("Completed", at: third) == dismissed)
        try rig.withKey("unlock")
        #expect(try other.signal("Completed", at: second) == unlocked)
    }

    @Test func thePasscodeCommandIsAskedOnceForAllAndIsEnded() throws {
        let rig = try Rig(serving: ["--passcode-command", "echo $$ >>asked; cat answer"], hasClock: true)
        let (client, other) = try (rig.connect(), rig.connect())
        try rig.shell("vaultctl lock; mkfifo answer")
        let prompts = try [client.prompt(), other.prompt()]
        #expect(try other.get("Locked", at: RawClient.collection) == .flag(true))
        try rig.shell("cat key >answer")
        #expect(try client.signal("Completed", at: prompts[0]) == unlocked)
        #expect(try other.signal("Completed", at: prompts[1]) == unlocked)
        try rig.sandbox.wait(for: "`unlock` to end") {
            try rig.shell("cat /proc/\(rig.server.pid)/task/*/children") == ""
        }
        #expect(try rig.shell("wc -l <asked; rm asked") == "1\n")

        // Nothing is remembered, so it is asked again. This time nobody answers.
        try rig.shell("vaultctl lock")
        let prompt = try client.prompt()
        try rig.sandbox.wait(for: "the command") { try rig.shell("cat asked || true").hasSuffix("\n") }
        try rig.advanceClock(to: 60)
        #expect(try client.signal("Completed", at: prompt) == dismissed)
        try rig.sandbox.waitForEnd(of: #require(Int32(rig.shell("printf $(<asked)"))))
    }

    @Test func clientsCannotHaveAWrongCredentialTriedWithoutEnd() throws {
        let rig = try Rig(serving: ["--no-input", "--passcode-command", "echo >>asked; echo wrong"])
        let client = try rig.connect()
        try rig.shell("vaultctl lock")
        for _ in 1...4 { #expect(try client.signal("Completed", at: client.prompt()) == dismissed) }
        #expect(try rig.shell("wc -l <asked") == "2\n")
    }

    @Test func noClientBringsOnTheWrongPasscodeThatWipes() throws {
        let rig = try Rig(serving: ["--no-input", "--passcode-command", "echo >>asked; echo wrong $$"])
        try rig.withKey("slot add typed --new-passcode-file <(echo right) --kdf-memory 19 --kdf-passes 2")
        try rig.withKey("config set wipe-after-failures 3")
        try rig.shell("vaultctl lock; ! VAULTCTL_PASSCODE=typo vaultctl list")
        let client = try rig.connect()
        for _ in 1...3 { #expect(try client.signal("Completed", at: client.prompt()) == dismissed) }
        #expect(try rig.shell("wc -l <asked") == "1\n")
        try rig.withKey("list")
    }

    @Test func classPresenceIsRefusedAndUnlocksNothing() throws {
        let rig = try Rig(serving: ["--passcode-command", "touch asked; cat key"])
        try rig.withKey("account set keychain --protection presence")
        let client = try rig.connect()
        #expect(
            try failure { try client.search([]) } == "AccessDenied" && failure { try client.prompt() } == "AccessDenied"
        )
        #expect(try !rig.sandbox.exists("asked") && rig.sandbox.run(["keychain", "serve"]).status == 2)
    }

    @Test func onlyUsingASecretPostponesTheIdleLock() throws {
        let rig = try Rig()
        let client = try rig.connect()
        let path = try client.store("one", [])
        // The agent gets a clock that stands still, and is moved by hand.
        try rig.shell(
            """
            set -e; socket=$(echo $XDG_RUNTIME_DIR/vaultctl/*); vaultctl lock --all; echo '2031-01-01 00:00:00' >clock
            while [[ -e $socket ]]; do sleep 0.01; done
            export LD_PRELOAD=$(faketime -f +0 printenv LD_PRELOAD) FAKETIME_NO_CACHE=1 FAKETIME_TIMESTAMP_FILE=$PWD/clock
            (exec -a vaultctl-agent vaultctl $XDG_DATA_HOME/vaultctl $socket) &>/dev/null &
            until [[ -e $socket ]]; do :; done
            """)
        func setClock(minutes: Int) throws { try rig.shell("echo '2031-01-01 00:\(minutes):00' >new; mv new clock") }
        try rig.withKey("unlock")
        try setClock(minutes: 10)
        #expect(try client.secret(at: path) == "one")
        try setClock(minutes: 20)
        #expect(try client.search([]) == [path] && client.get("Locked", at: path) == .flag(false))
        // The server must look at the vault of its own accord to send this.
        try client.listen()
        try rig.withKey("-a keychain put other </dev/null")
        _ = try client.signal("ItemCreated")
        try setClock(minutes: 26)
        #expect(try client.signal("PropertiesChanged")[1] == .properties([("Locked", .flag(true))]))
    }

    @Test func aClientCannotLockWhatWouldStayOpen() throws {
        let rig = try Rig()
        try rig.withKey("account set keychain --protection after-first-unlock")
        let client = try rig.connect()
        #expect(try client.call("Service.Lock", .paths([RawClient.collection])) == [.paths([]), .path("/")])
        try rig.shell("vaultctl list && vaultctl lock")
        try client.store("one", [])
        try rig.shell("vaultctl lock --all")
        #expect(try failure { try client.store("two", []) } == "IsLocked")
    }

    @Test(.needsRoot) func nothingStaysInMemoryAfterALock() throws {
        let rig = try Rig(serving: nil)
        rig.sandbox.environment["VAULTCTL_PASSCODE"] = "passcode-needle"
        try rig.serve()
        rig.sandbox.environment["VAULTCTL_PASSCODE"] = nil
        let client = try rig.connect()
        for size in [1, 20, 9000] {
            let path = try client.store(
                String(repeating: "secret-needle, and more.", count: size),
                [("service", "a service's name-needle \(size)")])
            _ = try (client.secret(at: path), client.get("Attributes", at: path))
        }
        try rig.shell("secret-tool lookup service \"a service's name-needle 1\"")
        func needles() throws -> String {
            // The second call shows that the server has finished with the first.
            for _ in 1...2 { _ = try client.get("Collections", at: RawClient.service) }
            return try rig.shell(
                "python3 '\(Project.path("Tests/Tools/search_memory.py"))' \(rig.server.pid) '[a-z]{4}-needle'")
        }
        #expect(try needles() == "name-needle\n")
        try client.call("Service.Lock", .paths([RawClient.collection]))
        #expect(try needles() == "")
    }
}
