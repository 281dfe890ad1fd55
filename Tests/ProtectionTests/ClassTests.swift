import Glibc
import TestSupport
import Testing
import VaultBasics
import VaultModel

@Suite struct ClassTests {
    enum State: CaseIterable {
        case neverUnlocked, unlocked, locked, lockedAll, timedOut, agentKilled, copiedElsewhere, unlockedElsewhere

        /// The statuses of `get`, `put` and `list`, for each class in turn.
        var expected: String {
            switch self {
            case .neverUnlocked, .lockedAll, .agentKilled: "444 404 444 000 444"
            case .unlocked, .unlockedElsewhere: "000 000 000 000 444"
            case .locked, .timedOut: "444 404 000 000 444"
            case .copiedElsewhere: "444 444 444 444 444"
            }
        }
    }

    @Test(arguments: State.allCases) func eachClassOpensWhenItShould(_ state: State) throws {
        let sandbox = try Sandbox.withVault(classes: Protection.allCases)
        let classes = Protection.allCases.map(\.description).joined(separator: " ")
        try sandbox.shell("for c in \(classes); do echo $c | vaultctl $KEY -a $c put old || exit; done").succeeded()
        try enter(state, in: sandbox)
        let outcome = try sandbox.shell(
            """
            for c in \(classes); do
                value=$(vaultctl -a $c get old); printf $?; [[ -z $value || $value == $c ]] || printf '?'
                echo new | vaultctl -a $c put new; printf $?
                vaultctl -a $c list >/dev/null; printf '%s ' $?
            done
            """)
        #expect(outcome.stdout == state.expected + " ")

        // A credential opens everything everywhere, and every write that was accepted is there.
        for (protection, statuses) in zip(Protection.allCases, state.expected.split(separator: " ")) {
            let names = try sandbox.shell("vaultctl $KEY -a \(protection) list").succeeded().stdout
            #expect(names == (Array(statuses)[1] == "0" ? "new\nold\n" : "old\n"))
        }
    }

    private func enter(_ state: State, in sandbox: Sandbox) throws {
        let unlock = { try sandbox.shell("vaultctl $KEY unlock \($0 as String)").succeeded() }
        switch state {
        case .neverUnlocked: break
        case .unlocked: _ = try unlock("")
        case .locked: _ = try unlock("&& vaultctl lock")
        case .lockedAll: _ = try unlock("&& vaultctl lock --all")
        case .timedOut:
            _ = try unlock("--timeout 1s")
            try sandbox.wait(for: "the timeout") { try sandbox.json("status")["unlocked"] == .bool(false) }
        case .agentKilled:
            _ = try unlock("")
            for pid in try sandbox.agents() { kill(pid, SIGKILL) }
            try sandbox.waitForNoAgent()
        case .copiedElsewhere, .unlockedElsewhere:
            // The original stays unlocked, and the other machine has a device secret of its own.
            _ = try unlock("&& cp -a vault copy")
            sandbox.environment["XDG_STATE_HOME"] = sandbox.path("elsewhere")
            sandbox.environment["VAULTCTL_DIR"] = sandbox.path("copy")
            try sandbox.shell(
                "vaultctl --vault other $KEY init && vaultctl --vault other $KEY account add d --protection device"
            ).succeeded()
            if state == .unlockedElsewhere { _ = try unlock("") }
        }
    }

    @Test func aChangeOfClassNeedsACredentialAndRotatesThatAccountAlone() throws {
        try Sandbox.withVault(classes: [.device]).check(
            """
            $ echo kept | vaultctl -q -a device put a; vaultctl $KEY -q unlock
            $ vaultctl account set device --protection complete 2>/dev/null
            exit 4
            $ vaultctl $KEY -q account set device --protection complete; vaultctl -a device get a
            kept
            $ vaultctl --json account list | jq -c '.accounts[] | [.name, .protection, .key_generation]'
            ["default","complete",1]
            ["device","complete",2]
            $ vaultctl -q lock; vaultctl -a device get a 2>/dev/null
            exit 4
            $ vaultctl $KEY -q account set device --protection device; vaultctl -a device get a
            kept
            $ vaultctl $KEY account set device --protection open
            2> vaultctl: error: 'open' is not valid for --protection
            2> vaultctl: hint: use one of: complete, unless-open, after-first-unlock, device, presence
            exit 2
            """)
    }

