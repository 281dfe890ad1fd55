import Basics
import System

/// An account's sign-in and policy, as `status` shows them.
package struct StandingReport {
    package let signIn: SignIn?
    /// Whether the server has closed the data, which outlasts a logout.
    package let isClosed: Bool
    package let hasPolicy: Bool
    /// When the server last confirmed the sign-in, by its own clock, and at least how many seconds ago that is.
    package let confirmed: (time: Timestamp, age: Int)?
    /// How many seconds the server's clock was then ahead of this one.
    package let clockOffset: Int
}

extension Account {
    package func policy() throws -> Policy? { try read { try $0.standing() }.policy() }

    /// Replaces the policy, or removes it, which takes a credential.
    ///
    /// Removing it from an account that was logged out also opens data that the server had closed.
    package func setPolicy(_ policy: Policy?) throws {
        let text = try policy?.encoded() ?? []
        try vault.authenticate()
        fileInbox()
        try amend(Activity(.manage)) { standing, _ in
            standing.policyText = text
            if policy == nil, standing.signIn == nil { standing.isClosed = false }
        }
    }

    /// Throws unless `capability` is allowed now. Either answer is logged.
    package func authorize(_ capability: Capability) throws {
        try use(Activity(.allow, names: [capability.description]), needing: capability) { _ in }
    }

    /// Takes a credential, and lets it count as a step-up for later processes too.
    package func stepUp() throws {
        try vault.authenticate()
        if try policy()?.rules.values.contains(where: { $0.stepUp != nil }) == true { try storeStepUp() }
    }

    func storeStepUp() throws {
        let environment = vault.environment
        try amend(Activity(.manage, names: ["step-up"])) { standing, tables in
            guard let age = vault.credentialAge(at: environment.uptime()) else { return }
            standing.sinceStepUp = Stopwatch(at: environment.instant, elapsed: age, logged: try tables.logAnchor())
        }
    }

    /// It writes nothing.
    package func standingReport() throws -> StandingReport {
        var standing = try read { try $0.standing() }
        let now = vault.environment.instant
        if !standing.isSteady(at: now) { standing.catchUp(to: now, log: try readLog().entries) }
        return StandingReport(
            signIn: standing.signIn, isClosed: standing.isClosed, hasPolicy: !standing.policyText.isEmpty,
            confirmed: standing.sinceConfirmation.map {
                ($0.started + standing.clockOffset, $0.reading(at: now).seconds)
            },
            clockOffset: standing.clockOffset)
    }

    /// Gives this account's policy and sign-in to the new database that is to take its place.
    func bequeath(to tables: Tables) throws -> Bequest {
        let bequest = try bequest()
        var standing = try currentStanding()
        standing.sinceConfirmation?.forgetLog()
        standing.sinceStepUp?.forgetLog()
        try tables.setStanding(standing)
        try tables.setSealedSignIn(bequest.sealedSignIn)
        return Bequest(standing: standing, sealedSignIn: bequest.sealedSignIn)
    }

    func bequest() throws -> Bequest {
        try read { Bequest(standing: try $0.standing(), sealedSignIn: try $0.sealedSignIn()) }
    }
}

/// What an account that is restored in place takes over from the empty one.
struct Bequest {
    var standing = Standing()
    var sealedSignIn: Bytes?

    func agrees(with other: Self) -> Bool {
        standing.agrees(with: other.standing) && sealedSignIn == other.sealedSignIn
    }
}

extension Vault {
    /// Whether an account has a policy or a sign-in. Telling that needs no credential, and nothing is enforced by it.
    package func hasStanding(_ record: AccountRecord) -> Bool {
        (try? home(of: record).kind(of: Layout.standing)) == .file
    }

    /// The standing of an account, or nil unless it opens without asking. It does not keep the vault unlocked.
    package func standingReport(of record: AccountRecord) throws -> StandingReport? {
        let keystore = try keystore()
        guard try keyring.availableKey(for: record.protection, of: keystore, isUse: false) != nil else { return nil }
        return try open(record.id, in: keystore)?.standingReport()
    }

    /// Lets the credential that was given count as a step-up in every account that has a use for one.
    func stepUpEverywhere() {
        for record in (try? keystore().accounts) ?? [] where hasStanding(record) {
            do { try unlessWiped(record) { try $0.stepUp() } } catch {
                let problem = (error as? VaultError)?.problem ?? "it was interrupted"
                environment.warn("this is no step-up for account \(record.name.quoted): \(problem)")
            }
        }
    }

    /// How many seconds before `uptime` this process was given a credential. The agent and the device secret are none.
    func credentialAge(at uptime: Duration) -> Int? {
        keyring.openedAt.map { max(0, Int((uptime - $0).components.seconds)) }
    }
}
