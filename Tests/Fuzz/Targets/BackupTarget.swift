import VaultAge
import VaultBackup
import VaultBasics
import VaultItems
import VaultModel
import VaultTar

/// The files and manifests inside a backup, which anyone who knows a recipient can forge.
///
/// An input is paths and contents with a zero byte after each. They are put in a sound tar, which has its own target.
struct BackupTarget: FuzzTarget {
    func seeds() throws -> [Bytes] {
        try withSampleVault { vault, key in
            let backup = MemorySink()
            try BackupWriter(vault).write(to: backup)
            let archive = TarReader(from: try AgeReader(from: MemorySource(backup.bytes), identities: key.keys))
            var seed = Bytes()
            // No signature would outlast a change, so the seed has the format that lacks one.
            while let file = try archive.next(), file.path != "signature.json" {
                seed += try file.path.bytes + [0] + archive.read(upTo: .max) + [0]
            }
            return [seed.replacing(#""format":2"#.bytes, with: #""format":1"#.bytes)]
        }
    }

    func run(_ input: Bytes) throws {
        let parts = input.split(separator: 0, omittingEmptySubsequences: false)
        let archive = MemorySink()
        let writer = TarWriter(to: archive)
        for index in stride(from: 0, to: parts.count - 1, by: 2) {
            let path = String(decoding: parts[index], as: UTF8.self)
            try writer.add(path, bytes: Bytes(parts[index + 1]), modified: Timestamp(seconds: 0))
        }
        try writer.finish()

        let backup = try BackupReader(archive: MemorySource(archive.bytes))
        var accounts: Set<Label> = []
        while let account = try backup.nextAccount() {
            require(accounts.insert(account.name).inserted, "no account comes twice")
            var last: Version?
            while let version = try backup.nextEntry()?.version {
                require(
                    last.map { ($0.name, $0.number) < (version.name, version.number) } ?? true, "versions come in order"
                )
                require(try backup.content.copy(to: DiscardingSink()) == version.size, "a value has its listed size")
                last = version
            }
        }
    }
}
