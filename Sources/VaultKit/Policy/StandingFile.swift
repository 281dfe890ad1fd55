import Basics
import Crypto
import System

/// What can be known of an account's standing while it is locked.
///
/// The file is there while the account has a policy or a sign-in, which spares `status` from opening any other. It is
/// empty, unless the account has both an inbox and limits. Then it holds a copy of the standing under the device
/// secret, which a locked `put` is held to. Whoever changes it holds the account's writer lock.
struct StandingFile {
    private static let signature = "vaultstd".bytes + [0, 1]
    private static let sizeLimit = 8 << 20
    private static let refusalLimit = 1000

    struct Copy {
        var standing: Standing
        /// The locked `put`s that were denied, until the log can take them.
        var refusals: [Refusal] = []
    }

    struct Refusal {
        let time: Timestamp
        let user: Int
        let reason: DenialReason
        /// How many later ones there was no room for.
        var others = 0

        var activity: Activity {
            var activity = Activity.denial(of: .write, for: reason)
            (activity.origin, activity.unnamed) = ((time, user), others)
            return activity
        }
    }

    private let home: any Directory
    private let key: Shared<Key<Sealing>>?
    private let context: Bytes

    init(in home: any Directory, of account: ID<Account>, inboxMAC: Shared<Key<Authenticating>>?) throws {
        self.home = home
        key = try inboxMAC.map { Shared(try $0.value.derive("vaultctl/1/standing")) }
        context = place("standing") { $0.raw(account.bytes) }
    }

    /// The copy, or nil if there is none.
    func read() throws -> Copy? {
        guard let key else { return nil }
        let damage = VaultError(
            .damaged, "the inbox's copy of the policy is damaged",
            remedy: "open the account, as `vaultctl list` does, to mend it")
        guard let kind = try home.kind(of: Layout.standing) else { return nil }
        guard kind == .file else { throw damage }
        guard let file = try ifPresent({ try home.open(Layout.standing, .read) }),
            case let bytes = try file.read(min(file.size(), Self.sizeLimit), at: 0), !bytes.isEmpty
        else { return nil }
        guard bytes.starts(with: Self.signature),
            let body = key.value.open(Bytes(bytes.dropFirst(Self.signature.count)), context: context)
        else { throw damage }
        return try BinaryReader.decode(body, of: "the inbox's copy of the policy") { reader in
            try Copy(
                standing: Standing(decoding: reader.counted()),
                refusals: reader.list(limit: Self.refusalLimit) { reader in
                    guard let reason = try DenialReason(rawValue: reader.text()) else { throw reader.malformed }
                    return try Refusal(time: reader.time(), user: reader.u32(), reason: reason, others: reader.i64())
                })
        }
    }

    /// Makes the file show `standing` if that denies or shows more than no file does. It comes before the commit.
    func raise(to standing: Standing) throws {
        if standing.hasLimits, key != nil {
            try write(Copy(standing: standing))
        } else if !standing.isEmpty, try home.kind(of: Layout.standing) == nil {
            try replace(with: [])
        }
    }

    /// Drops whatever `standing` no longer calls for. It comes after the commit, so that a crash lifts no limit.
    func lower(to standing: Standing) throws {
        guard try home.kind(of: Layout.standing) == .file else { return }
        if standing.isEmpty {
            try home.remove(Layout.standing)
            try home.sync()
        } else if !standing.hasLimits || key == nil, try home.open(Layout.standing, .read).size() > 0 {
            try replace(with: [])
        }
    }

    /// Whether a locked `put` would be denied now.
    func deniesPut(in environment: Environment) throws -> Bool {
        try read().flatMap { try Self.denial(by: $0.standing, at: environment.instant) } != nil
    }

    /// Throws if a locked `put` is denied. No log can be written, so the file takes the time and the denial.
    func admitPut(to account: Label, in environment: Environment) throws {
        guard var copy = try read() else { return }
        let now = environment.instant
        copy.standing.catchUp(to: now, log: [])
        guard var denial = try Self.denial(by: copy.standing, at: now) else { return try write(copy) }
        if copy.refusals.count < Self.refusalLimit {
            copy.refusals.append(Refusal(time: now.wall, user: Int(Process.userID), reason: denial.reason))
        } else {
            copy.refusals[Self.refusalLimit - 1].others += 1
        }
        do { try write(copy) } catch let error as VaultError {
            environment.warn("this is not in the log, as vaultctl \(error.problem)")
        }
        if denial.yieldsToRefresh {
            denial.remedy = "run `vaultctl unlock` or give a credential, since a locked account cannot ask the server"
        }
        throw denial.error(in: account)
    }

    private static func denial(by standing: Standing, at now: Instant) throws -> Denial? {
        try standing.denial(of: .write, under: standing.policy(), given: Evidence(now: now))
    }

    private func write(_ copy: Copy) throws {
        guard let key else { return }
        let body = BinaryWriter.encode { writer in
            writer.counted(copy.standing.encoded)
            writer.list(copy.refusals) { writer, refusal in
                writer.text(refusal.reason.rawValue)
                writer.time(refusal.time)
                writer.u32(refusal.user)
                writer.i64(refusal.others)
            }
        }
        try replace(with: Self.signature + key.value.seal(body, context: context))
    }

    private func replace(with bytes: Bytes) throws {
        try ifPresent { try home.remove(Layout.standingDraft) }
        do {
            let file = try home.open(Layout.standingDraft, .create)
            if !bytes.isEmpty { try file.write(bytes, at: 0) }
            try file.sync()
            try home.rename(Layout.standingDraft, to: Layout.standing)
        } catch {
            try? home.remove(Layout.standingDraft)
            throw error
        }
        try home.sync()
    }
}

extension Account {
    func standingFile() throws -> StandingFile {
        try StandingFile(in: directory, of: record.id, inboxMAC: keys.inboxMAC)
    }

    /// Logs the locked `put`s that were denied, and mends a copy that is damaged or that a cut change left.
    func reviewStandingFile() throws {
        var copy: StandingFile.Copy?
        let isDamaged = try damage { copy = try standingFile().read() } != nil
        guard try isDamaged || copy != nil || keys.inboxMAC != nil && read({ try $0.standing().hasLimits }) else {
            return
        }
        if let copy, copy.refusals.isEmpty, try copy.standing.agrees(with: read { try $0.standing() }) { return }
        try amend(nil) { _, _ in }
    }
}
