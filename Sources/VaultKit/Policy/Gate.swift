import Basics

/// The boundary at which policy is enforced. `Account.use` and `Change.commit` pass it, and all access is through those.
///
/// The decision is made inside the transaction that it guards. Anything slow, such as a refresh or storing the
/// high-water mark, ends that transaction first and starts it again afterwards.
final class Gate {
    /// For how long a refresh counts as being online, which lets one command pass the gate more than once.
    private static let onlineWindow = Duration.seconds(60)
    /// How much a credential must add to the stored step-up to be worth a write.
    private static let stepUpGrain = 60

    private struct Halt: Error {}

    private let account: Account
    private let capability: Capability?
    /// The uptime when the work began. A credential that was fresh then serves until its end.
    private let began: Duration
    private var isSettled = false
    private var hasRefreshed = false

    private var environment: Environment { account.vault.environment }

    /// A gate for `capability`. Upkeep has none, and is never denied.
    init(_ account: Account, for capability: Capability?, began: Duration? = nil) {
        self.account = account
        self.capability = capability
        self.began = began ?? account.vault.environment.uptime()
    }

    /// Runs `transaction`, which must call `check` before it does anything that cannot be repeated.
    func pass<Result>(_ transaction: () throws -> Result) throws -> Result {
        while true {
            do { return try transaction() } catch is Halt { try settle() }
        }
    }

    func check(_ tables: Tables) throws {
        guard let capability else { return }
        let standing: Standing
        do {
            standing = try tables.standing()
        } catch let error as VaultError
            where error.kind == .damaged && capability != .write && !account.vault.hasStanding(account.record)
        {
            // There was no policy to lose, so damage to the settings must not keep a whole item from being read.
            return
        }
        guard standing.hasLimits else { return }
        let (policy, evidence) = (try standing.policy(), evidence)
        guard standing.denial(of: capability, under: policy, given: evidence) == nil,
            isSettled || (standing.isSteady(at: evidence.now) && !isStepUpNews(standing, policy?.rules[capability]))
        else { throw Halt() }
    }

    /// Does whatever could lift a denial, and throws the denial if it stands.
    private func settle() throws {
        guard let capability else { return }
        isSettled = true
        var failure: VaultError?
        while true {
            let standing = try account.currentStanding()
            let policy = try standing.policy()
            guard var denial = standing.denial(of: capability, under: policy, given: evidence) else {
                // The credential itself serves this process, so a vault that cannot be written is no obstacle.
                if isStepUpNews(standing, policy?.rules[capability]) { try? account.storeStepUp() }
                return
            }
            if denial.yieldsToRefresh, !hasRefreshed, let refresh = environment.refresh {
                hasRefreshed = true
                do { try refresh(account) } catch let error as VaultError { failure = error }
                if try account.read({ try $0.standing() }).confirmations != standing.confirmations {
                    account.lastOnline = environment.uptime()
                }
                continue
            }
            if let failure, denial.yieldsToRefresh {
                denial.problem += "; a refresh failed: \(failure.problem)"
                if failure.kind != .busy { denial.remedy = failure.remedy }
            }
            try account.record(
                [.denial(of: capability, for: denial.reason)], anchor: account.read { try $0.logAnchor() })
            throw denial.error(in: account.record.name)
        }
    }

    private var evidence: Evidence {
        Evidence(
            now: environment.instant, credentialAge: account.vault.credentialAge(at: began),
            isOnline: account.lastOnline.map { environment.uptime() - $0 < Self.onlineWindow } ?? false)
    }

    /// Whether this process's credential is a step-up that later ones should know of.
    private func isStepUpNews(_ standing: Standing, _ rule: Policy.Rule?) -> Bool {
        guard let period = rule?.stepUp, let age = account.vault.credentialAge(at: environment.uptime()),
            age < period.seconds
        else { return false }
        let known = Period(seconds: min(period.seconds, age + Self.stepUpGrain))
        return standing.sinceStepUp?.isWithin(known, at: environment.instant) != true
    }
}

extension Account {
    func read<Result>(through gate: Gate, _ body: (Tables) throws -> Result) throws -> Result {
        try gate.pass {
            try read { tables in
                try gate.check(tables)
                return try body(tables)
            }
        }
    }
}
