import TestSupport
import Testing

@Suite struct PartialRestoreTests {
    private let sandbox: Sandbox

    init() throws {
        sandbox = try Sandbox.withVault()
        try sandbox.shell(
            """
            set -e; vaultctl account add work; echo w | vaultctl -a work put vpn
            for name in db/user db/password mail same; do echo old | vaultctl put $name --field note=n; done; seq 30000 | vaultctl put large
            vaultctl export -o b.age
            vaultctl rm db/user; echo new | vaultctl put db/password; echo new | vaultctl put later; vaultctl wipe --account work --yes
            """
        ).succeeded()
    }

    @Test func aBackupIsListedOnlyWhenWhole() throws {
        try sandbox.check(
            """
            $ vaultctl list --backup b.age db; vaultctl -a work --json list --backup b.age | jq -c '.items[] | [.name, .size]'
            db/password
            db/user
            ["vpn",2]
            $ head -c -1 b.age | vaultctl list --backup - 2>/dev/null; echo $?; vaultctl -a none list --backup b.age 2>/dev/null
            6
            exit 3
            """)
    }

    @Test func aMergeAddsVersionsAndRemovesNothing() throws {
        try sandbox.check(
            """
            $ vaultctl -q export -o before.age; vaultctl -q restore b.age --merge --dry-run | tr -s ' '
            replaced default db/password
            added default db/user
            added work vpn
            $ head -c -1 b.age | vaultctl restore - --merge 2>/dev/null; echo $?; vaultctl restore b.age --dry-run 2>/dev/null; echo $?; vaultctl -q verify --backup before.age --compare
            6
            8
            $ vaultctl -q restore b.age --merge --only db/user | wc -l; vaultctl account list | wc -l; vaultctl get db/user --field note; vaultctl get db/password
            1
            1
            nnew
            $ vaultctl -q restore b.age --merge >/dev/null; for v in 2 3; do vaultctl get db/password --version $v; done; vaultctl get later; vaultctl -a work get vpn
            new
            old
            new
            w
            $ vaultctl history large | wc -l; vaultctl -q restore b.age --merge; vaultctl --json verify 2>/dev/null | jq .orphaned_files
            1
            0
            """)
    }

    @Test func aMergeThatWouldDestroyAValueOrFindsNothingIsRefused() throws {
        try sandbox.check(
            """
            $ vaultctl -q account set default --keep 1; for o in db nothing; do vaultctl restore b.age --merge --only $o 2>/dev/null; echo $?; done; vaultctl list db
            8
            3
            db/password
            """)
    }

    @Test func aMergeMendsADamagedValueAndShortensNoLife() throws {
        try sandbox.check(
            """
            $ truncate -s -1 vault/accounts/*/blobs/*; vaultctl -q restore b.age --merge --only large | xargs; vaultctl get large | cmp - <(seq 30000)
            replaced default large
            $ echo brief | vaultctl -q put t --ttl 1h; vaultctl -q export -o t.age --skip-damaged 2>/dev/null; echo lasting | vaultctl -q put t
            $ vaultctl -q restore t.age --merge --only t >/dev/null; faketime -f +2h vaultctl get t
            2> vaultctl: warning: 't' keeps its present lifetime, ...
            brief
            """)
    }

    @Test func aNewVaultCanTakeAPart() throws {
        try sandbox.check(
            """
            $ vaultctl -q --vault new restore b.age --only db --dry-run | wc -l; ls -d new 2>/dev/null; vaultctl -q --vault new restore b.age --only db --only mail; vaultctl --vault new list
            2
            db/password
            db/user
            mail
            """)
    }
}
