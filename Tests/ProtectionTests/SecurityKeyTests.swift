import TestSupport
import Testing
import VaultBasics
import VaultCrypto
import VaultFIDO2
import VaultKeystore
import VaultModel

/// The built program and libfido2, against a key in software.
@Suite struct SecurityKeyTests {
    @Test func theStockToolsAcceptTheSoftwareKey() throws {
        let sandbox = try Sandbox()
        try sandbox.plugIn()
        try sandbox.check(
            #"""
            $ r=$(head -c 32 /dev/urandom | base64); set -e
            > printf '%s\n' $r party user $r | fido2-cred -M -h ./security-key | fido2-cred -V -h >made
            > for file in one two; do printf '%s\n' $r party $(head -1 made) $r | fido2-assert -G -h ./security-key >$file; done
            > head -4 one | fido2-assert -V -h <(tail -n +2 made) es256; tail -qn 1 one two | uniq | base64 -d | wc -c
            32
            """#)
    }

    @Test func aSlotOpensWithOneTouchAndOutlastsChangesOfKeysMadeWithoutIt() throws {
        try Sandbox.withSecurityKey().check(
            """
            $ vaultctl slot list | grep touch; vaultctl status --json | jq -c '[.format, .slots[2].kind, .slots[2].pin]'
            touch ... security-key ... a touch
            [3,"security-key",false]
            $ vaultctl --fido2 -a presence get a; cat security-key.log
            2> vaultctl: Touch the security key for slot touch.
            hunter2
            touch
            $ mv security-key away; echo new >pw2; set -e; vaultctl -q $KEY rotate
            > vaultctl -q --passcode-file pw passcode --new-passcode-file pw2; vaultctl $KEY export -o b.age 2>&1 | grep security
            vaultctl: no security key opens the backup
            $ mv away security-key; rm security-key.log; vaultctl -q --fido2 -a presence run -e A=a -- printenv A; cat security-key.log
            hunter2
            ...
            touch
            $ vaultctl -q unlock --fido2 && echo v | vaultctl -q put b && vaultctl log --json | jq -r '.entries[-1].slot'; vaultctl -q lock --all
            touch
            $ vaultctl -q --fido2 verify --backup b.age
            2> vaultctl: error: no security key opens a backup
            2> vaultctl: hint: add --identity PATH
            exit 4
            $ vaultctl -q --fido2 verify --backup b.age --identity key --compare 2>/dev/null >/dev/null
            exit 8
            $ vaultctl -q --fido2 $KEY list
            2> vaultctl: error: --passcode-file and --fido2 cannot go together
            2> vaultctl: hint: choose one
            exit 2
            $ vaultctl -q $KEY slot remove touch; vaultctl -q --fido2 list 2>&1 | grep error
            vaultctl: error: this vault has no slot for a security key
            exit 5
            """)
    }

    @Test func eachMishapHasItsOwnMessageAndNoneCountsTowardsAWipe() throws {
        let sandbox = try Sandbox.withSecurityKey()
        try sandbox.plugIn("other")
        try sandbox.write(
            ".bin/try", "#!/bin/bash\nvaultctl -q --fido2 list 2>&1 | grep error; exit $PIPESTATUS", mode: 0o755)
        try sandbox.check(
            """
            $ vaultctl -q $KEY config set wipe-after-failures 3; for _ in 1 2 3 4 5 6; do VAULTCTL_FIDO2_DEVICE=other try; done | uniq
            vaultctl: error: that security key does not open this vault
            exit 5
            $ ls other.log vault/attempts 2>&1 | grep -c 'No such'
            2
            exit 2
            $ echo refuse >security-key.finger; try
            vaultctl: error: the security key refused the touch
            exit 4
            $ echo expire >security-key.finger; try
            vaultctl: error: the security key was not touched in time
            exit 4
            $ VAULTCTL_FIDO2_DEVICE=pw try
            vaultctl: error: 'pw' does not answer as a security key
            exit 4
            $ echo unplug >security-key.finger; try; try
            vaultctl: error: the security key was unplugged
            vaultctl: error: no security key is plugged in
            exit 4
            $ vaultctl $KEY -a presence get a
            hunter2
            """)
    }

    @Test func aKeyThatWaitsForEverIsGivenUpOnAndCtrlCCancels() throws {
        let sandbox = try Sandbox.withSecurityKey()
        try sandbox.write("security-key.finger", "hang")
        let waits = { (count: Int) in
            try sandbox.wait(for: "the key") {
                (try? sandbox.read("security-key.log"))?.count(where: { $0 == 10 }) == count
            }
        }
        let session = try sandbox.terminal(["--fido2", "--quiet", "list"])
        try session.expect("Touch the security key for slot touch.")
        try waits(1)
        session.control("C")
        #expect(try session.wait().signal == 2)
        try waits(2)
        #expect(try sandbox.read("security-key.log").text == "hang\ncancelled\n")

        // The clock leaps once the key waits, so that nothing before that is hurried.
        try sandbox.plugIn()
        try sandbox.write("clock", "+0")
        let command = try sandbox.start(
            shell:
                "FAKETIME_TIMESTAMP_FILE=clock FAKETIME_NO_CACHE=1 faketime -f +0 env -u FAKETIME vaultctl -q --fido2 list"
        )
        try waits(3)
        try sandbox.shell("echo +100 >clock.new; mv clock.new clock").succeeded()
        let outcome = try command.wait()
        #expect(
            outcome.status == 4
                && outcome.stderr.hasPrefix("vaultctl: error: the security key was not touched in time"))
    }

    @Test func aPINIsAskedForEachTryAndNeverSentAgain() throws {
        let sandbox = try Sandbox.withVault(classes: [.presence, .device])
        try sandbox.plugIn("security-key", "--pin", "123456")
        try sandbox.check(
            """
            $ vaultctl $KEY slot add touch --fido2 --fido2-pin --json | jq -c '[.kind, .pin]'; rm security-key.log
            tty> 123456
            ["security-key",true]
            $ vaultctl --fido2 -a presence list; rm security-key.log
            tty> 123456
            $ vaultctl --fido2 log --all
            tty> 654321
            2> vaultctl: error: wrong PIN; 7 more will block the security key
            2> vaultctl: hint: ...
            exit 5
            $ vaultctl --fido2 list
            tty> 12
            2> vaultctl: error: a PIN has 4 to 63 bytes, so this one was not sent to the security key
            2> vaultctl: hint: try again
            exit 2
            $ vaultctl --fido2 list 2>&1 | grep error; cat security-key.log
            vaultctl: error: the security key needs its PIN
            wrong pin
            $ vaultctl --fido2 list 2>/dev/null; vaultctl --fido2 log --all 2>&1 | grep error; wc -l <security-key.log; ls vault | grep -c attempts
            tty> 654321
            tty> 654321
            vaultctl: error: ...the security key takes no more PINs for now
            3
            0
            exit 1
            """)
    }

    @Test func aKeyWithAPINCanHaveASlotThatNeedsNone() throws {
        let sandbox = try Sandbox.withVault()
        try sandbox.plugIn("security-key", "--pin", "123456")
        try sandbox.check(
            """
            $ vaultctl -q $KEY slot add touch --fido2
            tty> 123456
            $ vaultctl -q --fido2 verify
            """)
    }

    @Test(arguments: [
        ("u2f", false, "lacks FIDO2's hmac-secret"), ("no-secret", false, "lacks FIDO2's hmac-secret"),
        ("no-touch", false, "answered without a touch"), ("one-secret", true, "the PIN would guard nothing"),
        ("always-pin", false, "a fingerprint every time"), ("fingerprint", false, "a fingerprint every time"),
        ("fingerprint", true, nil), ("hides", true, "hides its credentials"), ("always-pin", true, nil),
        ("always-touch", true, nil),
    ])
    func aKeyGetsASlotOnlyIfItGuardsIt(flaw: String, usesPIN: Bool, refusal: String?) throws {
        let sandbox = try Sandbox()
        try sandbox.plugIn("key", "--flaw", flaw, "--pin", "123456")
        let keys = FIDO2Keys(holder: Holder(), paths: [sandbox.path("key")])
        do {
            let slot = try keys.enroll(.securityKeySlot, usesPIN: usesPIN, beside: [], created: Timestamp(seconds: 1))
            #expect(refusal == nil)
            #expect(try keys.material(for: #require(slot.slot.securityKey), of: .securityKeySlot) != nil)
        } catch let error as VaultError {
            #expect(error.kind == .usage && error.problem.bytes.holds(refusal ?? "no error"), "\(error)")
        }
    }

    @Test func ofSeveralKeysOnlyTheRightOneIsTouchedOrGivenThePIN() throws {
        let sandbox = try Sandbox()
        for name in ["a", "b"] { try sandbox.plugIn(name, "--pin", "123456") }
        let both = FIDO2Keys(holder: Holder(), paths: ["gone", "a", "b"].map(sandbox.path))
        let enroll = { (keys: FIDO2Keys, slots: [Slot]) in
            try keys.enroll(.securityKeySlot, usesPIN: true, beside: slots, created: Timestamp(seconds: 1)).slot
        }
        #expect(try failure { _ = try enroll(both, []) } == .usage)
        let first = try enroll(FIDO2Keys(holder: Holder(), paths: [sandbox.path("a")]), [])
        try sandbox.shell("rm a.log").succeeded()
        let second = try enroll(both, [first])
        #expect(try failure { _ = try enroll(both, [first, second]) } == .conflict)
        try sandbox.shell("rm b.log").succeeded()
        #expect(try both.material(for: #require(second.securityKey), of: second.label) != nil)
        #expect(try sandbox.read("b.log").text == "right pin\ntouch\n" && !sandbox.exists("a.log"))
    }

    @Test func aKeyThatWillNotSayWhichSlotIsItsOwnIsTriedOnlyAloneAndGetsOnlyOne() throws {
        let sandbox = try Sandbox()
        try sandbox.plugIn("a", "--pin", "123456")
        try sandbox.plugIn("shy", "--pin", "123456", "--flaw", "always-touch")
        let keys = { (names: [String]) in FIDO2Keys(holder: Holder(), paths: names.map(sandbox.path)) }
        let enroll = { (name: String, slots: [Slot]) in
            try keys([name]).enroll(.securityKeySlot, usesPIN: true, beside: slots, created: Timestamp(seconds: 1)).slot
        }
        let first = try enroll("a", [])
        let second = try enroll("shy", [first])
        #expect(try failure { _ = try enroll("shy", [first, second]) } == .conflict)
        let opens = { (names: [String], slot: Slot) in
            try keys(names).material(for: #require(slot.securityKey), of: slot.label) != nil
        }
        #expect(try !opens(["shy"], first) && opens(["shy"], second))
        try sandbox.shell("rm shy.log").succeeded()
        #expect(try opens(["shy", "a"], first) && !opens(["shy", "a"], second) && !sandbox.exists("shy.log"))
    }

    @Test func aTouchThatIsMissedAtThePromptFailsNoOtherAccount() throws {
        let sandbox = try Sandbox.withSecurityKey()
        try sandbox.shell("vaultctl $KEY account add zone --protection device; echo expire >security-key.finger")
            .succeeded()
        let session = try sandbox.terminal(shell: "vaultctl log --all | cut -d ' ' -f 1 | uniq")
        try session.answer("security key: ", with: "")
        try session.answer("security key: ", with: passcode)
        let screen = try session.wait().screen
        #expect(screen.contains("zone") && screen.contains("account 'default': the security key was not touched"))
    }

    @Test func aVaultCanLiveOnSecurityKeysAloneAndIsToldWhatThatCosts() throws {
        let sandbox = try Sandbox()
        for name in ["security-key", "spare"] { try sandbox.plugIn(name) }
        try sandbox.check(
            """
            $ vaultctl -q init --fido2
            2> vaultctl: warning: security keys are now the only way in, and no backup can be sealed to one; ...
            $ vaultctl -q --fido2 export -o b.age 2>&1 | grep error; ls b.age 2>/dev/null
            vaultctl: error: the vault's only slots are security keys, and no backup can be sealed to one
            exit 2
            $ vaultctl -q slot add again --fido2
            tty> anything
            2> vaultctl: error: that security key opens slot 'security-key' already
            2> vaultctl: hint: plug in the new one
            exit 8
            $ vaultctl -q slot add recovery --write-key key --fido2; vaultctl -q --fido2 export -o b.age
            $ VAULTCTL_FIDO2_DEVICE=spare vaultctl -q --passcode-file key slot add spare --fido2
            $ VAULTCTL_FIDO2_DEVICE=spare vaultctl -q --fido2 slot remove recovery 2>&1 | grep -c 'only way in'
            1
            $ vaultctl -q --fido2 restore b.age --identity key --merge; vaultctl -q --fido2 verify
            """)
    }

    @Test func enterAtThePromptChoosesTheSecurityKey() throws {
        let sandbox = try Sandbox.withSecurityKey()
        let session = try sandbox.terminal(["-a", "presence", "get", "a"])
        try session.answer("each time.\nPasscode or key, or Enter for a security key: ", with: "")
        try session.expect("Touch the security key for slot touch.\nhunter2")
        try session.wait().succeeded()
    }

    @Test(.enabled(if: isRoot, "mounting needs root")) func aMachineWithoutTheLibraryIsToldWhatToInstall() throws {
        try Sandbox.withSecurityKey().check(
            #"""
            $ unshare -m bash -c 'mount --bind /dev/null "$(realpath "$(ldconfig -p | awk "/libfido2.so.1/ { print \$NF; exit }")")"
            > vaultctl $KEY -a presence get a; vaultctl --fido2 list'
            hunter2
            2> vaultctl: error: libfido2 1.9 or later is needed to reach a security key, and could not be loaded
            2> vaultctl: hint: install the package libfido2-1
            exit 11
            """#)
    }

    private struct Holder: KeyHolder {
        func pin(for purpose: PINPurpose) throws -> Secret { try Secret(copying: "123456".utf8) }
        func requestTouch(for purpose: TouchPurpose) {}
    }
}
