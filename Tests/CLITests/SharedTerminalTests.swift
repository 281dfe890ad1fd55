import Glibc
import TestSupport
import Testing

/// Prompts on a terminal that pipelines, job control and pastes also use.
@Suite struct SharedTerminalTests {
    private static let prompt = "Passcode or key: "
    private let sandbox: Sandbox
    private let key: String

    init() throws {
        sandbox = try Sandbox.withVault()
        try sandbox.run(["put", "a"], input: "hunter2").succeeded()
        key = try sandbox.shell("grep -v '^#' key | tr -d '\\n'").stdout
        sandbox.environment["VAULTCTL_PASSCODE_FILE"] = nil
    }

    private func interactiveShell() throws -> TerminalSession {
        sandbox.environment["PS1"] = "shell> "
        let session = try sandbox.terminal(["--norc", "--noediting", "-i"], program: "bash")
        try session.expect("shell> ")
        return session
    }

    private func value(of name: String) throws -> String {
        try sandbox.run(["get", name, "--passcode-file", "key"]).stdout
    }

    /// Waits until the processes whose ids are in the files `names` are all in the state `state` of proc(5).
    private func waitUntil(_ names: [String], are state: String) throws {
        try sandbox.wait(for: "state \(state)") {
            names.allSatisfy { name in
                guard let pid = try? sandbox.read(name).text.filter(\.isNumber), !pid.isEmpty else { return false }
                return (try? sandbox.read("/proc/\(pid)/stat"))?.holds("(vaultctl) \(state) ") == true
            }
        }
    }

    private static func noting(_ name: String, _ command: String) -> String {
        "sh -c 'echo $$ >\(name); exec vaultctl \(command)'"
    }

    @Test func theCommandsOfAPipelineAskInTurn() throws {
        let commands = [
            Self.noting("1", "get a"), Self.noting("2", "put b -q --if-absent"), Self.noting("3", "list >names"),
        ]
        let session = try sandbox.terminal(shell: commands.joined(separator: " | "))
        try waitUntil(["1", "2", "3"], are: "S")
        for _ in commands {
            try session.expect(Self.prompt)
            #expect(!session.isEchoing)
            session.enter(key)
            try #require(session.expect("\n") == "")
        }
        #expect(try !session.wait().succeeded().screen.contains(key) && session.isEchoing)
        #expect(try value(of: "b") == "hunter2")
    }

    @Test func interruptingAPipelineRestoresTheTerminal() throws {
        let session = try sandbox.terminal(shell: Self.noting("1", "get a") + " | " + Self.noting("2", "list"))
        try waitUntil(["1", "2"], are: "S")
        try session.expect(Self.prompt)
        session.control("C")
        #expect(try session.wait().screen.split(separator: ":").count == 2 && session.isEchoing)
    }

    @Test(arguments: [SIGUSR1, SIGALRM, SIGABRT, SIGXCPU, 40])
    func anySignalThatCanBeCaughtRestoresTheTerminal(_ signal: Int32) throws {
        let session = try sandbox.terminal(["list"])
        try session.expect(Self.prompt)
        session.signal(signal)
        #expect(try session.wait().signal == signal && session.isEchoing)
    }

    @Test func aStoppedPromptHoldsUpNoOtherAndHidesTypingAgain() throws {
        let session = try interactiveShell()
        session.enter(Self.noting("1", "get a"))
        try session.expect(Self.prompt)
        session.control("Z")
        try session.answer("shell> ", with: "vaultctl list")
        try session.answer(Self.prompt, with: key)
        try session.answer("shell> ", with: "bg")
        try session.expect("shell> ")
        try waitUntil(["1"], are: "T")
        #expect(session.isEchoing)
        for stop in [true, false] {
            session.enter("fg")
            try sandbox.wait(for: "typing to be hidden") { !session.isEchoing }
            guard stop else { break }
            try sandbox.shell("kill -STOP $(cat 1)").succeeded()
            try session.expect("Stopped")
            try sandbox.wait(for: "the shell's settings") { session.isEchoing }
        }
        session.enter(key)
        try session.expect("hunter2")
        #expect(!session.screen.contains(key))
    }

    @Test func aBackgroundJobAsksOnceItIsInTheForeground() throws {
        let session = try interactiveShell()
        session.enter(Self.noting("1", "get a") + " &")
        try waitUntil(["1"], are: "T")
        session.enter("fg")
        try session.answer(Self.prompt, with: key)
        try session.expect("hunter2")
    }

    @Test func aProcessSubstitutionIsToldToUnlock() throws {
        let session = try interactiveShell()
        // The pipe `go` holds vaultctl back until the shell has handed the terminal to the other command.
        session.enter("mkfifo go; sh -c 'echo >go; cat $0' <(read <go; vaultctl get a; echo status $?)")
        let screen = try session.expect("status 4")
        #expect(screen.contains("the vault is locked") && screen.contains("vaultctl unlock"), "\(screen)")
        #expect(!screen.contains(Self.prompt) && session.isEchoing)
    }

    @Test func aPromptThatLosesTheTerminalGivesUp() throws {
        let session = try interactiveShell()
        // The shell keeps the terminal while it waits for the pipe `go`, and then hands it to `cat`.
        session.enter("mkfifo go; cat <(vaultctl get a; echo status $?) $(cat go)")
        try session.expect(Self.prompt)
        try sandbox.shell("echo >go").succeeded()
        #expect(try session.expect("status 4").contains("vaultctl unlock") && session.isEchoing)
    }

    @Test(arguments: ["\u{1b}[201~\r", "\r\u{1b}[201~", "\r\n\u{1b}[201~\r"])
    func aPastedCredentialOpensTheVault(ending: String) throws {
        let session = try sandbox.terminal(["get", "a"])
        try session.expect(Self.prompt)
        session.type("\u{1b}[200~" + key + ending)
        #expect(try session.wait().succeeded().screen.contains("hunter2"))
    }

    @Test func onlyPasteMarksAreDroppedFromAValue() throws {
        let session = try sandbox.terminal(["put", "b", "--passcode-file", "key"])
        try session.answer("Value of b: ", with: "a\u{1b}\u{1b}[200~\u{1b}[20b\u{1b}[201~c\u{1b}")
        try session.answer("Once more: ", with: "a\u{1b}\u{1b}[20bc\u{1b}")
        try session.wait().succeeded()
        #expect(try value(of: "b") == "a\u{1b}\u{1b}[20bc\u{1b}")
    }

    @Test func aPasteIsStillOneLineAndConfirmsAWipe() throws {
        let list = try sandbox.terminal(["list"])
        try list.answer(Self.prompt, with: "\u{1b}[200~one\rtwo\u{1b}[201~")
        #expect(try list.wait().screen.contains("more than one line was pasted"))
        let wipe = try sandbox.terminal(["wipe", "--all"])
        try wipe.answer("to go on: ", with: "\u{1b}[200~vault\u{1b}[201~")
        #expect(try wipe.wait().status == 0 && !sandbox.exists("vault"))
    }

    @Test func putWithNoWayToAskForAValueSaysHowToKeepIt() throws {
        let outcome = try sandbox.terminal(["put", "a", "--field", "k=v", "--no-input", "--passcode-file", "key"])
            .wait()
        #expect(outcome.status == 2 && outcome.screen.contains("to change only fields"), "\(outcome)")
    }
}
