import TestSupport
import Testing

@Suite struct BackupGuideTests {
    private let guide: Guide
    private let sandbox: Sandbox

    init() throws {
        guide = try Guide("docs/backups.md")
        sandbox = try Sandbox.withVault()
        try sandbox.check(
            """
            $ vaultctl -q account add work; echo tunnel | vaultctl -q -a work put vpn
            $ echo hunter2 | vaultctl -q put mail --field username=me@example.com
            $ head -c 100000 /dev/urandom | vaultctl -q put scan
            """)
    }

    private func damageTheScan() throws { try sandbox.shell("truncate -s -1 vault/accounts/*/blobs/*").succeeded() }

    @Test func aRestoreWithATypedKeySaysWhatOpensTheNewVault() throws {
        try sandbox.shell("vaultctl slot add old --write-key old.key && vaultctl export -o typed.age").succeeded()
        let key = try sandbox.shell("grep ^AGE old.key").succeeded().stdout.dropLast()
        let session = try sandbox.terminal(
            shell: "unset VAULTCTL_PASSCODE_FILE VAULTCTL_PASSCODE; vaultctl --vault new restore typed.age")
        try session.answer("Passcode or key of the backup: ", with: String(key))
        let screen = try session.wait().succeeded().screen
        #expect(
            screen.contains("the new vault opens with what you typed for the backup") && screen.contains("Recovery key")
        )
        #expect(try sandbox.shell("vaultctl --vault new --passcode-file old.key get mail").stdout == "hunter2\n")
    }

    @Test func everySectionDoesWhatItSays() throws {
        #expect(
            guide.sections == [
                "Make a backup", "Open it without vaultctl", "Restore", "Know who made it", "Back up on a timer",
                "Rehearse a restore", "Rescue a damaged vault",
            ])
        let outputs = try guide.sections.dropLast().map { try sandbox.follow(guide, section: $0).succeeded().stdout }
        #expect(outputs[1] == "hunter2\n")
        try sandbox.check(
            """
            $ vaultctl --vault restored -a work get vpn; vaultctl -a work-old get vpn
            tunnel
            tunnel
            $ ls vault-*.age | wc -l; ls -A "$TMPDIR"
            1
            """)

        try damageTheScan()
        let rescue = try sandbox.follow(guide, section: "Rescue a damaged vault").succeeded()
        #expect(rescue.stdout.contains("item 'scan'"))
        try sandbox.check(
            """
            $ vaultctl --vault rescued get mail
            hunter2
            $ vaultctl --vault rescued get scan | cmp - unpacked/accounts/default/values/scan
            """)
    }

    @Test func theRehearsalFailsOnADamagedVault() throws {
        try damageTheScan()
        #expect(try sandbox.follow(guide, section: "Rehearse a restore").status == 6)
    }

    @Test(arguments: ["export", "restore"]) func theRehearsalFailsIfItsVaultChangesAfter(_ step: String) throws {
        let meddling = """
            vaultctl() {
                command vaultctl "$@" || return
                case "$*" in
                    export*) [ \(step) != export ] || command vaultctl put mail --generate ;;
                    *" restore "*) [ \(step) != restore ] || command vaultctl "$1" "$2" put mail --generate ;;
                esac
            }

            """
        #expect(try sandbox.shell(meddling + guide.text(in: "Rehearse a restore")).status == 8)
    }
}
