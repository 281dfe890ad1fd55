import VaultBasics
import VaultCrypto
import VaultModel

/// Which vault made a backup, and when. Only the `signer` vouches for the rest.
package struct BackupOrigin {
    package internal(set) var vault: VaultID?
    package internal(set) var created: Timestamp?
    /// False for a backup of format 1.
    package internal(set) var isSigned = true
    /// The vault's signing key, if that is known to have signed it.
    package internal(set) var signer: VerifyingKey?
    /// The plan that signed it, with a key that the vault's has certified.
    package internal(set) var plan: Label?

    func check(signedBy required: VerifyingKey?) throws {
        guard let required, signer != required else { return }
        throw VaultError(
            .damaged,
            signer.map { "the backup was signed by another key, \($0.bytes.hex)" } ?? "the backup is unsigned",
            remedy: "anyone can make a backup for your recipient, so do not trust this one")
    }
}

/// Signs the last file of a backup's tar, over the hash of all that comes before that file's contents.
package struct BackupSignature {
    /// The vault's word that a plan's key may sign its backups.
    package struct Certificate: Equatable {
        package let plan: Label
        package let vaultKey: VerifyingKey
        package let signature: Bytes

        package init(plan: Label, vaultKey: VerifyingKey, signature: Bytes) {
            (self.plan, self.vaultKey, self.signature) = (plan, vaultKey, signature)
        }

        package init(for key: VerifyingKey, plan: Label, of vault: VaultID, by signer: Signer) {
            self.init(plan: plan, vaultKey: signer.publicKey, signature: signer.sign(Self.statement(key, plan, vault)))
        }

        fileprivate static func statement(_ key: VerifyingKey, _ plan: Label, _ vault: VaultID) -> Bytes {
            associatedData(.backupPlan) {
                $0.raw(vault.bytes + key.bytes)
                $0.text(plan.description)
            }
        }
    }

    static let path = "signature.json"
    /// Spaces fill the file to this size, so that its own tar header can be signed too.
    static let size = 1024

    private let signer: Signer
    private let certificate: Certificate?

    init(vault signer: Signer) { (self.signer, certificate) = (signer, nil) }
    package init(plan signer: Signer, certificate: Certificate) {
        (self.signer, self.certificate) = (signer, certificate)
    }

    /// The file's contents. It completes `origin`.
    func file(for origin: inout BackupOrigin, digest: Bytes) -> Bytes {
        (origin.signer, origin.plan) = (certificate?.vaultKey ?? signer.publicKey, certificate?.plan)
        let plan: JSON? = certificate.map {
            [
                "label": JSON($0.plan.description), "key": JSON(signer.publicKey.bytes.hex),
                "certificate": JSON($0.signature.hex),
            ]
        }
        let json: JSON = [
            "signer": JSON(origin.signer?.bytes.hex), "plan": plan ?? .null,
            "signature": JSON(signer.sign(Self.statement(origin, digest)).hex),
        ]
        return json.encoded + Bytes(repeating: 32, count: Self.size - json.encoded.count - 1) + [10]
    }

    /// `origin` with its signer, or nil unless `json` signs it.
    static func check(_ json: JSON, of origin: BackupOrigin, digest: Bytes) -> BackupOrigin? {
        let bytes = { (json: JSON?) in json?.string.flatMap(Bytes.init(hex:)) ?? [] }
        guard let vault = origin.vault, origin.created != nil,
            let vaultKey = json["signer"]?.string.flatMap(VerifyingKey.init(hex:))
        else { return nil }
        var (signed, key) = (origin, vaultKey)
        signed.signer = vaultKey
        if let plan = json["plan"], plan != .null {
            guard let label = plan["label"]?.string.flatMap({ try? Label($0, as: "label") }),
                let planKey = plan["key"]?.string.flatMap(VerifyingKey.init(hex:)),
                vaultKey.accepts(bytes(plan["certificate"]), of: Certificate.statement(planKey, label, vault))
            else { return nil }
            (signed.plan, key) = (label, planKey)
        }
        return key.accepts(bytes(json["signature"]), of: statement(signed, digest)) ? signed : nil
    }

    private static func statement(_ origin: BackupOrigin, _ digest: Bytes) -> Bytes {
        associatedData(.backupSignature) {
            $0.raw((origin.signer?.bytes ?? []) + (origin.vault?.bytes ?? []))
            $0.time(origin.created ?? Timestamp(seconds: 0))
            $0.raw(digest)
        }
    }
}
