import TestSupport
import Testing

/// What a team does with the built program, over each kind of store.
@Suite(.enabled(if: S3Server.isInstalled, "run Scripts/test-servers.sh")) struct TeamStoreTests {
    private static let kinds = [TestStore.Kind.directory, .s3, .relayOverDirectory]

    @Test(arguments: kinds) func joinsAndRevocationsAtOneMomentAllHold(kind: TestStore.Kind) throws {
        let store = try TestStore(kind)
        let fleet = try Sandbox.fleet("a", "b", "c", "d", "e", on: store)
        try fleet.pair()
        try fleet.check(
            """
            $ for m in c d e; do a -q device invite --role writer -o $m.code; done
            $ for m in c d e; do $m -q device join --invite-file $m.code --name $m || echo $m failed & done; wait
            $ a -q device revoke c >/dev/null || echo a failed & b -q device revoke d >/dev/null || echo b failed & wait
            $ echo after | e -q put k; for m in e a b c d; do $m -q sync 2>/dev/null; echo $? $($m get k 2>/dev/null); done
            0 after
            0 after
            0 after
            9
            9
            """)
        extendLifetime(store)
    }

    @Test(arguments: kinds) func anAccountOutlivesItsDevices(kind: TestStore.Kind) throws {
        let store = try TestStore(kind)
        let fleet = try Sandbox.fleet("a", "b", "ci", "new", on: store)
        fleet.environment["URL"] = store.arguments.joined(separator: " ")
        try fleet.pair()
        try fleet.check(
            """
            $ a -q remote recovery-key --write-key paper; a -q device invite --role reader | ci -q device join --invite-file - --name ci
            $ for n in 1 2 3; do yes $n | head -c 1000000 | b -q put large$n; echo $n | b -q put k; b -q sync; done
            $ b -q rm large1 large2; b -q rotate; b -q sync; a -q remote compact | cut -d: -f2
             ... segments, 2 large values and 0 parts of earlier checkpoints
            $ echo mine | ci put k
            2> vaultctl: error: ...reader...
            2> vaultctl: hint: ...
            exit 9
            $ ci -q sync; ci --json history k | jq -r '[.versions[].device_name] | join(" ")'
            b b b
            $ a -q device revoke ci --wipe >/dev/null; KEY= ci sync
            2> vaultctl: error: account 'default' was wiped on the order of device ...
            2> vaultctl: hint: nothing of it can be opened on this device any more
            exit 9
            $ echo 4 | a -q put k; a -q sync; a device exposure 2>/dev/null
            large3
            exit 8
            $ a device list | tr -s ' ' | cut -d ' ' -f 2-7
            a active admin - this device
            b active admin invited by a
            ci wiped reader invited by a
            $ rm -r a b ci; new -q remote recover $URL --key-file paper; new get k; new get large3 | wc -c
            4
            1000000
            """)
        extendLifetime(store)
    }

    @Test(arguments: kinds) func anAccountMovesThere(kind: TestStore.Kind) throws {
        let store = try TestStore(kind)
        let fleet = try Sandbox.fleet("a", "b", "c", on: store)
        fleet.environment["URL"] = store.arguments.joined(separator: " ")
        try fleet.check(
            """
            $ a -q remote add old --name a; a -q device invite --role writer | b -q device join --invite-file - --name b
            $ yes | head -c 100000 | a -q put large; a -q remote move $REMOTE
            $ echo queued | b -q put k; b -q rotate; b sync
            2> vaultctl: error: device ... ('a') has moved the account to ...
            2> vaultctl: hint: if that was meant, follow it with `vaultctl remote add ...
            exit 8
            $ b -q remote add $URL; rm -r old; b -q sync; b get large | wc -c
            100000
            $ a -q device invite | c -q device join --invite-file -; c get k
            queued
            """)
        extendLifetime(store)
    }

    @Test func anAccountThatIsLongUnsyncedSaysSo() throws {
        let fleet = try Sandbox.fleet("a", "b")
        try fleet.pair()
        try fleet.check(
            """
            $ for m in a b; do echo $m | $m -q put k; done; a -q sync; b -q sync 2>/dev/null; echo v | b -q put queued
            $ b -q account set default --protection device; b status | tail -1
              default  synced at ..., 1 change queued, 1 item in conflict
            $ faketime -f +8d b --json doctor 2>/dev/null | jq -r '(.findings + .suggestions)[] | select(.check == "sync").problem'
            account 'default' has not synced since ...
            account 'default' has 1 item in conflict
            account 'default' has 1 change that no other device has
            exit 1
            $ faketime -f +8d b get queued; KEY= a --json status | jq -c '.accounts[0].sync.queued'
            v
            null
            """)
        for (days, isStale) in [(6, false), (8, true)] {
            let screen = try fleet.terminal(["-f", "+\(days)d", "b", "get", "queued"], program: "faketime").wait()
                .succeeded().screen
            #expect(screen.contains("has not synced since") == isStale)
        }
    }

    /// No systemd runs here, so the units' commands are run as it would run them.
    @Test func theUnitsCommandsWork() throws {
        let fleet = try Sandbox.fleet("a", "b")
        try fleet.pair()
        try fleet.write(
            "unit.sh",
            #"""
            line() { sed -n ":a; /\\\\$/{N; s/\\\\\n//; ba}; s/^$2=//p" "\#(Project.path("Scripts/systemd"))/$1.service" | sed "s|%[Sd]|$PWD|g"; }
            set -f

            """#)
        try fleet.check(
            """
            $ . ./unit.sh; echo v | b -q put k; b -q sync; a $(line vaultctl-sync ExecStart | cut -d ' ' -f 3-); a get k
            v
            $ openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=relay -keyout relay.key -out relay.crt 2>/dev/null
            $ openssl rand -hex 32 >token; mkdir -p vaultctl-relay/objects
            $ . ./unit.sh; PORT=0 STORE=vaultctl-relay/objects OPTIONS=-q; coproc { eval "exec $(line vaultctl-relay ExecStart | sed s/0.0.0.0/127.0.0.1/)"; }; read -r url <&"${COPROC[0]}"; PORT=${url##*:}; eval "$(line vaultctl-relay ExecStartPost)"; kill $COPROC_PID; wait
            ok
            """)
    }

    @Test func doctorAsksOnlyAnAdminForAPaperKey() throws {
        let fleet = try Sandbox.fleet("a", "b")
        try fleet.write(
            "lacks",
            #"$1 --json doctor 2>/dev/null | jq '[.suggestions[] | select(.check == "recovery-key")] | length'"#)
        try fleet.check(
            """
            $ for m in a b; do $m -q account set default --protection device; done; a -q remote add store
            $ a -q device invite --role writer | b -q device join --invite-file - --name b; sh lacks a; sh lacks b
            1
            0
            $ a -q device role b admin; b -q sync; sh lacks b; a -q device revoke b >/dev/null; b sync 2>/dev/null; sh lacks b
            1
            0
            $ a -q remote recovery-key --write-key paper; sh lacks a
            0
            """)
    }

    @Test func aReaderIsRefusedBeforeItTypesAValue() throws {
        let fleet = try Sandbox.fleet("a", "b")
        try fleet.shell("a remote add store && a device invite --role reader | b device join --invite-file -")
            .succeeded()
        let refused = try fleet.terminal(["put", "k"], program: "b").wait()
        #expect(refused.status == 9 && refused.screen.contains("is a reader") && !refused.screen.contains("Value of"))
        // An item of its own stays so in later versions.
        for options in [["--this-device-only"], []] {
            let session = try fleet.terminal(["put", "own"] + options, program: "b")
            for prompt in ["Value of own: ", "Once more: "] { try session.answer(prompt, with: "mine") }
            try session.wait().succeeded()
        }
    }

    @Test func aPaperKeyIsFoundHoweverItWasTyped() throws {
        let fleet = try Sandbox.fleet("a", "b")
        try fleet.check(
            """
            $ a -q remote add store; a -q remote recovery-key --write-key paper
            $ { printf '\\xef\\xbb\\xbfTeam key\\r\\n\\r\\n'; tr A-Za-z- a-zA-Z' ' <paper | fold -w 30 | sed 's/$/\\r/'; } >typed
            $ b -q remote recover store --key-file typed
            $ sed 's/.$//' paper >short; sed 's/-1-./-1-g/' paper >wrong; for f in short wrong a.key; do b remote recover store --key-file $f 2>&1 | head -1; done
            vaultctl: error: 'short': the paper key is cut short or mistyped
            vaultctl: error: 'wrong': the paper key is cut short or mistyped
            vaultctl: error: 'a.key': there is no paper key in that
            exit 2
            """)
    }
}
