import Store
import VaultBackup
import VaultBasics
import VaultCore
import VaultCrypto
import VaultKeystore
import VaultModel

/// What one run of a plan did.
package struct PlanRun {
    package let name: BackupName
    package let export: ExportReport
    package var deleted: [BackupName] = []
    /// What went wrong although the backup was written.
    package var problems: [VaultError] = []
}

/// Makes, runs and removes a vault's backup plans.
package struct Planner {
    private let vault: OpenVault

    package init(_ vault: OpenVault) { self.vault = vault }

    /// Makes a plan for one account or all, which takes a credential. One that is replaced passes on its backups.
    package func add(_ terms: PlanTerms, for account: Label?, replacing: Bool) throws -> Plan {
        let signer = try vault.backupSigner()
        let (records, others) = try (vault.keystore().accounts(only: account), plans().plans)
        let old = others.first { $0.terms.label == terms.label }
        guard old == nil || replacing else {
            throw VaultError(
                .conflict, "there is a plan \(terms.label.quoted) already", remedy: "add --force to replace it")
        }
        guard old != nil || others.count < Plan.countLimit else {
            throw VaultError(.usage, "a vault can have \(Plan.countLimit) plans", remedy: "remove one first")
        }
        for record in records { try vault.account(record.name).read(for: .asking(.export)) { _ in } }
        try AgeProgram.check(terms.recipients)
        let seed = try Box(Key<Signing>.random())
        let plan = try Plan(
            id: old?.id ?? ID(), terms: terms, accounts: records.map(\.id), seed: seed,
            certificate: .init(
                for: Signer(seed: Key(copying: seed.value)).publicKey, plan: terms.label, of: vault.id, by: signer))
        _ = try backups(of: plan)
        try store(plan, as: terms.label)
        return plan
    }

    /// Takes a credential. The plan's backups stay.
    package func remove(_ label: Label) throws {
        try vault.authenticate()
        _ = try plans(label)
        try store(nil, as: label)
    }

    /// Every plan, or the one with that label, and why some accounts that may hold others did not open.
    package func plans(_ label: Label? = nil) throws -> (plans: [Plan], failures: [VaultError]) {
        var (found, failures) = ([Plan](), [VaultError]())
        for record in try vault.keystore().accounts where PlanRecord.isMarked(record, in: vault) {
            do {
                found += try plans(in: record).filter { plan in !found.contains { $0.terms.label == plan.terms.label } }
            } catch let error as VaultError where error.kind != .wrongCredential {
                failures.append(error)
            }
        }
        guard let label else {
            return (found.sorted { $0.terms.label.description < $1.terms.label.description }, failures)
        }
        guard let plan = found.first(where: { $0.terms.label == label }) else {
            throw failures.first
                ?? VaultError(
                    .notFound, "there is no plan \(label.quoted)", remedy: "`vaultctl backup list` shows them")
        }
        return ([plan], [])
    }

    /// The names of the accounts that a plan covers.
    package func accounts(of plan: Plan) throws -> [Label] { try records(of: plan).map(\.name) }

    /// A plan's backups in its destination, oldest first.
    package func backups(of plan: Plan) throws -> [BackupName] { try backups(of: plan, in: destination(of: plan)) }

    /// Writes a backup, and only then deletes those that the plan no longer keeps.
    package func run(_ plan: Plan) throws -> PlanRun {
        let (records, again) = (
            try records(of: plan), "run `vaultctl backup add \(plan.terms.label) --force` with its options"
        )
        for record in records where try !plans(in: record).contains(where: { $0.encoded == plan.encoded }) {
            throw VaultError(
                .conflict, "account \(record.name.quoted) does not hold the plan as the others do", remedy: again)
        }
        let destination = try destination(of: plan)
        let old = try backups(of: plan, in: destination)
        let name = BackupName(stem: plan.stem, number: (old.last?.number ?? 0) + 1, time: vault.environment.now())
        var options = ExportOptions()
        options.recipientTexts = plan.terms.recipients
        let signature = try BackupSignature(
            plan: Signer(seed: Key(copying: plan.seed.value)), certificate: plan.certificate)
        var export: ExportReport?
        try destination.add(name.description) {
            export = try BackupWriter(vault).write(records, to: $0, options: options, by: signature)
        }
        guard let export else { preconditionFailure("a destination stores only what was written") }

        var run = PlanRun(name: name, export: export)
        let uncovered = try vault.keystore().accounts.filter {
            !plan.terms.isForOneAccount && !plan.accounts.contains($0.id)
        }
        // Only the earlier backups have an account that is gone or was replaced, so none is deleted.
        guard uncovered.isEmpty, records.count == plan.accounts.count else {
            let names = uncovered.map(\.name.quoted).joined(separator: ", ")
            let problem =
                uncovered.isEmpty
                ? "an account of the plan is gone" : "the backup lacks account \(names), which is newer than the plan"
            run.problems = [
                VaultError(.conflict, problem, remedy: "no backup was deleted; if that is as meant, " + again)
            ]
            return run
        }
        do {
            for surplus in plan.terms.retention.surplus(among: old + [name]) {
                try destination.delete(surplus.description)
                run.deleted.append(surplus)
            }
        } catch let error as VaultError {
            run.problems = [error.about("the backup was written, but old ones remain")]
        }
        return run
    }

    private func records(of plan: Plan) throws -> [AccountRecord] {
        try vault.keystore().accounts.filter { plan.accounts.contains($0.id) }
    }
    private func destination(of plan: Plan) throws -> any Destination {
        try plan.terms.destination.destination(spoolingIn: vault.directory)
    }

    private func backups(of plan: Plan, in destination: any Destination) throws -> [BackupName] {
        try destination.names(startingWith: plan.stem).compactMap { BackupName($0, stem: plan.stem) }.sorted()
    }

    private func plans(in record: AccountRecord) throws -> [Plan] {
        do { return try Plan.list(PlanRecord(of: vault.account(record.name)).read()) } catch let error as VaultError {
            throw error.about("account \(record.name.quoted)")
        }
    }

    /// Gives `plan` to the accounts that it covers, and takes any other with that label from all.
    private func store(_ plan: Plan?, as label: Label) throws {
        for record in try vault.keystore().accounts {
            let own = plan.flatMap { $0.accounts.contains(record.id) ? $0 : nil }
            guard own != nil || PlanRecord.isMarked(record, in: vault) else { continue }
            try PlanRecord(of: vault.account(record.name)).update { old in
                Plan.encode(try Plan.list(old).filter { $0.terms.label != label } + [own].compactMap(\.self))
            }
        }
    }
}
