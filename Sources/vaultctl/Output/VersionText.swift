import Membership
import VaultBackup
import VaultBasics
import VaultCrypto
import VaultDatabase
import VaultKeystore
import VaultSystem

/// What `--version` says. It is one line, whose second word is the version, since scripts take that.
enum VersionText {
    private static var libraries: KeyValuePairs<String, String> {
        ["libsodium": sodiumVersion, "sqlite": Database.libraryVersion, "glibc": Process.libraryVersion]
    }

    /// The newest format of each kind. Every earlier one is read too.
    private static let formats: KeyValuePairs = [
        "vault": Envelope.format, "backup": BackupReader.newestFormat, "remote": Signed.Kind.membership.newestFormat,
    ]

    static var line: String {
        let parts = [
            "commit \(Process.commit)", libraries.map { "\($0) \($1)" }.joined(separator: ", "),
            "reads formats " + formats.map { "\($0) 1-\($1)" }.joined(separator: ", "),
        ]
        return "vaultctl \(Program.version) (\(parts.joined(separator: "; ")))"
    }

    static var json: JSON {
        [
            "version": JSON(Program.version), "commit": JSON(Process.commit),
            "libraries": .object(libraries.map { JSON.Member($0, JSON($1)) }),
            "formats": .object(formats.map { JSON.Member($0, .array((1...$1).map { JSON($0) })) }),
        ]
    }
}
