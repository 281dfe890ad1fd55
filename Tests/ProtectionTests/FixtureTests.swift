import TestSupport
import Testing
import VaultBasics

/// Files that an earlier version wrote. They are never made anew: a new format gets a new archive beside them.
///
/// Each holds a vault, the device secret of its machine, a backup, and the throwaway key that opens them.
@Suite struct FixtureTests {
    private let large = "seq 20000"

    private func unpack(_ format: Int) throws -> Sandbox {
        let sandbox = try Sandbox()
        try sandbox.run(["-xzf", Project.path("Tests/Fixtures/format-\(format).tar.gz")], program: "tar").succeeded()
        sandbox.environment["VAULTCTL_DIR"] = "vault"
        sandbox.environment["XDG_STATE_HOME"] = sandbox.path("state")
        sandbox.environment["VAULTCTL_PASSCODE"] = "ni\u{f1}o-azul"
        return sandbox
    }

    private var sharedContents: String {
        """
        $ for n in 1 2; do vaultctl get mail --version $n; done; vaultctl get mail --field user; vaultctl get mail/empty
        first
        second
        me
        $ vaultctl get large | cmp - <(\(large)); vaultctl -a service get token; vaultctl -a background get token
        for the service
        for the background
        $ vaultctl --json get cached | jq -r '.expires[:2]'; vaultctl account list | tr -s ' '
        21
        background after-first-unlock
        cron unless-open
        default complete (in use)
        service device
        """
    }

    @Test(arguments: [1]) func theVaultOpensWhole(format: Int) throws {
        try unpack(format).check(
            """
            $ vaultctl verify --passcode-file recovery.key; VAULTCTL_PASSCODE= vaultctl -a service list
            2> vaultctl: the vault is whole: 8 items ...
            token
            $ vaultctl --json log | jq -r '.entries[0] | [.command, .action, .names[0]] | join(" ")'
            put write mail
            \(sharedContents)
            $ vaultctl get bound; vaultctl -a cron get dump | cmp - <(\(large)); vaultctl get gone 2>/dev/null
            for this device
            exit 3
            $ printf again | vaultctl put gone; vaultctl -q rotate; vaultctl -q verify
            2> vaultctl: stored gone, version 3
            """)
    }

    @Test func aVaultOfFormat1MigratesWithItsFirstTrash() throws {
        try unpack(1).check(
            """
            $ echo v | vaultctl -q put new; vaultctl rm new; vaultctl --json status | jq .format
            1
            2> vaultctl: removed 1 item for good, as this account has no trash; ...
            $ vaultctl --json doctor 2>/dev/null | jq -c '[.suggestions[].check] | unique' || true
            ["format","trash"]
            $ vaultctl -q account set default --trash 7d; vaultctl --json status | jq .format
            2
            $ vaultctl -q rm large; vaultctl -q trash restore large; vaultctl -q verify
            \(sharedContents)
            """)
    }

    @Test func aVaultOfFormat2KeepsItsTrashAndWhatARepairFound() throws {
        try Sandbox.unpacking("undo", format: 2).check(
            """
            $ vaultctl -q verify; vaultctl get kept; vaultctl get spoiled 2>/dev/null; echo $?; vaultctl get spoiled --version 1
            alpha
            6
            older
            $ vaultctl -q trash restore small large; vaultctl get small --field user; vaultctl get large | cmp - <(\(large))
            jo
            $ vaultctl -q passcode --new-passcode-file pw; vaultctl --json repair --discard-damaged | jq .discarded_files
            1
            2> vaultctl: warning: account 'default' keeps damaged files under its old keys, ...
            """)
    }

    @Test(arguments: [1]) func theBackupRestoresWhole(format: Int) throws {
        try unpack(format).check(
            """
            $ rm -r vault state; vaultctl -q verify --backup backup.age --identity recovery.key
            $ vaultctl -q restore backup.age --kdf-memory 19 --kdf-passes 2; vaultctl -q verify --backup backup.age --compare
            2> vaultctl: warning: account '...' has class device, so it will open here with no credential
            \(sharedContents)
            """)
    }
}
