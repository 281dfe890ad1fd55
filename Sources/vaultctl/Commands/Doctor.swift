import Doctor
import VaultBasics
import VaultCore
import VaultSystem

struct DoctorCommand: Command {
    let name = "doctor"

    private let fix = Option("fix", "take away what the modes of the vault's files allow to others")
    private let ignore = Option("ignore", value: "CHECK", repeats: true, "leave out a check")

    var usage: Usage {
        Usage(
            summary: "Look for what weakens the vault, and say what to do",
            options: [fix, ignore],
            details: """
                It needs no credential and reads no item, so `verify` finds more damage. The checks are
                \(Finding.Check.allCases.map { "`\($0.rawValue)`" }.joined(separator: ", ")).

                It also suggests a trash, the newest format, a sync of queued changes, and what could move to a TPM. A suggestion is no problem,
                and does not change the exit code.
                """,
            examples: ["vaultctl doctor --fix", "vaultctl doctor --json --ignore swap"],
            exits: [.failed: "something was found, or another failure"], unlocks: false)
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let checks = Finding.Check.allCases.map(\.rawValue)
        if let unknown = arguments.all(ignore).first(where: { !checks.contains($0) }) {
            throw Arguments.invalid(unknown, for: ignore, remedy: "use one of: \(checks.joined(separator: ", "))")
        }
        let doctor = try Doctor(OpenVault.directory(at: context.vaultPath()), environment: context.environment)
        let (all, fixed) = try doctor.examine(fixing: arguments.has(fix))
        let findings = all.filter { !arguments.all(ignore).contains($0.check.rawValue) }
        let suggestions = try doctor.suggestions(askingTPM: !arguments.all(ignore).contains(Finding.Check.tpm.rawValue))
            .filter { !arguments.all(ignore).contains($0.check.rawValue) }
        let listed = { (findings: [Finding]) in
            JSON.array(
                findings.map {
                    ["check": JSON($0.check.rawValue), "problem": JSON($0.problem), "hint": JSON($0.remedy)]
                })
        }

        if fixed > 0 { context.console.note("mended the mode of \(fixed.counting("file"))") }
        try context.console.result([
            "ok": JSON(findings.isEmpty), "findings": listed(findings), "fixed": JSON(fixed),
            "suggestions": listed(suggestions),
        ]) {
            let width = Channel.standardOutput.columns ?? .max
            return (findings.map { ($0.check.rawValue, $0) } + suggestions.map { ("suggestion", $0) }).flatMap {
                wrap($1.problem, after: "\($0): ", indent: 2, width: width) + wrap($1.remedy, after: "  ", width: width)
            }
        }
        guard findings.isEmpty else {
            throw VaultError(
                .failed, "found \(findings.count.counting("problem"))",
                remedy: "follow the advice under each, or accept one with --ignore CHECK")
        }
        context.console.note("found no problem")
    }
}
