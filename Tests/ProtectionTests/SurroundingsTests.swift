import TestSupport
import Testing
import VaultBasics

/// Timers, logouts, low limits and network file systems.
@Suite struct SurroundingsTests {
    private func sharedVault() throws -> Sandbox {
        let sandbox = try Sandbox.withVault()
        try sandbox.shell("mkdir store && vaultctl $KEY remote add $PWD/store").succeeded()
        return sandbox
    }

    @Test func syncDoesNotKeepTheVaultUnlocked() throws {
        // The time left only ever grows if something counted as use.
        try sharedVault().check(
            """
            $ vaultctl $KEY -q unlock; left() { vaultctl --json status | jq .locks_in_seconds; }
            > until (($(left) < 898)); do sleep .2; done; vaultctl -q sync; (($(left) < 898)); echo $?; vaultctl -q lock
            0
            """)
    }

    @Test func theLogCallsASendASync() throws {
        try sharedVault().check(
            """
            $ echo v | vaultctl $KEY -q put a; vaultctl $KEY -q sync; vaultctl $KEY get a
            v
            $ vaultctl $KEY --json log --name a | jq -r '.entries[] | .command + " " + .action'
            put write
            sync sync
            get read
            """)
    }

    @Test func rotateSaysWhetherItKeptTheSyncKeys() throws {
        try sharedVault().check(
            """
            $ vaultctl $KEY -q account add old; vaultctl $KEY rotate
            2> vaultctl: account 'default' has new sync keys, which take over at its next `vaultctl sync`
            2> vaultctl: replaced every key, and encrypted every value anew
            $ vaultctl $KEY -q sync; vaultctl $KEY -q -a old remote add store --format 1; vaultctl $KEY rotate
            2> vaultctl: account 'default' has new sync keys, ...
            2> vaultctl: warning: account 'old' keeps its sync keys, ...
            2> vaultctl: replaced every key but the sync keys, and encrypted every value anew
            $ vaultctl $KEY -q sync; vaultctl $KEY --json rotate --scope keys 2>/dev/null | jq -c .kept_sync_keys
            ["old"]
            """)
    }

    @Test func aLogoutLocksEverythingAsTheHelpSays() throws {
        let sandbox = try Sandbox.withVault(classes: [.afterFirstUnlock])
        try sandbox.check(
            """
            $ vaultctl $KEY -q unlock; vaultctl -q lock; vaultctl -a after-first-unlock list
            $ rm -r $XDG_RUNTIME_DIR; vaultctl -a after-first-unlock list 2>/dev/null
            exit 4
            $ vaultctl help account add | tr -s ' \\n' ' ' | grep -o 'your last logout'; vaultctl -q lock --all
            your last logout
            """)
    }

    @Test func workOnEveryAccountNeedsFewDescriptors() throws {
        try Sandbox.withVault().check(
            """
            $ export VAULTCTL_PASSCODE_FILE=key
            $ for n in $(seq 40); do vaultctl -q account add a$n; done
            $ ulimit -n 32; vaultctl -q rotate && vaultctl -q export -o backup && vaultctl -q restore backup && vaultctl -q verify
            """)
    }

    /// A preloaded library calls every file system NFS, and another boot id makes another machine.
    @Test(.enabled(if: isRoot)) func twoMachinesTakeTurnsOnANetworkFileSystem() throws {
        let sandbox = try Sandbox.withVault()
        try sandbox.write(
            "nfs.c",
            "#include <sys/vfs.h>\nint fstatfs(int file, struct statfs *found) { found->f_type = 0x6969; return 0; }\n")
        try sandbox.write("boot", "01234567-89ab-cdef-0123-456789abcdef\n")
        try sandbox.check(
            """
            $ clang -shared -fPIC -o nfs.so nfs.c; mkfifo input started; vaultctl $KEY -q account add spare
            $ export LD_PRELOAD=$PWD/nfs.so VAULTCTL_PASSCODE_FILE=key
            $ elsewhere() { unshare -m sh -c 'mount --bind boot /proc/sys/kernel/random/boot_id && exec "$@"' - "$@"; }
            > vaultctl -q put slow --from-command -- sh -c 'echo >started; cat input' & read <started
            > echo v | vaultctl -q put here; echo v | elsewhere vaultctl put there; echo $?
            > elsewhere vaultctl wipe --account spare --yes >/dev/null; echo $?
            > echo v >input; wait; elsewhere vaultctl list
            2> vaultctl: error: another machine is using the vault, which a network file system cannot do safely
            2> vaultctl: hint: ...
            7
            0
            here
            slow
            """)
    }
}
