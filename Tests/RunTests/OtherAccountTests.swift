import TestSupport
import Testing
import VaultBasics

/// Names of the form `//ACCOUNT/NAME`.
@Suite struct OtherAccountTests {
    private let sandbox: Sandbox

    /// Each account has `app/db`, whose value is its own name and `-secret`. `jobs` opens with no credential.
    init() throws {
        sandbox = try Sandbox.withVault()
        try sandbox.shell(
            """
            set -e; vaultctl account add work; vaultctl account add jobs --protection device
            for a in default work jobs; do printf $a-secret | vaultctl -a $a put app/db --field user=$a-user; done
            """
        ).succeeded()
        // Prints the names of each entry that `run` or `inject` has left in an account's log.
        try sandbox.write(
            ".bin/logged",
            """
            #!/bin/sh
            vaultctl -a "$1" log --json | jq -c '[.entries[] | select(.command == "run" or .command == "inject") | .names]'
            """, mode: 0o755)
    }

    @Test func eachAccountLogsItsOwnReadsOnce() throws {
        try sandbox.write("t", "A={{ vault:app/db }} {{ vault://work/app/db#user }} {{ vault://default/app/db }}\n")
        try sandbox.check(
            """
            $ vaultctl inject -i t; for a in default work jobs; do logged $a; done
            A=default-secret work-user default-secret
            [["app/db"]]
            [["app/db"]]
            []
            $ vaultctl run --override --prefix //work/app --prefix app --prefix //jobs/app -- printenv DB; logged default; logged work; logged jobs
            jobs-secret
            [["app/db"]]
            [["app/db"]]
            [["app/db"]]
            $ vaultctl run --override --prefix //jobs/app --prefix app --prefix //jobs/app/db -e U=//work/app/db#user -- printenv DB U
            jobs-secret
            work-user
            $ vaultctl -a jobs run --env-file t --base //work/app --file F=./db -- sh -c 'echo $A $(cat $F)'
            jobs-secret work-user default-secret work-secret
            $ vaultctl run --mask -e A=app/db -e B=//work/app/db -- printenv A B
            ***
            ***
            """)
    }

    @Test func opensOnlyWhatIsNeededAndAsksOnce() throws {
        let key = try sandbox.read("key").text.split(separator: "\n")[0]
        try sandbox.check(
            """
            $ unset VAULTCTL_PASSCODE
            $ echo '{{ vault://jobs/app/db }}' | vaultctl inject
            jobs-secret
            $ VAULTCTL_ACCOUNT=gone vaultctl run --override -e DB=//work/app/db -e DB=//gone/x --prefix //jobs/app -- printenv DB
            jobs-secret
            $ echo '{{ vault://jobs/app/db }} {{ vault://work/app/db }}' | vaultctl inject
            2> vaultctl: error: the vault is locked
            2> ...
            exit 4
            $ vaultctl run -e A=//jobs/app/db --prefix //work/app -e B=app/db -- printenv A DB B
            tty> \(key)
            jobs-secret
            work-secret
            default-secret
            """)
    }

    @Test func eachAccountAppliesItsOwnPolicy() throws {
        try sandbox.check(
            """
            $ echo '{"capabilities": {"read": {"max_offline": "7d"}}}' | vaultctl -q -a work policy set -
            $ echo '{{ vault:app/db }} {{ vault://work/app/db }}' | vaultctl inject
            2> vaultctl: error: never-signed-in: in account 'work', 'read' needs a sign-in
            2> ...
            exit 9
            $ vaultctl run --override --prefix //work/app --prefix app -- echo started 2>/dev/null
            exit 125
            $ vaultctl -a work run -e A=//jobs/app/db -- printenv A; logged work
            jobs-secret
            [["read (never-signed-in)"],["read (never-signed-in)"]]
            """)
    }

    @Test func anErrorNamesTheAccountAndTheLine() throws {
        try sandbox.check(
            #"""
            $ for n in //wrok/app/db //work/app/x //work/app/db#x //work; do printf '\n{{ vault:%s }}' $n | vaultctl inject --json -o out 2>&1; done | jq -r '.error | "\(.code) \(.message)"'
            3 standard input: line 2: there is no account 'wrok'
            3 standard input: line 2: account 'work': there is no item 'app/x'
            3 standard input: line 2: account 'work': 'app/db' has no field 'x'
            2 standard input: line 2: '//work' needs both an account and a name
            exit 2
            $ vaultctl run --prefix //work/x -- true; vaultctl run --prefix app --prefix //work/app -- true
            2> vaultctl: error: account 'work': there is no item at or below 'x'
            2> ...
            2> vaultctl: error: 'app/db' and '//work/app/db' would both be the variable 'DB'
            2> ...
            exit 125
            """#)
    }

    /// A pause inside one account's transaction would hold up its writers, and with them whoever came the other way.
    @Test func holdsNoAccountWhileItWaitsForAnother() throws {
        sandbox.environment["VAULTCTL_PASSCODE"] = nil
        let session = try sandbox.terminal(["run", "--prefix", "//jobs/app", "-e", "A=app/db", "--", "printenv", "DB"])
        try session.expect("Passcode or key: ")
        try sandbox.run(["-a", "jobs", "put", "app/db"], input: "newer").succeeded()
        try session.enter(String(sandbox.read("key").text.split(separator: "\n")[0]))
        #expect(try session.wait().screen.hasSuffix("\njobs-secret\n"))
    }

    @Test func aGrantHasBasesAndFieldsButNoAccounts() throws {
        try sandbox.check(
            """
            $ vaultctl -q remote add store; vaultctl -q grant add g --prefix app -o grant
            $ export VAULTCTL_GRANT_FILE=grant
            $ vaultctl run --override --base app -e U=//work/app/db -e U=./db#user --prefix ./ -- printenv U DB
            default-user
            default-secret
            $ echo '{{ vault:app/db }}{{ vault://default/app/db }}' | vaultctl inject
            2> vaultctl: error: standard input: line 1: a grant has no accounts, so it cannot read from '//default/'
            2> vaultctl: hint: write the name without the account, or use a vault in place of the grant
            exit 2
            $ vaultctl run --prefix //work/app -- true
            2> vaultctl: error: a grant has no accounts, so it cannot read from '//work/'
            2> ...
            exit 125
            """)
    }
}
