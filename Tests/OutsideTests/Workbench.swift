import TestSupport
import Testing
import VaultBasics
import VaultSystem

/// A vault at `disk/vault`, which opens with the file `key`, and a directory `disk/out` for what commands write.
final class Workbench {
    /// What must be either all old or all new, however a command ends.
    struct State: Equatable {
        /// The accounts, slots and key generations, or nothing where there is no vault.
        var keystore: [String] = []
        /// A checksum of every name and kept version, as `age` and `tar` get them from a backup.
        var contents = ""
        var probed = ""
    }

    /// Whether to run the full counts. They suit a release binary, which is named; a debug one gets a sample.
    static let isThorough = Process.variable("VAULTCTL_TEST_BINARY") != nil

    let sandbox: Sandbox
    private var namespace: Child?

    /// Makes two accounts, with small values, a value that is just large enough for a file, and old versions.
    init(unprivileged: Bool = false) throws {
        sandbox = try Sandbox(unprivileged: unprivileged)
        sandbox.environment["VAULTCTL_DIR"] = sandbox.path("disk/vault")
        sandbox.environment["VAULTCTL_PASSCODE_FILE"] = sandbox.path("key")
        var random = SeededGenerator(seed: 1)
        try sandbox.write("large", random.bytes(70_000))
        try sandbox.write("larger", random.bytes(140_000))
        try run(
            """
            mkdir -p disk/out
            age-keygen -o key
            vaultctl init
            vaultctl account add work --keep 1
            echo first | vaultctl put small
            echo second | vaultctl put small
            vaultctl -a work put large < large
            """)
    }

    /// Runs a script that may fail.
    func attempt(_ script: String) throws -> Outcome {
        guard let namespace else { return try sandbox.shell(script) }
        return try sandbox.run(
            ["-m", "-t", "\(namespace.pid)", "-w", "bash", "--norc", "-o", "pipefail", "-c", script], program: "nsenter"
        )
    }

    /// Runs a script whose every command must succeed, and returns its output.
    @discardableResult func run(_ script: String) throws -> String {
        try attempt("set -e\n" + script).succeeded().stdout
    }

    func json(_ script: String) throws -> JSON { try JSON(parsing: run(script).bytes[...]) }

    /// Runs `script` in a new mount namespace, and every later script there too.
    func mount(_ script: String) throws {
        let holder = try sandbox.start(
            ["-m", "bash", "-ec", script + "\necho mounted; read"], program: "unshare", holdingInput: true)
        try holder.expect("mounted")
        namespace = holder
    }

    /// Keeps a copy of `disk`, which the script `rewind` puts back.
    func save() throws { try run("cp -a disk saved") }
    static let rewind = "rm -rf disk/*; cp -a saved/. disk"

    /// The state, and a count of orphaned files. It throws unless there is no vault or `verify` passes.
    func inspect(probe: String = "") throws -> (state: State, orphans: Int) {
        let outcome = try attempt(
            """
            set -e
            vaultctl status --json
            vaultctl verify --json || exit 1
            vaultctl export -o - | \(Self.summarize) || exit 1
            \(probe)
            """)
        if outcome.status == VaultError.Kind.noVault.rawValue, outcome.stdout.isEmpty { return (State(), 0) }
        let lines = try outcome.succeeded().stdout.split(separator: "\n").map(String.init)
        let (status, report) = try (JSON(parsing: lines[0].bytes[...]), JSON(parsing: lines[1].bytes[...]))
        let generation = { (json: JSON) in try #require(json["key_generation"]?.int) }
        let accounts = try #require(status["accounts"]?.elements).map {
            try "account \(#require($0["name"]?.string)), generation \(generation($0))"
        }
        let slots = try #require(status["slots"]?.elements).map { try "slot \(#require($0["label"]?.string))" }
        let state = State(
            keystore: ["generation \(try generation(status))"] + accounts + slots, contents: lines[2],
            probed: lines[3...].joined(separator: ", "))
        return (state, try #require(report["orphaned_files"]?.int))
    }

    /// Reduces the backup on its input to a checksum that no time or random id affects.
    static let summarize = "age -d -i key | tar xvO --exclude='manifest*' --exclude=signature.json 2>&1 | cksum"

    /// The drafts, journals, markers and temporary files that are lying about.
    func litter() throws -> String {
        try run("find disk .tmp -mindepth 1 -name 'keystore.*' -o -name '*-journal' -o -name 'work-*' -o -name '.*'")
            + run("ls -A .tmp")
    }
}

extension Trait where Self == ConditionTrait {
    static var needsAge: Self { .enabled(if: succeeds("command -v age age-keygen"), "needs age") }
    static var needsStrace: Self { .enabled(if: succeeds("strace -o /dev/null true"), "needs strace, and ptrace") }
    static var needsMounts: Self {
        .enabled(if: succeeds("unshare -m mount -t tmpfs none .tmp"), "needs root, and mount namespaces")
    }
}

private func succeeds(_ script: String) -> Bool { (try? Sandbox().shell(script).status) == 0 }
