import TestSupport
import Testing
import VaultBasics

/// What holds with and without `--mask`.
private let modes = ["", "--mask"]

@Suite struct RunTests {
    @Test func setsVariablesByNamePrefixAndFile() throws {
        let sandbox = try Sandbox.withVault([
            "app/db-url": "one", "app/api/key": "two\n", "apple": "no", "other": "a=b c", "C# x": "sharp",
        ])
        try sandbox.write(
            ".env", "\u{feff}P=\"k$Z9-$$\"\r\nMIX=<{{ vault:other }}|{{vault:apple#user}}>\r\nS='{{ vault:C# x# }}'\r\n"
        )
        try sandbox.check(
            #"""
            $ printf no | vaultctl put -q apple --field user=me
            $ X=old vaultctl run --prefix app --env X=other -e Y=other --env-file .env -- printenv DB_URL API_KEY X Y P MIX S
            one
            two

            a=b c
            a=b c
            k$Z9-$$
            <a=b c|me>
            sharp
            $ X=old vaultctl run --prefix app --env X=other -- env | grep -E '^(X|LE|APPLE)='
            X=a=b c
            $ vaultctl run --prefix app --prefix app/ --env DB_URL=app/db-url -- printenv DB_URL
            one
            """#)
    }

    @Test func keepsBytesThatAreNotText() throws {
        let sandbox = try Sandbox.withVault()
        try sandbox.put("raw", Bytes(1...255))
        let outcome = try sandbox.shell(#"vaultctl run -e V=raw -- sh -c 'printf %s "$V$1"' sh $'\xff'"#).succeeded()
        #expect(outcome.stdoutBytes == Bytes(1...255) + [255])
    }

    @Test func everyFailureOfItsOwnIs125AndStartsNothing() throws {
        let sandbox = try Sandbox.withVault(["p/a-b": "hunter2", "p/a_b": "hunter2", "nul": "hunter2\0"])
        try sandbox.write("bad.env", "A=1\nB={{ vault:nope }}\n")
        try sandbox.write("open.env", "A=1\n\nB={{ vault:nul\n")
        try sandbox.write("nul.env", "A=x{{ vault:nul }}\n")
        let cases = [
            "run --env A=nope": "no item 'nope'", "run --file A=nope": "no item 'nope'",
            "run --prefix q": "at or below 'q'",
            "run --prefix p": "'p/a-b' and 'p/a_b' would both be the variable 'A_B'",
            "run --env A=p/a-b --file A=p/a-b": "would both be", "run --env A=nul": "'nul' holds a NUL",
            "run --env-file nul.env": "'nul' holds a NUL", "run --env-file bad.env": "line 2: there is no item 'nope'",
            "run --env-file open.env": "line 3: a reference is not closed", "run --env-file none": "could not read",
            "run --env A": "equals sign", "run --env =nul": "no variable", "run --evn A=b": "no option",
            "--bogus run": "no general option", "--vault '' run": "needs a value",
            "-a run --bogus run": "general option",
            "--vault none run -e A=nul": "no vault", "-a none run -e A=nul": "no account", "run ls": "needs a command",
            "run ls -l": "needs a command",
            "--passcode-command 'echo wrong' run -e A=nul": "passcode",
        ]
        for (line, message) in cases {
            let outcome = try sandbox.shell("vaultctl \(line) -- touch started")
            #expect(outcome.status == 125 && outcome.stderr.contains(message), "\(line): \(outcome)")
            #expect(!outcome.stderr.contains("hunter2") && !sandbox.exists("started"), "\(line)")
        }
        #expect(try sandbox.run(["run"]).status == 125)
        #expect(try sandbox.shell("VAULTCTL_PASSCODE= vaultctl run -e A=p/a-b -- true").status == 125)
        #expect(try sandbox.run(["-a", "run", "get", "--bogus"]).status == 2)
    }

    @Test func stopsAtTheKernelsLimits() throws {
        let sandbox = try Sandbox.withVault()
        try sandbox.put("fits", Bytes(repeating: 120, count: (128 << 10) - 3))
        try sandbox.check(
            #"""
            $ vaultctl run -e A=fits -- sh -c 'echo ${#A}'
            131069
            $ vaultctl run -e AB=fits -- true
            2> vaultctl: error: 'fits' is too large for the variable 'AB', which holds 128 KiB with its name
            2> vaultctl: hint: pass it with --file VAR=NAME
            exit 125
            $ ulimit -s 1024; vaultctl run -e A=fits -e B=fits -e C=fits -- true
            2> vaultctl: error: the variables and arguments are together more than ...; the largest is 'fits'
            2> ...
            exit 125
            """#)
    }

    @Test(arguments: modes) func exitsAsItsCommandDid(mode: String) throws {
        let sandbox = try Sandbox.withVault(["k": "hunter2"])
        try sandbox.write("plain", "echo no")
        try sandbox.write("tools/bare", "echo ran", mode: 0o700)
        try sandbox.write("path.env", "PATH=\(sandbox.path("tools"))")
        try sandbox.check(
            """
            $ echo in | vaultctl run \(mode) -e K=k -- sh -c 'cat; echo err >&2; exit 42'
            in
            2> err
            exit 42
            $ vaultctl run \(mode) -- no-such-program
            2> vaultctl: error: could not run 'no-such-program': no such file or directory
            2> vaultctl: hint: check its name, and the PATH
            exit 127
            $ vaultctl run \(mode) -- ./plain
            2> vaultctl: error: could not run './plain': permission denied
            2> ...
            exit 126
            $ vaultctl run \(mode) --env-file path.env -- bare
            ran
            $ vaultctl run \(mode) -e K=k -- yes | head -n 1
            y
            exit 141
            $ trap '' CHLD; exec vaultctl run \(mode) -- sh -c 'exit 3'
            exit 3
            """)
        let killed = try sandbox.shell("exec vaultctl run \(mode) -- sh -c 'kill -9 $$'")
        #expect(killed.status == 137 && killed.signal == 9)
    }

    @Test(arguments: modes, [(15, "TERM"), (1, "HUP"), (2, "INT"), (10, "USR1")] as [(Int32, String)])
    func passesSignalsOn(mode: String, signal: (number: Int32, name: String)) throws {
        let sandbox = try Sandbox.withVault(["k": "hunter2"])
        let script = #"trap "exit 7" \#(signal.name); echo $$ > pid; echo ready; while :; do sleep .1; done"#
        let child = try sandbox.start(shell: "exec vaultctl run \(mode) -e K=k -- sh -c '\(script)'")
        try child.expect("ready")
        let pid = try #require(Int32(sandbox.read("pid").dropLast().map(\.self).text))
        #expect((pid == child.pid) == mode.isEmpty)
        child.signal(signal.number)
        #expect(try child.wait().status == 7)
        try sandbox.waitForEnd(of: pid)
    }

    @Test(arguments: modes) func handsOnNothingOfItsOwn(mode: String) throws {
        let sandbox = try Sandbox.withVault(["k": "hunter2"], unprivileged: true)
        // A process that is not dumpable cannot have its environment read by its child.
        let probe =
            #"sh -c 'ls /proc/$$/fd; grep -E "^Sig(Blk|Ign)" /proc/self/status; grep -c ^VAULTCTL_P /proc/$$/environ -z'"#
        let run = "vaultctl run \(mode) -e K=k"
        let expected = try sandbox.shell("trap '' HUP; env -u VAULTCTL_PASSCODE \(probe) 5<key").stdout
        #expect(expected.contains("\n5\n") && expected.hasSuffix("\n0\n"))
        for line in [
            "VAULTCTL_PASSCODE_COMMAND=x VAULTCTL_PASSCODE_X=x \(run) --passcode-file /dev/fd/3 -- \(probe) 3<key",
            "VAULTCTL_PASSCODE_FILE=/dev/fd/4 \(run) -- \(probe) 4<key",
        ] {
            #expect(try sandbox.shell("trap '' HUP; \(line) 5<key").stdout == expected)
        }
    }

    @Test(arguments: modes) func filesAreSealedAndReachEveryDescendant(mode: String) throws {
        let sandbox = try Sandbox.withVault(["small": "a\0b-cde"], unprivileged: true)
        var generator = SeededGenerator(seed: 1)
        let large = generator.bytes(70_000)
        try sandbox.put("large", large)
        try sandbox.write("expected", large)
        try sandbox.write(
            "probe",
            #"""
            cmp "$L" expected && cmp "$L" expected && wc -c <"$S" && readlink "$S" && stat -L -c %a "$S"
            python3 -c 'import os, subprocess; subprocess.run(["cmp", os.environ["L"], "expected"], check=True)'
            chmod 600 "$S"; { echo x >>"$S" || : >"$S"; } 2>/dev/null || echo sealed
            """#)
        try sandbox.check(
            """
            $ vaultctl run \(mode) --file L=large --file S=small -- bash -e probe
            7
            /memfd:vaultctl (deleted)
            400
            sealed
            """)
    }
}
