import TestSupport
import Testing

/// Programs that people use, as they are shipped.
@Suite(.needsClients) struct RealClientTests {
    /// Shell commands for one login. `store` takes the password from `$P`, and `find` prints it or nothing.
    struct Program: CustomTestStringConvertible {
        let testDescription: String
        let store: String
        let find: String
        let delete: String
        /// What the log calls it.
        let logged: String
    }

    private static let git = #"printf 'protocol=https\nhost=example.com\nusername=alice\n'"#
    private static let rust = #"""
        $VENV/python -c 'import os, rust_native_keyring as r
        r.use_named_store("secret-service", {})
        e = r.Entry("example.com", "alice")
        """#

    static let programs = [
        Program(
            testDescription: "secret-tool",
            store: "printf $P | secret-tool store --label Mail service example.com user alice",
            find: "secret-tool lookup service example.com user alice",
            delete: "secret-tool clear service example.com user alice", logged: "secret-tool"),
        Program(
            testDescription: "git", store: "{ \(git); echo password=$P; } | git credential-libsecret store",
            find: "\(git) | git credential-libsecret get | sed -n s/^password=//p",
            delete: "\(git) | git credential-libsecret erase", logged: "git-credential-libsecret"),
        Program(
            testDescription: "Python's keyring", store: "echo $P | $VENV/keyring set example.com alice",
            find: "$VENV/keyring get example.com alice", delete: "$VENV/keyring del example.com alice",
            logged: "keyring"),
        // This one has no plain sessions.
        Program(
            testDescription: "Rust's keyring", store: rust + "\ne.set_password(os.environ[\"P\"])'",
            find: rust + "\nprint(e.get_password())'", delete: rust + "\ne.delete_credential()'", logged: "python"),
    ]

    @Test(arguments: programs) func aLoginsWholeLife(_ program: Program) throws {
        let rig = try Rig()
        func found(_ outcome: Outcome) -> String { outcome.stdout.filter { $0 != "\n" } }
        func find() throws -> Outcome { try rig.sandbox.shell(program.find) }

        try rig.shell("export P=first; \(program.store)")
        try rig.shell("export P=second; \(program.store)")
        #expect(try found(find()) == "second")
        try rig.sandbox.check(
            """
            $ vaultctl -a keychain list; vaultctl -a keychain get --version 1 $(vaultctl -a keychain list)
            example.com/alice-...
            first
            $ vaultctl -a keychain log | grep -c 'keychain serve (.*\(program.logged).*) *write'
            2
            """)

        try rig.shell("vaultctl lock")
        let waiting = try rig.sandbox.start(shell: program.find)
        try rig.server.expect("is waiting for `vaultctl unlock`")
        try rig.withKey("unlock")
        #expect(try found(waiting.wait()) == "second")

        try rig.withKey("rotate")
        #expect(try found(find()) == "second")

        // When no unlock comes, the program must not take that for an empty keychain.
        try rig.serve(["--no-input"])
        try rig.shell("vaultctl lock")
        for command in [program.find, program.delete] {
            let refused = try rig.sandbox.shell(command)
            #expect(
                refused.status != 0 && !refused.stdout.contains("second")
                    && refused.stderr.lowercased().contains("lock"),
                "\(refused)")
        }
        try rig.withKey("unlock")

        try rig.shell(program.delete)
        #expect(try found(find()) == "")
        #expect(try rig.shell("vaultctl -a keychain list; vaultctl -a keychain trash list") == "")

        try rig.shell("export P=third; \(program.store)")
        try rig.withKey("wipe --account keychain --yes")
        let wiped = try find()
        #expect(wiped.status != 0 && wiped.stderr.contains("there is no account 'keychain'"), "\(wiped)")
        try rig.withKey("account add keychain")
        try rig.shell("export P=fourth; \(program.store)")
        #expect(try found(find()) == "fourth")
        #expect(try rig.shell("vaultctl list") == "")
    }

    @Test func storingWhileLockedPromptsAndThenStores() throws {
        let rig = try Rig(serving: ["--passcode-command", "cat key"])
        try rig.sandbox.check(
            """
            $ vaultctl -q lock; printf pin | secret-tool store --label Card kind card && vaultctl -a keychain list
            Card/item-...
            $ vaultctl -q lock; secret-tool search --all kind card 2>&1 | grep -E '^(label|secret|attr)' | sort
            attribute.kind = card
            label = Card
            secret = pin
            """)
    }

    @Test func theGuideIsTrue() throws {
        let (rig, guide) = (try Rig(), try Guide("docs/keychain.md"))
        try rig.sandbox.replay(guide)
    }
}
