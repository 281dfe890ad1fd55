import Store
import TestSupport
import Testing
import VaultBasics
import VaultCore
import VaultCrypto
import VaultKeystore
import VaultModel
import VaultSystem

@testable import BackupPlans

@Suite struct PlanTests {
    private func planned(_ options: String = "") throws -> Sandbox {
        let sandbox = try Sandbox.withVault()
        try sandbox.shell(
            """
            set -e; vaultctl account set default --protection device; echo one | vaultctl put mail; age-keygen -o id; age-keygen -y id >to
            vaultctl backup add nightly --to out --recipient to \(options); vaultctl backup list --json | jq -r .signer >signer
            printf '#!/bin/sh\\nexec env -u VAULTCTL_PASSCODE -u VAULTCTL_PASSCODE_FILE vaultctl -q --no-input "$@"\\n' >.bin/alone; chmod +x .bin/alone
            """
        ).succeeded()
        return sandbox
    }

    @Test func aRunNeedsNoCredentialAndIsSignedForTheVault() throws {
        try planned().check(
            """
            $ alone $(sed -n 's/^ExecStart=.*vaultctl //p' '\(Project.path("Scripts/systemd/vaultctl-backup.service"))'); vaultctl -q rotate; alone backup run
            $ for f in out/*; do vaultctl -q --json verify --backup $f --identity id --signer $(cat signer) | jq -r .plan; done; vaultctl --json export -o e.age 2>/dev/null | jq -r .signer | cmp - signer
            nightly
            nightly
            $ vaultctl verify --backup $(ls out/* | head -1) 2>/dev/null; echo $?; for c in 'add x --to out --recipient to' 'remove nightly'; do alone backup $c 2>/dev/null; echo $?; done
            5
            4
            4
            $ vaultctl -q backup remove nightly; alone backup run 2>/dev/null; echo $?; ls out | wc -l
            3
            2
            """)
    }

    @Test func noAccountIsLeftOutInSilence() throws {
        try planned("--keep-last 1").check(
            """
            $ alone backup run; vaultctl -q account add work; alone backup run; ls out | wc -l
            2> vaultctl: error: plan 'nightly': the backup lacks account 'work', which is newer than the plan
            2> vaultctl: hint: ...
            2
            $ vaultctl -q backup add nightly --to out --recipient to --keep-last 1 --force; alone backup run
            2> vaultctl: error: account 'work': the vault is locked
            2> vaultctl: hint: ...
            exit 4
            $ rm vault/accounts/*/plans; touch $(dirname $(ls -t vault/accounts/*/*.db | tail -1))/plans; alone backup run nightly 2>/dev/null; echo $?; vaultctl -q backup run; ls out | cut -d - -f 3
            4
            000003
            """)
    }

    @Test func aWipedAccountKeepsItsLastBackupAndAWipeLeavesNothing() throws {
        try planned().check(
            """
            $ vaultctl -q account add work; vaultctl -q backup add nightly --to out --recipient to --keep-last 1 --force; vaultctl -q backup run
            $ vaultctl -q wipe --account work --yes >/dev/null; echo $?; alone backup run 2>/dev/null; echo $?; ls out | wc -l
            0
            8
            2
            $ vaultctl -q wipe --all --yes >/dev/null && test ! -e vault
            """)
    }

    /// Whoever has the device secret can rewrite the plan in a `device` account, but that exports no other.
    @Test func aPlanForgedInOneAccountReachesNoOther() throws {
        let (disk, out) = (SimulatedDisk(), try Sandbox())
        let (key, thief) = try (Credential.generateKey(), Credential.generateKey())
        let slot = try NewSlot(Label("key", as: "label"), credential: key, created: Clock.now())
        let vault = try VaultCreation(slots: [slot], environment: Environment()).create(in: disk.root)
        try AccountManager(vault).add(Label("weak", as: "label"), protection: .complete)
        let (owner, other) = (key.keys[0].recipient.description, thief.keys[0].recipient.description)
        let terms = try PlanTerms(
            label: Label("n", as: "label"), destination: StoreAddress(out.path("."), endpoint: nil, region: nil),
            recipients: [owner],
            retention: Retention([:]), isForOneAccount: false)
        _ = try Planner(vault).add(terms, for: nil, replacing: false)
        let record = try PlanRecord(of: vault.account(Label("weak", as: "label")))
        try record.update { $0?.replacing(owner.bytes, with: other.bytes) }
        for plan in try Plan.list(record.read()) + Planner(vault).plans().plans {
            #expect(#expect(throws: VaultError.self) { try Planner(vault).run(plan) }?.kind == .conflict)
        }
        #expect(try out.shell("ls | grep -c age").stdout == "0\n")
    }

