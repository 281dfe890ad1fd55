import Store
import VaultBackup
import VaultBasics
import VaultCrypto
import VaultModel

/// What a backup plan is asked for.
package struct PlanTerms {
    package let label: Label
    package let destination: StoreAddress
    package let recipients: [String]
    package let retention: Retention
    /// Whether it was made for one account. Otherwise it is meant to cover all.
    package let isForOneAccount: Bool

    package init(
        label: Label, destination: StoreAddress, recipients: [String], retention: Retention, isForOneAccount: Bool
    ) {
        (self.label, self.destination, self.recipients) = (label, destination, recipients)
        (self.retention, self.isForOneAccount) = (retention, isForOneAccount)
    }
}

/// A backup plan. Each account that it covers holds a copy, and is exported only by the copy that it holds.
package struct Plan {
    package static let countLimit = 64

    /// Tells its backups from those of other plans and vaults in one destination.
    let id: ID<Plan>
    package let terms: PlanTerms
    let accounts: [AccountID]
    let seed: Box<Key<Signing>>
    package let certificate: BackupSignature.Certificate

    var stem: String { "\(terms.label)-\(id.description.prefix(8))-" }

    var encoded: Bytes {
        BinaryWriter.encode { writer in
            writer.raw(id.bytes)
            writer.text(terms.label.description)
            terms.destination.encode(to: &writer)
            writer.list(terms.recipients) { $0.text($1) }
            for rule in Retention.Rule.allCases { writer.u32(terms.retention.counts[rule] ?? 0) }
            writer.flag(terms.isForOneAccount)
            writer.list(accounts) { $0.raw($1.bytes) }
            writer.raw(seed.value.exposed + certificate.vaultKey.bytes + certificate.signature)
        }
    }

    static func encode(_ plans: [Plan]) -> Bytes? {
        plans.isEmpty ? nil : [1] + BinaryWriter.encode { $0.list(plans) { $0.raw($1.encoded) } }
    }

    static func list(_ bytes: Bytes?) throws -> [Plan] {
        try bytes.map {
            try BinaryReader.decode($0, of: "the account's backup plans") { reader in
                let format = try reader.u8()
                guard format == 1 else { throw VaultError.newer("the account's backup plans", format: format) }
                return try reader.list(limit: countLimit, decode)
            }
        } ?? []
    }

    private static func decode(from reader: inout BinaryReader) throws -> Plan {
        let (id, label): (ID<Plan>, Label) = try (reader.id(), Label(reader.text(), as: "label"))
        let (destination, recipients) = try (StoreAddress(from: &reader), reader.list(limit: 1024) { try $0.text() })
        let counts = try Retention.Rule.allCases.map { ($0, try reader.u32()) }.filter { $1 > 0 }
        let terms = try PlanTerms(
            label: label, destination: destination, recipients: recipients,
            retention: Retention(Dictionary(uniqueKeysWithValues: counts)),
            isForOneAccount: reader.flag())
        return try Plan(
            id: id, terms: terms, accounts: reader.list(limit: 1024) { try $0.id() },
            seed: Box(Key(copying: Secret(copying: reader.raw(Key<Signing>.size)))),
            certificate: .init(
                plan: label, vaultKey: reader.verifyingKey(), signature: reader.raw(VerifyingKey.signatureSize)))
    }
}
