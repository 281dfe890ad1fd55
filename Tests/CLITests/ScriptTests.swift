import TestSupport
import Testing

@Suite struct ScriptTests {
    /// A machine on which only `present` is installed, and whose package tools only say what they were asked.
    private func machine(user: Int, tools: [String]) throws -> Sandbox {
        let scripts = [
            "id": "echo \(user)",
            "dpkg-query": """
            case "$4" in present) printf 'installed ' ;; removed) printf 'config-files ' ;; *) exit 1 ;; esac
            """,
            "apt-get": #"echo "apt-get $DEBIAN_FRONTEND $*""#,
            "sudo": #"printf 'sudo '; exec "$@""#,
        ]
        let sandbox = try Sandbox()
        for name in tools + ["id"] { try sandbox.write("tools/\(name)", "#!/bin/sh\n\(scripts[name]!)\n", mode: 0o755) }
        try sandbox.shell("ln -s /usr/bin/env tools/").succeeded()
        try sandbox.write("setup", Project.read("Scripts/packages.sh") + "set -eu; PATH=$SANDBOX/tools\n")
        return sandbox
    }

    @Test(arguments: [0, 1000]) func onlyMissingPackagesAreInstalledAfterOneUpdate(user: Int) throws {
        let apt = (user == 0 ? "" : "sudo ") + "apt-get noninteractive"
        try machine(user: user, tools: ["dpkg-query", "apt-get", "sudo"]).check(
            """
            $ source setup; install_packages present
            $ source setup; install_packages absent present removed; install_packages other
            2> Installing absent removed
            2> \(apt) ... update
            2> \(apt) ... install --yes --no-install-recommends absent removed
            2> Installing other
            2> \(apt) ... install --yes --no-install-recommends other
            """)
    }

    @Test func aMachineThatCannotInstallSaysWhatItNeeds() throws {
        try machine(user: 1000, tools: ["dpkg-query", "apt-get"]).check(
            """
            $ source setup; install_packages present absent
            2> There is no sudo here. Run this as root, then try again:
            2>   apt-get update && apt-get install absent
            exit 1
            """)
        try machine(user: 0, tools: ["dpkg-query"]).check(
            """
            $ source setup; install_packages present absent
            2> There is no apt-get here. Install these packages, then try again: absent
            exit 1
            """)
        try machine(user: 0, tools: []).check(
            """
            $ source setup; install_packages absent
            2> This is not Debian or Ubuntu, so nothing is installed. You need the equivalents of: absent
            """)
    }

    @Test func quickstartLeavesTheCallersVaultAndStateAlone() throws {
        let sandbox = try Sandbox.withVault()
        for script in ["Scripts/quickstart.sh", "Scripts/build.sh", "Scripts/portable.sh"] {
            try sandbox.write("a clone/\(script)", Project.read(script), mode: 0o755)
        }
        try sandbox.write("a clone/Scripts/packages.sh", "install_packages() { :; }\n")
        try sandbox.write(
            ".bin/swift", "#!/bin/sh\nmkdir -p .build/release && ln -s \"$SANDBOX/.bin/vaultctl\" .build/release/\n",
            mode: 0o755)
        try sandbox.check(
            """
            $ export VAULTCTL_ACCOUNT=mine VAULTCTL_PASSCODE_COMMAND=false VAULTCTL_PASSCODE=other
            $ state() { find . -path './a clone' -prune -o -type f -exec sha256sum {} + | sort; }
            > before=$(state)
            > 'a clone/Scripts/quickstart.sh' 2>&1 && test "$before" = "$(state)"
            ...
            hunter2
            ...
            Receipt for the wipe of a vault
            ...
            hunter2
            ...
            identical
            ...
            The program is at $SANDBOX/a clone/.build/release/vaultctl
            """)
    }
}