    @Test func noEditOfAFileAddsARecipient() throws {
        try planned().check(
            """
            $ ! grep -rF "$(cat to)" vault; age-keygen -o thief 2>/dev/null; vaultctl -q --vault theirs init; vaultctl -q --vault theirs backup add nightly --to out --recipient "$(age-keygen -y thief)"
            $ cp -a vault honest; for f in theirs/accounts/*/*; do rm -r vault; cp -a honest vault; cp -a $f vault/accounts/*/; for db in vault/accounts/*/*.db; do [[ $f = *.db && $db != */${f##*/} ]] && cp $f $db; done; alone backup run 2>/dev/null; done; ls out | wc -l | grep -vc '^0'
            1
            $ for f in out/*; do age -d -i thief $f 2>/dev/null | wc -c || true; done | uniq
            0
            """)
    }

    @Test func aYearOfNightsKeepsWhatTheRulesSay() throws {
        let (disk, out) = (SimulatedDisk(), try Sandbox())
        let (key, start) = (try Credential.generateKey(), try #require(Timestamp(rfc3339: "2027-01-01T03:00:00Z")))
        var environment = Environment()
        let clock = Monitor(start)
        (environment.now, environment.reserveSize) = ({ clock.update { $0 } }, 16)
        let slot = try NewSlot(Label("key", as: "label"), credential: key, created: start)
        let planner = Planner(try VaultCreation(slots: [slot], environment: environment).create(in: disk.root))
        try out.shell("mkdir to; touch to/n-00000000-000001-20200101T000000Z.age to/notes").succeeded()
        let terms = try PlanTerms(
            label: Label("n", as: "label"), destination: StoreAddress(out.path("to"), endpoint: nil, region: nil),
            recipients: [key.keys[0].recipient.description],
            retention: Retention([.last: 2, .daily: 7, .weekly: 4, .monthly: 6]), isForOneAccount: false)
        let plan = try planner.add(terms, for: nil, replacing: false)
        for night in 0..<365 {
            // The clock leaps ahead in November and back in December, and the disk is away from 26 to 28 December.
            let leap = night == 320 ? 20 * 365 : night == 350 ? -50 * 365 : 0
            clock.update { $0 = start + (night + leap) * 86400 }
            guard !(359...361).contains(night), night % 50 != 7 else {
                try out.shell("mv to away").succeeded()
                #expect(#expect(throws: VaultError.self) { try planner.run(plan) }?.kind == .busy)
                try out.shell("mv away to").succeeded()
                continue
            }
            #expect(try planner.run(plan).problems.isEmpty)
        }
        // The leaps each stand for a month. 25 December ends the week before, and 19 December the one before that.
        let kept = try planner.backups(of: plan).map { $0.time.description.prefix(10) }
        #expect(
            kept
                == [
                    "2027-09-30", "2027-10-31", "2047-11-12", "2027-11-30", "1977-12-29", "2027-12-19", "2027-12-21",
                    "2027-12-22", "2027-12-23",
                    "2027-12-25", "2027-12-29", "2027-12-30", "2027-12-31",
                ].map { $0[...] }, "\(kept)")
        #expect(try out.shell("ls to | wc -l").stdout == "\(kept.count + 2)\n")
    }

    @Test func aFullDestinationLosesNothing() throws {
        try planned("--keep-last 1").check(
            """
            $ alone backup run; ls out >before; seq 99999 | alone put large; (ulimit -f 300; alone backup run 2>/dev/null); echo $?; ls -A out | cmp - before
            1
            """)
    }
}
