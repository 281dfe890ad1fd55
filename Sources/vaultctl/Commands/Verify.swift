import VaultBackup
import VaultBasics
import VaultCore
import VaultSystem

struct Verify: Command {
    let name = "verify"

    private let backup = Option("backup", value: "FILE", "check a backup in place of the vault")
    private let compare = Option("compare", "also check that the backup holds what the vault does")
    private let maxAge = Option("max-age", value: "DURATION", "fail if the backup is older")

    var usage: Usage {
        Usage(
            summary: "Check that the vault, or a backup, is whole",
            options: [backup, .identity, .signer, maxAge, compare],
            details: """
                This authenticates the keystore and every page, row and large value, of every account or of the one
                given with `--account`. It names each damaged item, and counts orphaned files, which are harmless.

                With `--backup` it reads the whole backup as `restore` would, needs no vault and writes nothing.
                `--compare` also checks accounts, classes, names, kept versions, bytes and fields against the vault,
                and lists the names that differ.

                It says which vault made the backup, and when. Anyone can make one for your recipient, so only `--signer`
                proves that. A backup from an earlier vaultctl is unsigned.
                """,
            examples: ["vaultctl verify", "vaultctl verify --backup backup.age --identity recovery.key --compare"],
            exits: [
                .notFound: "no such account", .conflict: "the backup differs from the vault, or is past --max-age",
                .damaged: "damaged, or not signed by --signer",
                .denied: "--compare was denied by policy",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        for option in [Option.identity, .signer, maxAge, compare] { try arguments.require(backup, for: option) }
        guard let path = arguments[backup] else { return try verifyVault(in: context) }
        let (limit, input) = try (arguments.period(maxAge), BackupInput(path, arguments, in: context))
        guard !arguments.has(compare) else { return try compareVault(with: input, maxAge: limit, in: context) }
        let account = try context.flaggedAccount()
        let reader = try input.open(for: "verifying")
        let tally = try reader.check()
        if let account, !tally.accounts.contains(account) {
            throw VaultError(
                .notFound, "the backup has no account \(account.quoted)",
                remedy: "leave out --account to see what it holds")
        }
        context.console.note("the backup is whole: \(tally.summary)")
        input.describe(reader.origin)
        let staleness = staleness(of: reader.origin, beyond: limit)
        try context.console.result(tally.json.adding(["ok": JSON(staleness == nil)]).adding(reader.origin.json))
        if let staleness { throw staleness }
    }

    /// A date far ahead would otherwise pass for fresh until then.
    private func staleness(of origin: BackupOrigin, beyond limit: Period?) -> VaultError? {
        guard let limit, origin.created.map({ abs(Clock.now() - $0) <= limit.seconds }) != true else { return nil }
        return VaultError(
            .conflict,
            "the backup is dated \(origin.created?.description ?? "nowhere"), which is over \(limit) from now",
            remedy: "find out why there is no newer one, and check the clocks", reason: "stale")
    }

    private func verifyVault(in context: Context) throws {
        let account = try context.flaggedAccount()
        let result = try Verifier(context.openVault()).run(only: account)
        let facts: JSON = [
            "ok": JSON(result.damage.isEmpty), "damaged": .array(result.damage.map(\.json)),
            "orphaned_files": JSON(result.orphans),
        ]
        try context.console.result(result.tally.json.adding(facts)) { result.damage.map(\.line) }
        if result.orphans > 0 {
            context.console.note("found \(result.orphans.counting("orphaned file")), which later writes clear away")
        }
        guard result.damage.isEmpty else {
            throw VaultError(
                .damaged, "the vault is damaged in \(result.damage.count.counting("place"))",
                remedy: .advice(.repair))
        }
        context.console.note("the vault is whole: \(result.tally.summary)")
    }

    private func compareVault(with input: BackupInput, maxAge: Period?, in context: Context) throws {
        let account = try context.flaggedAccount()
        let vault = try context.openVault()
        try vault.authenticate()
        let reader = try input.open(for: "comparing")
        let (tally, differences) = try Comparison.run(reader, with: vault, only: account)
        let staleness = staleness(of: reader.origin, beyond: maxAge)
        let listed = differences.map { difference -> JSON in
            [
                "account": JSON(difference.account.description), "name": JSON(difference.item?.description),
                "difference": JSON(difference.kind.rawValue),
            ]
        }
        try context.console.result(
            tally.json.adding(["ok": JSON(differences.isEmpty && staleness == nil), "differences": .array(listed)])
                .adding(reader.origin.json)
        ) {
            differences.map {
                "account \($0.account.quoted)\($0.item.map { ", item '\($0)'" } ?? ""): \($0.kind.rawValue)"
            }
        }
        guard differences.isEmpty else {
            throw VaultError(
                .conflict, "the backup is whole, but differs from the vault in \(differences.count.counting("place"))",
                remedy: "make a new backup with `vaultctl export`")
        }
        context.console.note("the backup is whole and matches the vault: \(tally.summary)")
        input.describe(reader.origin)
        if let staleness { throw staleness }
    }
}