    @Test func classesSurviveARotationElsewhereAndARestore() throws {
        try Sandbox.withVault(classes: [.device, .unlessOpen]).check(
            """
            $ echo d | vaultctl -q -a device put a; echo before | vaultctl -q -a unless-open put a
            $ XDG_STATE_HOME=$PWD/elsewhere vaultctl $KEY -q rotate; test ! -e elsewhere
            $ vaultctl -a device get a; echo after | vaultctl -q -a unless-open put b
            d
            $ vaultctl $KEY -q export -o backup.age
            $ export XDG_STATE_HOME=$PWD/new VAULTCTL_DIR=restored
            $ vaultctl $KEY -q restore backup.age; vaultctl -a device get a; echo c | vaultctl -q -a unless-open put c
            d
            2> vaultctl: warning: account 'device' has class device, so it will open here with no credential
            $ for name in a b c; do vaultctl $KEY -a unless-open get $name; done
            before
            after
            c
            """)
    }

    @Test func revokingASlotRevokesItsAgentAndTheMachinesThatItMayHaveEnrolled() throws {
        try Sandbox.withVault(classes: [.device]).check(
            """
            $ vaultctl $KEY -q unlock; XDG_STATE_HOME=$PWD/thief vaultctl $KEY -q account add own --protection device
            $ vaultctl --passcode-file pw slot remove recovery 2>&1 | grep warning
            vaultctl: warning: the revoked credential had unlocked the vault, so that is now locked
            vaultctl: warning: class device now needs a credential on 1 other machine; ...
            $ vaultctl -a device list; XDG_STATE_HOME=$PWD/thief vaultctl -a device list 2>/dev/null
            exit 4
            """)
    }

    @Test func aDeviceOnlyItemStaysAtHome() throws {
        try Sandbox.withVault().check(
            """
            $ export VAULTCTL_PASSCODE_FILE=pw
            $ head -c 100000 /dev/urandom >large; echo early | vaultctl -q put own; echo plain | vaultctl -q put shared
            $ echo first | vaultctl -q put own --this-device-only --field user=me; echo second | vaultctl -q put own
            $ vaultctl -q put big --file large --this-device-only; vaultctl export -o backup.age
            2> vaultctl: exported 1 item ...
            2> vaultctl: warning: left out 2 items for this device only
            $ age -d -i key backup.age | grep -ac -e own -e big -e early; vaultctl -q verify --backup backup.age --compare
            0
            $ cp -a vault copy; export XDG_STATE_HOME=$PWD/elsewhere
            > for what in own 'own --version 1' 'own --field user' big; do vaultctl --vault copy get $what 2>/dev/null; echo $?; done
            > vaultctl --vault copy -q mv own moved && vaultctl --vault copy -q rotate && vaultctl --vault copy -q verify
            4
            4
            4
            4
            $ rm -r vault; mv copy vault; for n in 1 2 3; do vaultctl get moved --version $n; done; vaultctl get big | cmp - large
            early
            first
            second
            $ vaultctl -q rotate; vaultctl --json history big | jq -c '.versions[] | [.this_device_only, .item_key_generation]'
            [true,3]
            """)
    }

    @Test func aDamagedDeviceSecretIsNeverReplaced() throws {
        try Sandbox.withVault(classes: [.device]).check(
            """
            $ secret=$XDG_STATE_HOME/vaultctl/device-secret; stat -c %a $secret; echo x >>$secret; cp $secret before
            600
            $ vaultctl -a device list
            2> vaultctl: error: the device secret in '$SANDBOX/.local/state/vaultctl/device-secret' is damaged
            2> vaultctl: hint: ...
            exit 6
            $ echo v | vaultctl $KEY put a --this-device-only 2>/dev/null; echo $?; vaultctl $KEY -a device list
            6
            $ vaultctl wipe --all --yes >/dev/null; cmp before $XDG_STATE_HOME/vaultctl/device-secret
            """)
    }
}
