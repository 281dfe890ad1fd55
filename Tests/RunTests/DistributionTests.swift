import TestSupport
import Testing
import VaultBasics

@Suite struct DistributionTests {
    /// Whether the program under test is from `Scripts/build.sh --portable`.
    private static func isPortable() throws -> Bool {
        try !Sandbox().run([Sandbox.binary], program: "ldd").stdout.contains("libsodium")
    }

    @Test func theGuideToRunningIsTrue() throws {
        let guide = try Guide("docs/run.md")
        #expect(try Sandbox.withVault().follow(guide).succeeded().stdout == guide.text(of: "text"))
    }

    @Test func installsUpgradesAndUninstalls() throws {
        let sandbox = try Sandbox(unprivileged: true)
        // The checkout may be closed to the sandbox's user.
        for name in ["install", "release", "packages"] {
            try sandbox.write("Scripts/\(name).sh", Project.read("Scripts/\(name).sh"), mode: 0o755)
        }
        try sandbox.shell("cp -r '\(Project.path("Scripts/systemd"))' Scripts").succeeded()
        try sandbox.write("my tools/bin/other", "")
        try sandbox.write("my tools/share/man/man1/vaultctl-gone.1", "")
        try sandbox.check(
            #"""
            $ umask 077; for _ in 1 2; do Scripts/install.sh --prefix='~/my tools' --binary .bin/vaultctl; done | uniq | tail -n 2
            Installed vaultctl ... under $SANDBOX/my tools
            Add it to your PATH: ...
            $ cd 'my tools'; find . ! -type d \( ! -name 'vaultctl-*.1' -o -name '*gone*' -o -name '*run*' \) -printf '%P %m\n' | sort
            bin/docker-credential-vaultctl 777
            bin/other 600
            bin/vaultctl 755
            share/bash-completion/completions/vaultctl 644
            share/fish/vendor_completions.d/vaultctl.fish 644
            share/man/man1/vaultctl-run.1 644
            share/man/man1/vaultctl.1 644
            share/systemd/user/vaultctl-backup.service 644
            share/systemd/user/vaultctl-backup.timer 644
            share/systemd/user/vaultctl-keychain.service 644
            share/systemd/user/vaultctl-sync.service 644
            share/systemd/user/vaultctl-sync.timer 644
            share/vaultctl-units/org.freedesktop.secrets.service 644
            share/vaultctl-units/vaultctl-relay.service 644
            share/zsh/site-functions/_vaultctl 644
            $ PATH="$SANDBOX/my tools/bin:$PATH"; docker-credential-vaultctl version && man -w vaultctl
            docker-credential-vaultctl ...
            $SANDBOX/my tools/share/man/man1/vaultctl.1
            $ Scripts/install.sh --uninstall --prefix 'my tools' >/dev/null && find 'my tools' ! -type d
            my tools/bin/other
            $ Scripts/install.sh --uninstall
            2> vaultctl is not installed under $SANDBOX/.local. ...
            exit 1
            $ mkdir -p .local/share/vaultctl; touch .local/share/vaultctl/vaultctl-relay.service; Scripts/install.sh --binary .bin/vaultctl >/dev/null
            $ unset VAULTCTL_DIR XDG_DATA_HOME; age-keygen -o own.key 2>/dev/null; .local/bin/vaultctl -q init --passcode-file own.key; stat -c %a .local/share/vaultctl
            700
            $ Scripts/install.sh --prefix ''
            2> --prefix needs a path
            exit 2
            $ mkdir -m 500 closed; Scripts/install.sh --prefix closed/x
            2> Cannot write to $SANDBOX/closed. ...
            exit 1
            $ Scripts/install.sh --prefix new --binary /bin/true || test ! -e new
            2> /bin/true is not a vaultctl that runs here
            """#)
    }

    @Test(.enabled("only a portable program can be packaged") { try isPortable() })
    func thePackagesWorkForAnUnprivilegedUser() throws {
        let sandbox = try Sandbox(unprivileged: true)
        let made = try sandbox.withPrivileges {
            try sandbox.run(
                ["--binary", Sandbox.binary, "--output", "out"], program: Project.path("Scripts/package.sh"))
        }
        try made.succeeded()
        try sandbox.check(
            #"""
            $ dpkg-deb --field out/*.deb Depends
            libc6 (>= 2.28)
            $ dpkg-deb --contents out/*.deb | grep -cvE '^(drwxr-xr-x|-rwxr-xr-x|-rw-r--r--|lrwxrwxrwx) root/root'
            0
            exit 1
            $ dpkg-deb --extract out/*.deb deb && mkdir tar && tar -xzf out/*.tar.gz -C tar --strip-components 1
            $ test ! -e tar/share/vaultctl
            $ cmp deb/usr/bin/vaultctl tar/bin/docker-credential-vaultctl && ls deb/usr/share/zsh/*/_vaultctl
            deb/usr/share/zsh/vendor-completions/_vaultctl
            $ export PATH=$SANDBOX/deb/usr/bin:/usr/bin:/bin VAULTCTL_PASSCODE='a test passcode'
            $ man vaultctl | grep -c '^COMMANDS'
            1
            """#)
        try sandbox.shell("vaultctl init --recovery-key-file recovery.key").succeeded()
        try sandbox.replay(Guide("README.md"))
        sandbox.environment["VAULTCTL_DIR"] = sandbox.path("another")
        let guide = try Guide("docs/install.md")
        #expect(try sandbox.follow(guide).succeeded().stdout == guide.text(of: "text"))

        // The tarball again, under the oldest C library that it claims.
        _ = try sandbox.withPrivileges {
            try sandbox.shell("cp -r '\(Project.root)'/.build/glibc-*/*/sysroot/lib64 old && chmod -R a+rX old")
                .succeeded()
        }
        try sandbox.write(
            "wrapper/vaultctl",
            #"""
            #!/bin/sh
            exec "$SANDBOX"/old/ld-2*.so --inhibit-cache --library-path "$SANDBOX/old" "$SANDBOX/tar/bin/vaultctl" "$@"
            """#, mode: 0o755)
        try sandbox.check(
            """
            $ export PATH=$SANDBOX/wrapper:/usr/bin:/bin VAULTCTL_DIR=$SANDBOX/oldest; rm backup.age recovery.key
            $ vaultctl -q init --recovery-key-file recovery.key; vaultctl --version | grep -o 'glibc [0-9.]*'
            glibc 2.28
            """)
        try sandbox.replay(Guide("README.md"))
    }

    @Test func aProgramThatNeedsMoreThanTheFloorIsNotPackaged() throws {
        let sandbox = try Sandbox()
        try sandbox.write("main.c", #"int puts(const char *); int main(void) { puts("vaultctl 0.1.0"); }"#)
        try sandbox.check(
            """
            $ clang main.c -o later -Wl,--no-as-needed -lsodium; \(Project.path("Scripts/package.sh")) --binary later --output out
            2> $SANDBOX/later needs more than glibc 2.28: libsodium.so.23 GLIBC_2.34. Build it with ...
            exit 1
            $ test ! -e out
            """)
    }
}
