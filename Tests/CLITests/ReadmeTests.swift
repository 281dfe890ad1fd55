import Basics
import TestSupport
import Testing

@Suite struct ReadmeTests {
    @Test func theFirstSessionWorks() throws {
        let sandbox = try Sandbox(unprivileged: true)
        try sandbox.shell("age-keygen -o key").succeeded()
        sandbox.environment["VAULTCTL_PASSCODE_FILE"] = sandbox.path("key")
        let lines = try sandbox.follow(Guide("README.md")).succeeded().stdout.split(separator: "\n")
        #expect(lines.first == "a secret")
        #expect(try sandbox.run(["get", "db/password"]).stdout == lines[1])
    }
}
