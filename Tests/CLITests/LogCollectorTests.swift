import TestSupport
import Testing

@Suite struct LogCollectorTests {
    private let sandbox: Sandbox

    init() throws {
        sandbox = try Sandbox.withVault()
        try sandbox.write(
            ".bin/collect",
            """
            #!/bin/bash
            cursor=$(tail -n 1 all 2>/dev/null | jq -r .cursor)
            vaultctl log --all --jsonl ${cursor:+--after "$cursor"} | tee -a all | jq -r '[.account, .action] + .names | join(" ")'
            exit ${PIPESTATUS[0]}

            """, mode: 0o755)
        try sandbox.shell("vaultctl account add work --protection device && collect").succeeded()
    }

    @Test func eachEntryComesOnceFromAnyCursor() throws {
        try sandbox.check(
            """
            $ echo 1 | vaultctl -q put a; echo 2 | vaultctl -q -a work put b; vaultctl get a >/dev/null; collect | sort; collect
            default read a
            default write a
            work write b
            $ n=0; jq -r .cursor all | while read -r c; do n=$((n + 1)); vaultctl log --all --jsonl --after $c | cmp - <(tail -n +$((n + 1)) all); done
            $ vaultctl log --jsonl --after 1.x 2>/dev/null
            exit 2
            """)
    }

    @Test func aLockedAccountKeepsItsPlace() throws {
        try sandbox.check(
            """
            $ for a in default work; do echo 1 | vaultctl -q -a $a put k; done; env -u VAULTCTL_PASSCODE -u VAULTCTL_PASSCODE_FILE collect
            work write k
            2> vaultctl: error: account 'default': the vault is locked
            2> vaultctl: hint: ...
            exit 4
            $ collect
            default write k
            """)
    }

    @Test func whatIsMissingIsAGap() throws {
        try sandbox.check(
            """
            $ cp -a vault old; echo 1 | vaultctl -q put a; collect; rm -r vault; mv old vault; echo 1 | faketime -f +1h vaultctl -q put b; collect | grep -v manage
            default write a
            default gap
            default write b
            $ vaultctl wipe --account work --yes >/dev/null; collect | head -1
             gap
            """)
    }

    @Test func entriesThatWereTrimmedAreAGap() throws {
        try sandbox.check(
            """
            $ seq -f "K%04g$(printf %0200d 0)=v" 1000 >many.env; vaultctl -q import many.env --prefix p >/dev/null
            $ for n in $(seq 60); do vaultctl run --prefix p -- true; done; collect | cut -d ' ' -f 2 | uniq
            write
            gap
            read
            """)
    }
}
