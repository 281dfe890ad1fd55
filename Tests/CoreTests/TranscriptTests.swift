import TestSupport
import Testing

@Suite struct TranscriptTests {
    @Test func acceptsWhatMatches() throws {
        try Transcript.check(
            """
            $ printf 'one\\n\\nthree'; printf 'warning\\n\\n' >&2; exit 4
            one

            three
            2> warning
            2>
            exit 4
            $ seq 12
            ...
            1
            ...
            1...1
            ...12...
            ...
            $ export A='x=y z' B=2
            $ unset B
            $ cat <<END
            > $A ${B-gone}
            > END
            x=y z gone
            """)
    }

    @Test func typesAtEachPromptAndKeepsTheStreamsApart() throws {
        let outcomes = try Transcript.check(
            """
            $ ask() { printf '%s: ' $1 >/dev/tty; read -r $1; }; ask a; stty -echo; ask b; ask c; echo $a $b; echo $c >&2
            tty> one two
            tty> three
            tty> four
            one two three
            2> four
            $ printf 'more: ' >/dev/tty; cat
            tty> ^D
            """)
        #expect(outcomes[0].screen == "a: one two\nb: c: ")
    }

    @Test(arguments: [
        "", "echo a", "$ echo a", "$ true\na", "$ echo ab\na", "$ echo a; echo\na", "$ echo a >&2", "$ echo a >&2\na",
        "$ false", "$ true\nexit 1", "$ false | true", "$ seq 2\n1...2", "$ seq 3\n...\n2", "$ echo abc\n...b",
        "$ echo n\u{303}\n\u{f1}", "$ printf 'a\\r\\n'\na", "$ true\ntty> unasked",
        "$ for n in 1 2; do printf 'say: ' >/dev/tty; read; done\ntty> once",
    ])
    func refusesWhatDiffers(transcript: String) {
        #expect(throws: HarnessError.self) { try Transcript.check(transcript) }
    }

    @Test func aMismatchShowsBothSides() {
        let error = #expect(throws: HarnessError.self) { try Transcript.check("$ pwd; echo no >&2; exit 2\nyes") }
        #expect(
            error?.description == """
                the transcript differs at
                    $ pwd; echo no >&2; exit 2
                expected:
                    yes
                    exit 0
                actual:
                    $SANDBOX
                    2> no
                    exit 2
                """)
    }
}
