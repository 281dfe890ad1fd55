import VaultBasics

/// Files that people mistake for an export, or that have one inside.
package enum OtherFile {
    /// Their first bytes, their description, and what to do instead.
    private static let kinds: [(magic: Bytes, kind: String, remedy: String)] = [
        (zip, "a zip file", "save a workbook as CSV; pipe an export in with `unzip -p FILE NAME`"),
        ([0xd0, 0xcf, 0x11, 0xe0], "an Excel workbook", "save it as CSV"),
        ([0x1f, 0x8b], "compressed", "run `zcat FILE | vaultctl import -`"),
        ("-----BEGIN ".bytes, "a key or a certificate", "`vaultctl put NAME --file PATH` stores it"),
    ]
    private static let zip: Bytes = [0x50, 0x4b, 3, 4]
    /// Zip files of password managers: a name that shows one, whose it is, and the command that unpacks its entries.
    private static let archives = [
        ("export.data", "1Password", "unzip -p FILE.1pux export.data"),
        ("Proton Pass/data.pgp", "Proton Pass", "unzip -p FILE.zip '*/data.pgp' | gpg -d"),
        ("Proton Pass/", "Proton Pass", "unzip -p FILE.zip '*/data.json'"),
        ("credentials.csv", "Dashlane", "unzip -p FILE.zip credentials.csv"),
    ]

    /// Throws if a file that starts with `start` is one of these.
    package static func refuse(_ start: Bytes, named fileName: String) throws {
        if start.starts(with: zip),
            let (_, manager, command) = fileName.lowercased().hasSuffix(".1pux")
                ? archives[0] : archives.first(where: { start.holds($0.0) })
        {
            throw VaultError(
                .usage, "this is a zip file from \(manager), which must be unpacked",
                remedy: "run `\(command) | vaultctl import -`")
        }
        if let other = kinds.first(where: { start.starts(with: $0.magic) }) {
            throw VaultError(.usage, "this is \(other.kind), which cannot be imported", remedy: other.remedy)
        }
    }
}
