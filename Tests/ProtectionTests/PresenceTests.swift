import Synchronization
import TestSupport
import Testing
import VaultBasics
import VaultCore
import VaultKit
import VaultModel

@testable import VaultKeystore

/// Class `presence`, which only a credential opens. `ClassTests` has it in every state of the lock.
@Suite struct PresenceTests {
    @Test func noKeyThatTheAgentOrTheDeviceSecretCanHoldOpensIt() throws {
        let sandbox = try Sandbox.withVault(classes: Protection.allCases)
        let environment = Environment()
        let live = try LiveKeystore(in: OpenVault.directory(at: sandbox.path("vault")), environment: environment)
        let keyring = try Keyring(
            for: live, credentials: CredentialSource(Credential(file: sandbox.path("key"))), others: [])
        let keystore = try live.current()
        // These are what `unlock` sends to the agent, and they include the device secret's.
        let held = try keyring.classKeys(of: keystore).values
        for record in keystore.accounts {
            let fitting = held.count { (try? record.open(with: $0, in: keystore.id)) != nil }
            #expect(fitting == (record.protection == .presence ? 0 : 1), "\(record.name)")
        }
    }

    @Test func itTakesACredentialWhateverIsUnlocked() throws {
        try Sandbox.withVault(classes: [.device]).check(
            """
            $ vaultctl $KEY -q unlock; echo v | vaultctl -q put a; vaultctl account add p --protection presence
            2> vaultctl: error: an account of class presence needs a credential each time
            2> vaultctl: hint: run it on a terminal, or use --passcode-file PATH, --passcode-command CMD or VAULTCTL_PASSCODE
            exit 4
            $ vaultctl status --json | jq .format; vaultctl $KEY -q account set default --protection presence; vaultctl status --json | jq .format
            2
            3
            $ vaultctl get a 2>/dev/null; echo $?; vaultctl account set default --protection complete 2>/dev/null
            4
            exit 4
            $ vaultctl $KEY -q rotate; vaultctl get a 2>/dev/null
            exit 4
            $ vaultctl get a
            tty> \(passcode)
            v
            $ vaultctl $KEY account add c -q; vaultctl $KEY cp a a --to-account c 2>&1 | grep warning
            vaultctl: warning: it is less protected there: the class is complete, not presence
            $ vaultctl $KEY -a c cp a b --to-account default
            2> vaultctl: copied ...
            $ vaultctl $KEY -q export -o b.age; vaultctl $KEY -q --vault new restore b.age 2>/dev/null; vaultctl --vault new account list | grep default
            default  presence  (in use)
            $ vaultctl $KEY -q account set default --protection complete; vaultctl get a; vaultctl status --json | jq .format; vaultctl -q lock --all
            v
            2
            """)
    }

    @Test func aRestoreIntoAnEmptyAccountDoesNotWeakenIt() throws {
        try Sandbox.withVault().check(
            """
            $ v() { vaultctl $KEY -q "$@"; }; echo v | v put a; v export -o b.age; v wipe -a default --yes >/dev/null
            > v account add default --protection presence; v restore b.age; v get a; v account list
            v
            default  presence  (in use)
            """)
    }

    @Test func aSharedAccountThatGetsAStrongerClassGetsNewSyncKeys() throws {
        try Sandbox.withVault().check(
            """
            $ v() { vaultctl $KEY -q "$@"; }; v remote add store; epoch() { v remote show --json | jq .epoch; }; before=$(epoch)
            > v account set default --protection device; v sync; echo $(($(epoch) - before))
            > v account set default --protection presence; v sync; echo $(($(epoch) - before))
            0
            1
            """)
    }

    @Test func timersAreNotFailedByAnAccountThatTheyDoNotServe() throws {
        try Sandbox.withVault(classes: [.presence]).check(
            """
            $ vaultctl $KEY -q unlock; vaultctl $KEY -q remote add store; vaultctl -q sync --all --no-input
            $ vaultctl $KEY -q -a presence remote add store2; vaultctl $KEY -q sync --all; vaultctl -q sync --all 2>&1 | grep error
            vaultctl: error: account 'presence': an account of class presence needs a credential each time
            exit 4
            $ vaultctl $KEY -q backup add nightly --to b --recipient $(age-keygen -y key)
            2> vaultctl: warning: account 'presence' has class presence, so each run of its plans needs a credential
            $ vaultctl $KEY -q account set default --protection presence; vaultctl -q lock --all
            2> vaultctl: warning: account 'default' has class presence, so each run of its plans needs a credential
            """)
    }

    @Test func theLibraryOpensItWithATouchOrACredentialAndNothingElse() throws {
        let sandbox = try Sandbox.withSecurityKey()
        let path = sandbox.path("vault")
        #expect(try failure { _ = try Vault.open(at: path).openAccount("presence") } == .locked)
        let touches = Atomic(0)
        let key = try Credential.securityKey(
            device: sandbox.path("security-key"),
            willWaitForTouch: {
                touches.add(1, ordering: .relaxed)
            })
        for credential in [key, key, try Credential(text: passcode)] {
            let account = try Vault.open(at: path, credential: credential).openAccount("presence")
            #expect(try account.loadBytes(from: "a") == "hunter2\n".bytes)
        }
        let count = touches.load(ordering: .relaxed)
        #expect(try count == 2 && sandbox.read("security-key.log").text == "touch\ntouch\n")
        #expect(try failure { _ = try Vault.create(at: sandbox.path("new"), credential: key) } == .usage)
    }

    @Test func theArchivedVaultOpensWithItsSecurityKeys() throws {
        let sandbox = try Sandbox.unpacking("presence", format: 3)
        try sandbox.plugIn()
        try sandbox.plugIn("guarded", "--pin", "123456")
        try sandbox.check(
            """
            $ vaultctl -q --fido2 -a bank get pin; vaultctl -q verify
            4321
            $ VAULTCTL_FIDO2_DEVICE=guarded vaultctl --fido2 -a bank get pin
            tty> 123456
            4321
            $ python3 \(Project.path("Tests/Tools/read_vault.py")) vault key | jq -r .bank.items.pin.value | base64 -d
            4321
            """)
    }
}
