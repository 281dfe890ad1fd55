import Glibc
import TestSupport
import Testing
import VaultBasics
import VaultSystem

@Suite struct ClipboardTests {
    @Test(arguments: Desk.Kind.allCases) func theValueIsCopiedAndThenCleared(kind: Desk.Kind) throws {
        let desk = try Desk(kind)
        let outcome = try desk.sandbox.run(["get", "a", "--clip"]).succeeded()
        #expect(outcome.stdout == "" && outcome.stderr == "vaultctl: copied 'a'; it is cleared in 45 seconds\n")
        try desk.waitUntilHolding("zq7 Märker")
        try desk.endKeepers()
        try desk.waitUntilHolding(kind == .tmux ? " " : "")
        // tmux has not kept it either.
        if kind == .tmux { #expect(try desk.sandbox.shell("tmux list-buffers").succeeded().stdout == "") }
    }

    @Test(arguments: Desk.Kind.allCases) func whatWasCopiedSinceIsLeftAlone(kind: Desk.Kind) throws {
        let desk = try Desk(kind)
        try desk.sandbox.run(["get", "a", "--clip"]).succeeded()
        try desk.waitUntilHolding("zq7 Märker")
        try desk.copy("zq7 Märker, and more")
        try desk.endKeepers()
        // This passes through the same queue as a clearing would have.
        if kind == .tmux { try desk.sandbox.shell("tmux refresh-client").succeeded() }
        #expect(try desk.paste() == "zq7 Märker, and more")
    }

    @Test func theTimeRunsOutByItselfButNotForALaterCopy() throws {
        let desk = try Desk(.xclip)
        try desk.sandbox.check(
            """
            $ \(Desk.hurried) vaultctl -q put p --generate --clip
            """)
        try desk.sandbox.wait(for: "the keeper to end") { try desk.keepers().isEmpty }
        try desk.waitUntilHolding("")

        // The first keeper stands still until the second has begun, and then finds that its time is up.
        try desk.sandbox.shell("\(Desk.hurried) vaultctl get p --clip").succeeded()
        let first = try #require(try desk.keepers().first)
        kill(first, SIGSTOP)
        try desk.sandbox.run(["get", "p", "--clip"]).succeeded()
        try desk.sandbox.shell("sleep 3; kill -CONT \(first); sleep 0.5").succeeded()
        #expect(try desk.keepers().contains(first) && desk.paste() == desk.sandbox.run(["get", "p"]).stdout)
    }

    @Test func overSSHTheTerminalGetsIt() throws {
        let desk = try Desk(.tmux)
        // The outer tmux is the terminal, and this window of it knows nothing of tmux.
        let command = "env -u TMUX SSH_CONNECTION=$SANDBOX vaultctl otp seed --clip; exec sleep 600"
        try desk.sandbox.run(["put", "seed"], input: "otpauth://totp/?secret=GEZDGNBV&period=31000000").succeeded()
        try desk.sandbox.run(["-L", "outer", "new-window", command], program: "tmux").succeeded()
        try desk.waitUntilHolding(String(desk.sandbox.run(["otp", "seed"]).stdout.dropLast()))
        try desk.endKeepers()
        try desk.waitUntilHolding(" ")
    }

    @Test(arguments: [Desk.Kind.wayland, .xclip]) func theValueIsInNoArgumentAndOnNoDisk(kind: Desk.Kind) throws {
        let desk = try Desk(kind)
        let root = Process.userID == 0 ? "" : "unshare --map-root-user "
        let trace = "strace -f -qq -y -s 999 -o trace -e trace=execve,write"
        let command = try desk.sandbox.start(shell: "\(root)\(trace) vaultctl get a --clip")
        try desk.waitUntilHolding("zq7 Märker")
        try desk.copy("other")
        try desk.endKeepers()
        try command.wait().succeeded()
        let calls = try desk.sandbox.read("trace").text.split(separator: "\n")
        let hasOwnTmp = calls.contains {
            $0.contains(#"["unshare", "--map-root-user", "--mount""#) && $0.contains(#""wl-copy""#)
        }
        let isSafe = { (call: Substring) in
            call.contains("<pipe:") || call.contains("<socket:") || call.contains("</dev/shm/")
                || call.contains("</tmp/wl-copy") && (hasOwnTmp || MemoryDirectory.isInMemory("/tmp"))
        }
        let marked = calls.filter { $0.contains("zq7") }
        #expect(!marked.isEmpty && marked.filter { !isSafe($0) } == [])
    }

    /// Debian's `wl-copy` is too old for this, so a script around it claims the option.
    @Test func aNewWlCopyIsToldThatItIsAPassword() throws {
        let desk = try Desk(.wayland)
        let real = try #require(desk.sandbox.locate("wl-copy"))
        try desk.sandbox.write(
            ".bin/wl-copy",
            """
            #!/bin/sh
            [ "$1" = --help ] && exec echo '    --sensitive  Hint'
            echo "$(stat -fc %T "$TMPDIR") $*" >"$SANDBOX/asked"; exec \(real) --type text/plain
            """, mode: 0o755)
        try desk.sandbox.check(
            """
            $ vaultctl -q get a --clip; cat asked
            tmpfs --type text/plain --sensitive
            """)
    }

    @Test func refusals() throws {
        try Desk(.xclip).sandbox.check(
            """
            $ try() { vaultctl "$@" 2>&1 | sed -n 's/^vaultctl: error: //p'; echo ${PIPESTATUS[0]}; }
            > printf '\\033[201~' | vaultctl -q put b; vaultctl -q put e --file /dev/null; yes | head -c 70000 | vaultctl -q put l
            > try get b --clip; try get e --clip; try get l --clip; try get a --clip -o out
            > DISPLAY= try get a --clip; DISPLAY=$SANDBOX/none try put p --generate --clip; vaultctl list p
            'b' is not plain text of at most 64 KiB, so it was not copied
            2
            'e' is empty, so it was not copied
            2
            'l' is not plain text of at most 64 KiB, so it was not copied
            2
            --output and --clip cannot go together
            2
            there is no clipboard within reach
            11
            'p' was stored, but not copied: xclip could not set the clipboard
            1
            p
            $ vaultctl get a --field pin --clip --json | jq -c '[.cleared_in, .value, .fields]'
            [45,null,null]
            """)
    }
}
