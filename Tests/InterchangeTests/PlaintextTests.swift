import ExportFormats
import Interchange
import TestSupport
import Testing
import VaultBasics

@Suite struct PlaintextTests {
    /// Values made of whatever quoting could get wrong, and of any bytes that the format claims to carry.
    private static func values(for format: PlaintextFormat, count: Int, seed: Int) -> [Bytes] {
        var generator = SeededGenerator(seed: seed)
        var pieces = [
            "'", "\"", "\\", "`", "$", "${A}", "$(exit 1)", "#", " ", "\t", "\n", "\r", "\r\n", "=", "n", "!",
        ]
        .map(\.bytes)
        pieces += [#"'\''"#, #"'"'"'"#, "\u{feff}", "\u{301}", "\u{2028}", "\u{1f511}", "\u{1b}", "\u{1}"].map(\.bytes)
        pieces += format == .json ? [[0]] : format == .shell ? [[0x81], [0x88], [0xff]] : []
        return (0..<count).map { _ in
            (0..<generator.number(0...8)).flatMap { _ in
                generator.number(0...4) > 0
                    ? generator.pick(pieces) : [UInt8(generator.number(1...(format == .shell ? 255 : 127)))]
            }
        }
    }

    private static func document(_ format: PlaintextFormat, _ values: [Bytes]) throws -> Bytes {
        var document = PlaintextDocument(format, below: nil)
        for (index, value) in values.enumerated() { try document.add("V\(index)", value: value) }
        return document.bytes
    }

    /// What a real shell finds in the variables, once it has run the file `out`.
    private static func source(count: Int, with shell: String, in sandbox: Sandbox) throws -> [Bytes] {
        let script = #". ./out && printf '%s\0'"# + (0..<count).map { " \"$V\($0)\"" }.joined()
        let output = try sandbox.run(["-uc", script], program: shell).succeeded().stdoutBytes
        return output.split(separator: 0, omittingEmptySubsequences: false).dropLast().map(Bytes.init)
    }

    @Test(arguments: [PlaintextFormat.dotenv, .json], 1...3)
    func arbitraryValuesComeBack(format: PlaintextFormat, seed: Int) throws {
        let values = Self.values(for: format, count: 500, seed: seed)
        let imported = try Imported(Self.document(format, values))
        #expect(imported.names.map { imported.values[$0] } == values)
    }

    @Test(arguments: ["sh", "bash"]) func arbitraryValuesSurviveAShell(shell: String) throws {
        let sandbox = try Sandbox()
        let values = Self.values(for: .shell, count: 1500, seed: 4)
        try sandbox.write("out", Self.document(.shell, values))
        #expect(try Self.source(count: values.count, with: shell, in: sandbox) == values)
    }

    @Test(arguments: PlaintextFormat.allCases) func arbitraryValuesPassThroughTheVault(format: PlaintextFormat) throws {
        let sandbox = try Sandbox.withVault()
        let values = Self.values(for: format, count: 40, seed: 5) + [Bytes(repeating: 0x27, count: 70_000)]
        for (index, value) in values.enumerated() { try sandbox.write("tree/V\(index)", value) }
        try sandbox.shell(
            "vaultctl import tree --prefix a && vaultctl export --plaintext --format \(format) --prefix a -o out"
        ).succeeded()
        if format == .shell {
            #expect(try Self.source(count: values.count, with: "sh", in: sandbox) == values)
        } else {
            let report = try sandbox.run(["import", "out", "--prefix", "a", "--json"]).succeeded().stdoutBytes
            #expect(try JSON(parsing: report[...])["unchanged"]?.int == values.count)
        }
    }

    @Test func exportsTheCurrentValuesOfOneAccount() throws {
        try Sandbox.withVault().check(
            #"""
            $ echo '{"app":{"db-url":"old","gone":"x"},"apple":"x"}' | vaultctl import -q - && vaultctl rm -q app/gone
            $ printf "it's" | vaultctl put -q app/db-url --field username=jo
            $ vaultctl account add -q work && printf w | vaultctl put -q -a work app/other
            $ vaultctl export --plaintext --format dotenv --prefix app
            DB_URL="it's"
            2> vaultctl: warning: the fields of 1 item were left out; --format csv or bitwarden keeps them
            $ vaultctl export -q --plaintext --format shell
            export APP_DB_URL='it'\''s'
            export APPLE='x'
            $ VAULTCTL_ACCOUNT=work vaultctl export --plaintext --format json -o out && cat out && stat -c %a out
            {
              "app/other": "w"
            }
            600
            2> vaultctl: exported 1 item to 'out', unencrypted
            $ vaultctl export --plaintext --format json -o out
            2> ...
            exit 8
            $ vaultctl export --plaintext --format json --prefix ap
            2> vaultctl: error: there is no item to export at or below 'ap'
            2> ...
            exit 3
            $ vaultctl export --plaintext
            2> vaultctl: error: --plaintext needs --format
            2> ...
            exit 2
            $ vaultctl export --format json -o backup
            2> vaultctl: error: --format needs --plaintext
            2> ...
            exit 2
            """#)
    }

    @Test func keepsToTheRulesOfTheAccount() throws {
        try Sandbox.withVault().check(
            """
            $ export VAULTCTL_ACCOUNT=open
            $ vaultctl account add -q open --protection device
            $ echo A=1 | env -u VAULTCTL_PASSCODE_FILE vaultctl import -q -
            $ env -u VAULTCTL_PASSCODE_FILE vaultctl export --plaintext --format json
            2> ...
            exit 4
            $ vaultctl put -q bound --generate --this-device-only
            $ vaultctl export -q --plaintext --format dotenv
            A=1
            2> vaultctl: left out: 'bound' is for this device only
            $ vaultctl log --json | jq -c '[.. | objects | select(.action == "export")] | length'
            1
            """)
    }

    @Test func refusesByNameAndWritesNothing() throws {
        let sandbox = try Sandbox.withVault()
        let files: [String: Bytes] = ["1st": [49], "a-b": [49], "a_b": [49], "latin": [0xe9], "zero": [0]]
        for (name, value) in files { try sandbox.write("tree/" + name, value) }
        try sandbox.check(
            """
            $ vaultctl import -q tree
            $ vaultctl export --plaintext --format dotenv
            2> vaultctl: 'a-b' and 'a_b' would both be the variable 'A_B'
            2> vaultctl: 'latin' is not UTF-8 text, as a value in dotenv must be
            2> vaultctl: error: 'zero' holds a zero byte, which no variable can
            2> vaultctl: hint: ...
            exit 2
            $ vaultctl export --plaintext --format shell
            2> vaultctl: '1st' would be '1ST', and no shell variable starts with a digit
            2> ...
            exit 2
            $ vaultctl export --plaintext --format json -o out
            2> vaultctl: error: 'latin' is not UTF-8 text, as a value in json must be
            2> vaultctl: hint: ...
            exit 2
            """)
        #expect(!sandbox.exists("out"))
        let outcome = try sandbox.terminal(["export", "--plaintext", "--format", "shell", "--prefix", "latin"]).wait()
        #expect(outcome.status == 2 && outcome.screen.contains("could upset the terminal"))
    }
}
