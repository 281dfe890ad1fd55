import Glibc
import TestSupport
import Testing

@Suite struct PromptTests {
    private static let prompts: [(arguments: [String], prompt: String)] = [
        (["init", "--vault", "new"], "New passcode: "),
        (["list"], "Passcode or key: "),
        (["put", "a", "--passcode-file", "key"], "Value of a: "),
        (["slot", "add", "b", "--passcode-file", "key"], "New passcode: "),
    ]

    private func lockedVault() throws -> Sandbox {
        let sandbox = try Sandbox.withVault()
        sandbox.environment["VAULTCTL_PASSCODE_FILE"] = nil
        return sandbox
    }

    @Test(arguments: ["Ctrl-C", "Ctrl-D", "SIGTERM", "SIGHUP"])
    func echoComesBackHoweverAPromptEnds(_ ending: String) throws {
        let sandbox = try lockedVault()
        for (arguments, prompt) in Self.prompts {
            let session = try sandbox.terminal(arguments)
            try session.expect(prompt)
            #expect(!session.isEchoing)
            let signal = ["Ctrl-C": SIGINT, "SIGTERM": SIGTERM, "SIGHUP": SIGHUP][ending]
            switch signal {
            case nil: session.control("D")
            case SIGINT?: session.type("half-typed\u{3}")
            case let number?: session.signal(number)
            }
            let outcome = try session.wait()
            #expect(outcome.signal == signal, "\(outcome)")
            if signal == nil { #expect(outcome.status == (arguments == ["list"] ? 4 : 2), "\(outcome)") }
            #expect(session.isEchoing, "\(arguments)")
            #expect(!outcome.screen.contains("half-typed"))
        }
        #expect(!sandbox.exists("new"))
        try sandbox.check(
            """
            $ vaultctl list --passcode-file key; vaultctl slot list | wc -l
            1
            """)
    }

    @Test func typedPasscodeEarnsARecoveryKeyOnTheTerminalAlone() throws {
        let sandbox = try Sandbox()
        let session = try sandbox.terminal(shell: "vaultctl init \(cheapKDF.joined(separator: " ")) >log 2>&1")
        try session.answer("New passcode: ", with: "plum-orbit-42")
        try session.answer("Once more: ", with: "plum-orbit-42")
        let screen = try session.wait().succeeded().screen
        #expect(session.isEchoing)
        #expect(!screen.contains("plum"))
        #expect(try !sandbox.read("log").holds("AGE-SECRET-KEY"))

        let key = try #require(screen.split(whereSeparator: \.isWhitespace).first { $0.hasPrefix("AGE-SECRET-KEY-1") })
        for credential in [String(key), "plum-orbit-42"] {
            let list = try sandbox.terminal(["list"])
            try list.answer("Passcode or key: ", with: credential)
            #expect(try !list.wait().succeeded().screen.contains(credential))
        }
    }

    @Test func givenPasscodeShowsNoKeyEvenOnATerminal() throws {
        let sandbox = try Sandbox()
        sandbox.environment["VAULTCTL_PASSCODE"] = "plum-orbit-42"
        let screen = try sandbox.terminal(["init"] + cheapKDF).wait().succeeded().screen
        #expect(screen.contains("it has no recovery key"))
        #expect(!screen.contains("AGE-SECRET-KEY"))
    }

    @Test func recoveryKeyThatGoesToAFileIsNotShown() throws {
        let sandbox = try Sandbox()
        let session = try sandbox.terminal(["init", "--recovery-key-file", "recovery.key"] + cheapKDF)
        try session.answer("New passcode: ", with: "plum-orbit-42")
        try session.answer("Once more: ", with: "plum-orbit-42")
        #expect(try !session.wait().succeeded().screen.contains("AGE-SECRET-KEY"))
        try sandbox.run(["list", "--passcode-file", "recovery.key"]).succeeded()
    }

    @Test func hiddenLineCanBeEditedAndBeLong() throws {
        let sandbox = try Sandbox.withVault()
        // The kernel's own line editor would cut this at 4,095 bytes.
        let value = String(repeating: "x", count: 5000)
        let session = try sandbox.terminal(["put", "a"])
        try session.answer("Value of a: ", with: "slip\u{15}\(value)é\u{7f}")
        try session.answer("Once more: ", with: value)
        try session.wait().succeeded()
        #expect(try sandbox.run(["get", "a"]).stdout == value)
    }

    @Test func pasteOfSeveralLinesIsRefusedAndNeverReachesTheShell() throws {
        let sandbox = try Sandbox.withVault()
        let session = try sandbox.terminal(shell: #"vaultctl put a; echo "status $?"; read -r line; echo "got $line""#)
        try session.expect("Value of a: ")
        session.type("-----BEGIN-----\rsecond-line\r-----END-----\r")
        try session.expect("more than one line was pasted")
        try session.answer("status 2\n", with: "next")
        try session.expect("got next")
        #expect(!session.screen.contains("second-line"))
        #expect(try sandbox.run(["get", "a"]).status == 3)
    }

    @Test func passcodeIsAskedOnTheTerminalWhileTheValueComesByPipe() throws {
        let sandbox = try lockedVault()
        let key = try sandbox.shell("grep -v '^#' key | tr -d '\\n'").stdout
        let session = try sandbox.terminal(shell: "printf 'one\\ntwo\\n' | vaultctl put a")
        try session.answer("Passcode or key: ", with: key)
        try session.wait().succeeded()
        #expect(try sandbox.run(["get", "a", "--passcode-file", "key"]).stdout == "one\ntwo\n")
    }

    @Test func noInputNeverPrompts() throws {
        let sandbox = try lockedVault()
        let commands = Self.prompts.map(\.arguments) + [["wipe", "--all"]]
        let statuses = try commands.map { try sandbox.terminal(["--no-input"] + $0).wait().status }
        #expect(statuses == [4, 4, 2, 2, 2])
    }
}
