import TestSupport
import Testing
import VaultBasics
import VaultSystem

/// A vault, and a way to run the scripts of docs/recipes.md that sees where their secrets go.
struct RecipeBench {
    static let password = "it's a $ecret-`1234`"
    /// Only root can trace vaultctl, which is not dumpable, or start cron.
    static var isReady: Bool {
        Process.userID == 0
            && ["aws", "compose", "cron", "kubectl"].allSatisfy { FileStatus(path: installed($0)) != nil }
    }

    static func installed(_ path: String) -> String { Project.path(".build/servers/\(path)") }

    let guide: Guide
    let sandbox: Sandbox

    init() throws {
        (guide, sandbox) = try (Guide("docs/recipes.md"), Sandbox.withVault(["shop/dev/db-password": Self.password]))
    }

    /// Makes a program that Scripts/test-servers.sh installed a command of the sandbox.
    func link(_ path: String) throws { try sandbox.shell("ln -s '\(Self.installed(path))' .bin").succeeded() }

    /// Adds the account that the page has for jobs, and takes the credential away.
    func leaveUnattended() throws {
        try sandbox.run(["account", "add", "jobs", "--protection", "device"]).succeeded()
        try sandbox.run(["-a", "jobs", "put", "shop/db-password"], input: Self.password).succeeded()
        sandbox.environment["VAULTCTL_PASSCODE"] = nil
    }

    /// Runs `script` and returns its output. Each of `secrets` must be seen to travel, and only through memory.
    @discardableResult func watch(_ script: String, for secrets: [String] = [password]) throws -> String {
        let options = "-f -y -qq --seccomp-bpf -s 65536 -e trace=execve,write,writev,pwrite64 -o trace"
        try sandbox.write("recipe", "set -euo pipefail\n" + script)
        let outcome = try sandbox.shell("strace \(options) bash recipe").succeeded()
        let calls = try sandbox.read("trace").text.split(separator: "\n")
        let memory = ["pipe:", "socket:", "/memfd:", sandbox.path(".run/")]
        for secret in secrets {
            let carriers = calls.filter { $0.contains(secret) }
            #expect(!carriers.isEmpty, "the trace never shows the secret")
            for call in carriers {
                let target = call.prefixMatch(of: /\d+ +\w*write\w*\(\d+<([^>]*)/)?.1 ?? ""
                #expect(memory.contains(where: target.hasPrefix), "\(call.prefix(200))")
            }
        }
        return outcome.stdout
    }
}
