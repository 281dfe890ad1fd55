import BackupPlans
import Store
import VaultBasics
import VaultCore
import VaultKeystore
import VaultModel

struct BackupAdd: Command {
    let name = "backup add"

    private let destination = Option("to", value: "DIR|s3://...", "where the backups go")
    private let replace = Option("force", "replace the plan of that label, and take over its backups")
    private let rules = Retention.Rule.allCases.map { rule in
        let unit = [Retention.Rule.daily: "days", .weekly: "weeks", .monthly: "months"][rule]
        return (
            rule,
            Option(
                "keep-\(rule)", value: "N",
                unit.map { "keep the last backup of each of N \($0)" } ?? "keep the last N backups")
        )
    }

    var usage: Usage {
        Usage(
            summary: "Plan backups that run with nobody there",
            operands: ["LABEL"],
            options: [destination, .recipient] + rules.map(\.1) + [replace, StoreOptions.endpoint, StoreOptions.region]
                + TrustOptions.all,
            exclusive: TrustOptions.exclusive,
            details: """
                A plan fixes the recipients, the destination and what to keep, for every account or for the one given
                with `--account`. This takes a credential. `vaultctl backup run` then needs only those accounts to be
                unlocked, and can seal to nobody else. Keep the recipients' keys off this machine.

                A backup stays if any `--keep` rule keeps it, and with no rule all stay. Days, weeks and months are in
                UTC, and only those that have a backup count. For a bucket, each run reads the `AWS_*` variables.
                """,
            examples: [
                "vaultctl backup add nightly --to /mnt/b --recipient team.txt --keep-daily 7"
            ],
            exits: [
                .notFound: "no such account", .conflict: "there is a plan of that label",
                .denied: "denied by policy or the bucket",
                .unsupported: "a recipient needs `age`, or a newer one",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let label = try Label(arguments.operands[0], as: "plan label")
        guard let url = arguments[destination], arguments.has(.recipient) else {
            throw VaultError(
                .usage, "a plan needs a destination and a recipient", remedy: "add --to DIR and --recipient KEY")
        }
        let counts = try rules.compactMap { rule, option in
            try arguments.integer(option, in: Retention.countRange).map { (rule, $0) }
        }
        let (options, recipients, account) = try (
            StoreOptions(arguments, url: url), Recipients.texts(in: arguments), context.flaggedAccount()
        )
        let vault = try context.openVault()
        try vault.authenticate()
        let terms = try PlanTerms(
            label: label, destination: options.settings(in: context, makingDirectory: true).address,
            recipients: recipients,
            retention: Retention(Dictionary(uniqueKeysWithValues: counts)), isForOneAccount: account != nil)
        let planner = Planner(vault)
        let plan = try planner.add(terms, for: account, replacing: arguments.has(replace))
        context.console.note("planned \(label); `vaultctl backup run` makes a backup")
        context.console.note("check each with --signer \(plan.certificate.vaultKey.bytes.hex)")
        for record in try vault.keystore().accounts(only: account) {
            context.console.warnIfNoTimerOpens(record, in: vault)
        }
        let json = try plan.json(in: planner)
        try context.console.result(json)
    }
}

struct BackupRun: Command {
    let name = "backup run"

    var usage: Usage {
        Usage(
            summary: "Make a backup by each plan, or by one",
            operands: ["[LABEL]"],
            details: """
                Once the new backup is whole and durable, it deletes those of that plan which no rule keeps. A run that
                fails deletes nothing. It does not put off the idle lock, so a timer may run it.
                """,
            examples: ["vaultctl backup run", "vaultctl backup run nightly --quiet --no-input"],
            exits: [
                .notFound: "there is no such plan", .locked: "an account is locked, and is named",
                .busy: "the destination cannot be reached", .conflict: "an account is newer than the plan, or is gone",
                .denied: "denied by policy or the bucket",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let label = try arguments.operands.first.map { try Label($0, as: "plan label") }
        let (planner, console) = (Planner(try context.openVault()), context.console)
        var (plans, problems) = try planner.plans(label)
        if plans.isEmpty {
            throw problems.first
                ?? VaultError(.notFound, "there is no backup plan", remedy: "make one with `vaultctl backup add`")
        }
        let results = try plans.compactMap { plan -> JSON? in
            let label = plan.terms.label
            do {
                let run = try planner.run(plan)
                console.note("wrote \(run.name): \(run.export.tally.summary)")
                if run.export.deviceOnlyItems > 0 {
                    console.note("left out \(run.export.deviceOnlyItems.counting("item")) for this device only")
                }
                if !run.deleted.isEmpty { console.note("deleted \(run.deleted.count.counting("earlier backup"))") }
                problems += run.problems.map { $0.about("plan \(label.quoted)") }
                return run.export.tally.json.adding(run.export.origin.json).adding([
                    "name": JSON(run.name.description), "deleted": JSON(run.deleted.map(\.description)),
                ])
            } catch let error as VaultError {
                if !problems.contains(error) { problems.append(error.about("plan \(label.quoted)")) }
                return nil
            }
        }
        try console.result(["backups": .array(results), "problems": .array(problems.map(\.json))])
        for other in problems.dropFirst() { console.detail(other.problem) }
        if let first = problems.first { throw first }
    }
}

struct BackupList: Command {
    let name = "backup list"

    var usage: Usage {
        Usage(
            summary: "List the backup plans, or one plan's backups",
            operands: ["[LABEL]"],
            details: "With a label it asks the destination, and prints the name of each backup, the newest last.",
            examples: ["vaultctl backup list", "vaultctl backup list nightly | tail -n 1"],
            exits: [.notFound: "there is no such plan", .busy: "the destination cannot be reached"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let label = try arguments.operands.first.map { try Label($0, as: "plan label") }
        let planner = Planner(try context.openVault())
        let (plans, failures) = try planner.plans(label)
        if label != nil {
            let backups = try planner.backups(of: plans[0])
            let listed = backups.map {
                ["name": JSON($0.description), "number": JSON($0.number), "created": JSON($0.time)] as JSON
            }
            let json = try plans[0].json(in: planner).adding(["backups": .array(listed)])
            return try context.console.result(json) {
                backups.map(\.description)
            }
        }
        let rows = try plans.map { plan in
            let rules = Retention.Rule.allCases.compactMap { rule in
                plan.terms.retention.counts[rule].map { "\($0) \(rule)" }
            }
            return [
                plan.terms.label.description, plan.terms.destination.description,
                try planner.accounts(of: plan).map(\.description).joined(separator: ", "),
                plan.terms.recipients.count.counting("recipient"),
                "keeps " + (rules.isEmpty ? "all" : rules.joined(separator: ", ")),
            ]
        }
        let listed = try plans.map { try $0.json(in: planner) }
        try context.console.result([
            "plans": .array(listed),
            "signer": JSON(plans.first?.certificate.vaultKey.bytes.hex),
        ]) { columns(rows) }
        if let failure = failures.first { throw failure }
    }
}

struct BackupRemove: Command {
    let name = "backup remove"

    var usage: Usage {
        Usage(
            summary: "Remove a backup plan", operands: ["LABEL"], details: "Its backups stay. This takes a credential.",
            examples: ["vaultctl backup remove nightly"], exits: [.notFound: "there is no such plan"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let label = try Label(arguments.operands[0], as: "plan label")
        try Planner(context.openVault()).remove(label)
        context.console.note("removed plan \(label); its backups stay")
        try context.console.result(["label": JSON(label.description)])
    }
}

extension Plan {
    fileprivate func json(in planner: Planner) throws -> JSON {
        [
            "label": JSON(terms.label.description), "to": JSON(terms.destination.description),
            "recipients": JSON(terms.recipients),
            "accounts": JSON(try planner.accounts(of: self).map(\.description)),
            "signer": JSON(certificate.vaultKey.bytes.hex),
            "keep": .object(Retention.Rule.allCases.map { JSON.Member($0.rawValue, JSON(terms.retention.counts[$0])) }),
        ]
    }
}

extension Console {
    func warnIfNoTimerOpens(_ record: AccountRecord, in vault: OpenVault) {
        guard record.protection == .presence, PlanRecord.isMarked(record, in: vault) else { return }
        alert("account \(record.name.quoted) has class presence, so each run of its plans needs a credential")
    }
}
