import TestSupport
import Testing

@Suite struct CommandTests {
    private let fleet: Sandbox

    init() throws { fleet = try Sandbox.fleet("a", "b") }

    @Test func aCutTransferGoesOnFromItsLastPiece() throws {
        try fleet.pair()
        try fleet.check(
            """
            $ head -c 34000000 /dev/urandom >large; a -q put large --file large
            $ strace -o /dev/null -e inject=renameat,renameat2:signal=KILL:when=3 a sync; ls -i store/*/blobs/*/* >first
            2> ...
            $ wc -l <first; a -q sync; ls -i store/*/blobs/*/* | head -2 | cmp - first
            2
            $ last=$(ls store/*/blobs/*/* | tail -1); mv $last aside; b sync; echo $?; echo junk | tee store/*/blobs/*/* >/dev/null; mv aside $last
            2> vaultctl: error: the remote's object ... has not arrived whole, or was altered
            2> vaultctl: hint: ...
            7
            $ b -q sync; b get large | cmp - large; ls b/vault/accounts/*/blobs | wc -l
            1
            """)
    }

    @Test func aWipeTakesAnUnfinishedDownloadWithIt() throws {
        try fleet.pair()
        try fleet.check(
            """
            $ head -c 70000 /dev/urandom | a -q put large; a -q sync; rm store/*/blobs/*/*; b sync 2>/dev/null
            exit 7
            $ ls b/vault/accounts/*/blobs | grep -c part; b wipe --all --yes >/dev/null; test ! -e b/vault
            1
            """)
    }

    @Test func anInvitationIsTypedAndNeverAnArgument() throws {
        let code = try fleet.shell("a remote add store && a device invite").succeeded().stdout.dropLast()
        let refusal = try fleet.shell("b device join '\(code)'")
        #expect(refusal.status == 2 && !refusal.stderr.contains(code.prefix(24)))
        #expect(try fleet.shell("b device join").status == 2)
        let terminal = try fleet.terminal(["device", "join"], program: "b")
        try terminal.answer("Invitation: ", with: String(code))
        let outcome = try terminal.wait().succeeded()
        #expect(outcome.screen.contains("joined") && !outcome.screen.contains(code.prefix(24)))
    }

    @Test func membershipTakesACredentialAndSyncDoesNot() throws {
        try fleet.pair()
        try fleet.check(
            """
            $ a -q account set default --protection device
            $ export KEY=
            $ echo v | a -q put k && a -q sync && a device list | wc -l
            2
            $ for c in 'device invite' 'device revoke b' 'remote remove' 'remote add store'; do a $c 2>/dev/null; echo $?; done
            4
            4
            4
            4
            """)
    }

    @Test func mistakesAreRefusedWithTheWayOut() throws {
        try fleet.check(
            """
            $ a sync
            2> vaultctl: error: account 'default' has no remote
            2> vaultctl: hint: name a shared account with --account, or share this one with `vaultctl remote add URL` or `vaultctl device join`
            exit 3
            $ for r in a/vault/store http://127.0.0.1 'store --keep-credentials'; do a remote add $r 2>/dev/null; echo $?; done
            2
            2
            2
            $ a -q remote add store --name a; a -q sync; mkdir other; a remote add other 2>/dev/null
            exit 8
            $ mv store other/moved; a sync
            2> vaultctl: error: the directory '$SANDBOX/store' is not there
            2> vaultctl: hint: ...
            exit 7
            $ a -q remote add other/moved && a -q sync && echo v | a -q put k && a remote show | grep queued | tr -s ' '
            queued 1 change
            $ for c in 'device revoke a' 'device revoke nobody' 'resolve k' 'resolve k --version 1'; do a $c 2>/dev/null; echo $?; done
            2
            3
            2
            8
            $ a -q export -o backup.age; a -q rm k; a restore backup.age 2>&1 | head -1
            vaultctl: error: account 'default' has a remote, so restore does not replace it
            exit 8
            $ a -q account add work; a --json sync --all | jq -c '.accounts[] | [.account, .sent, .queued, .problems]'
            ["default",2,0,[]]
            """)
    }

    /// Two vaults and their remote, as an earlier version wrote them. A new format gets a new archive beside it.
    @Test func anArchivedRemoteStillSyncs() throws {
        let fleet = try Sandbox.fleet("a", "b", "c")
        try fleet.check(
            """
            $ rm -r a b; tar -xzf '\(Project.path("Tests/Fixtures/remote-1.tar.gz"))'
            $ for m in a b c; do $m -q remote add store; done; a -q sync 2>/dev/null; b -q sync 2>/dev/null
            exit 8
            $ faketime '2026-12-26' c -q device join --invite-file code 2>/dev/null
            exit 8
            $ for m in a b c; do $m list | xargs; $m get large | cmp - <(seq 20000); $m get mail --field user; echo; done | sort -u
            both large late mail queued
            me
            $ c history both | grep -c conflict; c --json device list | jq -r '[.devices[].state] | join(" ")'
            2
            active active wiped active
            $ a -q remote upgrade 2>/dev/null; a -q remote compact >/dev/null; echo new | b -q put k; for m in b c; do $m -q sync; done 2>/dev/null; c get k
            new
            """)
    }

    @Test func anArchivedTeamStillSyncs() throws {
        try Sandbox.fleet().check(
            """
            $ tar -xzf '\(Project.path("Tests/Fixtures/remote-2.tar.gz"))'; export VAULTCTL_PASSCODE_FILE=key XDG_STATE_HOME=$PWD/state; v() { vaultctl -q --vault "$@"; }; v new init; v new remote recover store --key-file paper --name new; for m in writer admin reader lost; do v $m remote add store; v $m sync 2>/dev/null; echo $?; done; for m in admin reader; do v $m list | xargs; v $m get large | cmp - <(seq 20000); done; v new --json device list | jq -r '[.devices[] | .role + " " + .state] | join(", ")'
            0
            0
            0
            9
            large late queued
            large late queued
            admin active, writer active, reader active, admin wiped, admin active
            """)
    }
}
