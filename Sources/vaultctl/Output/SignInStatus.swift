import Doctor
import VaultBasics
import VaultCore
import VaultKeystore
import VaultModel
import VaultPolicy

/// What `status` says of sign-ins and policies. It opens only accounts that have one, and asks for nothing.
struct SignInStatus {
    private enum Finding {
        case known(PolicyStatus)
        case unknown(why: String)
    }

    private var findings: [(account: Label, finding: Finding)] = []

    /// Whether the given credential has turned out wrong.
    private(set) var wasRefused = false

    init(of records: [AccountRecord], in vault: OpenVault) throws {
        var refusal: Finding?
        for record in records where VaultStatus(vault).hasPolicyOrSignIn(record) {
            do {
                let finding = try refusal ?? VaultStatus(vault).policyStatus(of: record).map(Finding.known)
                findings.append((record.name, finding ?? .unknown(why: "unknown while locked")))
            } catch let error as VaultError {
                let finding = Finding.unknown(why: "unknown: \(error.problem)")
                findings.append((record.name, finding))
                // A wrong passcode is tried only once.
                if error.kind == .wrongCredential { (refusal, wasRefused) = (finding, true) }
            }
        }
    }

    func json(of record: AccountRecord) -> JSON {
        switch findings.first(where: { $0.account == record.name })?.finding {
        case nil: return ["sign_in": .null, "has_policy": JSON(false)]
        case .unknown: return ["sign_in": ["state": JSON("unknown")], "has_policy": .null]
        case .known(let report):
            let signIn: JSON? = report.state.map { state in
                [
                    "state": JSON(state.description), "issuer": JSON(report.signIn?.issuer),
                    "scopes": JSON(report.signIn?.scopes ?? []), "roles": JSON(report.signIn?.roles ?? []),
                    "confirmed": JSON(report.confirmed?.time), "seconds_since_confirmed": JSON(report.confirmed?.age),
                    "clock_offset_seconds": JSON(report.clockOffset),
                ]
            }
            return ["sign_in": signIn ?? .null, "has_policy": JSON(report.hasPolicy)]
        }
    }

    var lines: [String] {
        guard !findings.isEmpty else { return [] }
        return ["", "sign-in"] + columns(findings.map { [$0.account.description] + cells($0.finding) }, indent: "  ")
    }

    private func cells(_ finding: Finding) -> [String] {
        switch finding {
        case .unknown(let why): return [why]
        case .known(let report):
            var facts = [report.state?.description ?? "not signed in"]
            if let issuer = report.signIn?.issuer { facts[0] += " at \(issuer)" }
            if let confirmed = report.confirmed { facts.append("confirmed \(confirmed.age.asPeriod) ago") }
            if abs(report.clockOffset) >= 60 {
                let direction = report.clockOffset < 0 ? "ahead" : "behind"
                facts.append("when this clock was \(abs(report.clockOffset).asPeriod) \(direction)")
            }
            if report.hasPolicy { facts.append("with a policy") }
            return [facts.joined(separator: ", ")]
        }
    }
}

extension PolicyStatus {
    fileprivate var state: SignInState? { isClosed ? .disabled : signIn?.state }
}
