import Glibc
import TestSupport
import Testing

@Suite(.needsClients) struct StartTests {
    @Test func refusalsSayWhatToDo() throws {
        let rig = try Rig(serving: nil)
        try rig.sandbox.check(
            """
            $ vaultctl keychain serve -a work
            2> vaultctl: error: there is no account 'work'
            2> vaultctl: hint: make it with `vaultctl account add work`, or name another with --account
            exit 3
            $ vaultctl keychain serve --passcode-file key
            2> vaultctl: error: the keychain follows the vault's lock, and keeps no credential
            2> vaultctl: hint: ...
            exit 2
            $ env -u DBUS_SESSION_BUS_ADDRESS vaultctl keychain serve
            2> vaultctl: error: there is no session bus
            2> vaultctl: hint: start one with `dbus-run-session -- $SHELL`...
            exit 1
            $ DBUS_SESSION_BUS_ADDRESS=autolaunch: vaultctl keychain serve
            2> vaultctl: error: DBUS_SESSION_BUS_ADDRESS names no Unix socket
            2> vaultctl: hint: ...
            exit 2
            $ mkdir a; touch a/libsystemd.so.0; LD_LIBRARY_PATH=a:${LD_LIBRARY_PATH-} vaultctl keychain serve
            2> vaultctl: error: D-Bus needs libsystemd
            2> vaultctl: hint: install the package libsystemd0
            exit 11
            $ mkdir b; touch b/libcrypto.so.{3,1.1}; LD_LIBRARY_PATH=b:${LD_LIBRARY_PATH-} vaultctl keychain serve
            2> vaultctl: error: the keychain needs OpenSSL's libcrypto
            2> vaultctl: hint: install the package libssl3
            exit 11
            $ LD_DEBUG=files vaultctl list 2>&1 | grep -cE 'init: .*lib(systemd|crypto)'
            0
            exit 1
            """)
    }

    @Test func itServesOnlyTheAccountThatIsNamedOutright() throws {
        let rig = try Rig(serving: nil)
        try rig.shell("printf main | vaultctl put mail")
        rig.sandbox.environment["VAULTCTL_ACCOUNT"] = "default"
        try rig.serve()
        #expect(try rig.connect().search([]) == [])
        try rig.serve(["-a", "default"])
        #expect(try rig.connect().search([]).count == 1)
    }

    @Test func itDisplacesNobodyAndEndsWithTheBus() throws {
        let rig = try Rig(serving: nil)
        let provider = try rig.connect()
        // This provider would even let itself be replaced.
        try provider.bus.ask("RequestName", .string("org.freedesktop.secrets"), .uint32(1))
        try rig.sandbox.check(
            """
            $ timeout 60 vaultctl keychain serve
            2> vaultctl: error: the session bus has a Secret Service already
            2> vaultctl: hint: ...
            exit 8
            """)
        try provider.bus.ask("ReleaseName", .string("org.freedesktop.secrets"))
        try rig.serve()
        rig.bus.signal(SIGTERM)
        #expect(try rig.server.wait().status == 0)
    }

    @Test(.needsRoot) func itKeepsToItsOwnUser() throws {
        let rig = try Rig()
        try rig.connect().store("one", [("a", "1")])
        try rig.sandbox.check(
            """
            $ chmod 711 .; mkdir -m 777 theirs; sed 's|the%20bus|theirs/bus|' bus.conf >theirs/bus.conf; chmod 644 theirs/bus.conf
            $ setpriv --reuid 65534 secret-tool lookup a 1
            2> secret-tool: ...the keychain serves only its own user
            exit 1
            $ setpriv --reuid 65534 dbus-daemon --config-file theirs/bus.conf --nofork --print-address >theirs/address 2>&1 &
            > until grep -q unix: theirs/address; do sleep 0.01; done 2>/dev/null
            > DBUS_SESSION_BUS_ADDRESS=unix:path=theirs/bus timeout 60 vaultctl keychain serve
            2> vaultctl: error: the session bus belongs to another user
            2> vaultctl: hint: ...
            exit 2
            """)
    }

    @Test func theShippedFilesStartIt() throws {
        let (rig, files) = (try Rig(serving: nil), Project.path("Scripts/systemd"))
        try rig.shell("cp '\(files)/org.freedesktop.secrets.service' services")
        let client = try rig.connect()
        try client.bus.ask("ReloadConfig")
        try client.store("one", [])
        try rig.sandbox.check(
            """
            $ sed 's/^Type=dbus/Type=wrong/' '\(files)/vaultctl-keychain.service' >broken-keychain.service
            $ for unit in ./broken '\(files)/vaultctl'; do systemd-analyze --user --man=no verify "$unit-keychain.service" 2>&1 | grep -c keychain; done
            1
            0
            exit 1
            """)
    }
}
