import TestSupport
import Testing

@Suite struct MemoryLimitTests {
    /// A thread's stack would take the room that the work needs, and Swift aborts when an allocation fails.
    @Test(arguments: ["rotate", "export --force -o backup.age", "get large >copy"])
    func aTightLimitStartsNoThread(command: String) throws {
        let sandbox = try Sandbox.withVault()
        try sandbox.check(
            """
            $ seq -f 'K%g=v' 1000 | vaultctl -q import --format dotenv - 2>/dev/null; head -c 2M /dev/zero | vaultctl -q put large
            $ for limit in d v; do (ulimit -$limit 1048576; strace -qq -o trace -e clone,clone3 vaultctl -q \(command)) && wc -l <trace; done
            0
            0
            $ strace -qq -o trace -e clone,clone3 vaultctl -q \(command) && { test -s trace || test $(nproc) = 1; }
            """)
    }
}
