import DBus
import Glibc
import TestSupport
import Testing
import VaultBasics
import VaultKeystore
import VaultSystem

/// A vault with an unlocked account `keychain`, and a private bus to serve it on.
final class Rig {
    static let tools = Project.path(".build/servers")
    static let isInstalled = ["git-credential-libsecret", "venv/bin/keyring"].allSatisfy {
        FileStatus(path: "\(tools)/\($0)") != nil
    }

    let sandbox: Sandbox
    let bus: PipedChild
    private(set) var server: PipedChild!

    /// Starts the server with `options`, unless they are nil. With `hasClock`, `advanceClock` moves the server's time.
    init(serving options: [String]? = [], hasClock: Bool = false) throws {
        sandbox = try Sandbox()
        try sandbox.write("key", Credential.generateKey().verbatim.value.exposed)
        // The limits are those of a real session bus. It can activate nothing but what a test puts in `services`.
        try sandbox.write(
            "bus.conf",
            """
            <busconfig>
              <type>session</type>
              <listen>unix:path=\(sandbox.path("the%20bus"))</listen>
              <servicedir>\(sandbox.path("services"))</servicedir>
              <policy context="default">
                <allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
              </policy>
              <limit name="max_incoming_bytes">1000000000</limit>
              <limit name="max_outgoing_bytes">1000000000</limit>
              <limit name="max_message_size">1000000000</limit>
              <limit name="max_connections_per_user">100000</limit>
            </busconfig>
            """)
        try sandbox.makeDirectory("services")
        sandbox.environment["DBUS_SESSION_BUS_ADDRESS"] = "unix:path=" + sandbox.path("the%20bus")
        sandbox.environment["PATH"]? += ":\(Self.tools)"
        sandbox.environment["PYTHON_KEYRING_BACKEND"] = "keyring.backends.SecretService.Keyring"
        sandbox.environment["VENV"] = "\(Self.tools)/venv/bin"
        bus = try sandbox.start(["--config-file=bus.conf", "--nofork", "--print-address"], program: "dbus-daemon")
        try withKey("init")
        try withKey("account add keychain")
        try withKey("unlock")
        try bus.expect("unix:")
        if let options { try serve(options, hasClock: hasClock) }
    }

    deinit { _ = try? sandbox.run(["lock", "--all"]) }

    /// Starts the server, in place of any other.
    func serve(_ options: [String] = [], hasClock: Bool = false) throws {
        if let server {
            server.signal(SIGTERM)
            #expect(try server.wait().status == 0)
            let client = try connect()
            try sandbox.wait(for: "the name to be free") { try !client.isServed }
        }
        var clock = ""
        if hasClock {
            try sandbox.write("clock", "+0")
            clock = "LD_PRELOAD=$(faketime -f +0 printenv LD_PRELOAD) FAKETIME_NO_CACHE=1 FAKETIME_TIMESTAMP_FILE=clock"
        }
        server = try sandbox.start(
            shell: "\(clock) exec vaultctl keychain serve " + options.map { "'\($0)'" }.joined(separator: " "))
        try server.expect("serving account")
    }

    /// Sets the server's clocks this far ahead of the real ones.
    func advanceClock(to seconds: Int) throws { try shell("echo +\(seconds) >clock.new && mv clock.new clock") }

    /// Runs a command of vaultctl with the vault's key.
    @discardableResult func withKey(_ command: String) throws -> String {
        try shell("vaultctl -q --passcode-file key \(command)")
    }

    /// Runs a script that must succeed, and returns its output.
    @discardableResult func shell(_ script: String) throws -> String { try sandbox.shell(script).succeeded().stdout }

    func connect() throws -> RawClient {
        try RawClient(#require(BusAddress(sandbox.environment["DBUS_SESSION_BUS_ADDRESS"] ?? "")))
    }

    /// The most memory that the server has had, in bytes.
    func peakMemory() throws -> Int {
        try #require(Int(shell("awk '/VmHWM/ { printf \"%d\", $2 }' /proc/\(server.pid)/status"))) << 10
    }
}

extension Trait where Self == ConditionTrait {
    static var needsClients: Self { .enabled(if: Rig.isInstalled, "run Scripts/test-servers.sh") }
    static var needsRoot: Self { .enabled(if: Process.userID == 0, "only root can do this") }
}
