import TestSupport
import Testing

/// A command that changes something on a `Workbench`.
struct Scenario: Sendable, CustomTestStringConvertible {
    let arguments: String
    /// A script that runs once, beforehand.
    var setup = ""
    /// A script that prints whatever else the command changes.
    var probe = ""

    var testDescription: String { arguments }

    /// Makes the bench, and saves it as it is before the command.
    func prepare() throws -> Workbench {
        let bench = try Workbench()
        try bench.run(setup)
        try bench.save()
        return bench
    }

    private static let cheaply = "--kdf-memory 19 --kdf-passes 2"
    private static let backUp = "vaultctl export -o backup.age"

    /// Prints which of `files` open the vault.
    private static func opening(_ files: String) -> String {
        "for file in \(files); do if vaultctl list --passcode-file $file > /dev/null; then echo $file opens; fi; done"
    }

    static let putSmall = Self(arguments: "put small --file key")
    static let putLarge = Self(arguments: "-a work put large --file larger")
    static let rotateKeys = Self(arguments: "rotate --scope keys")
    static let rotateAll = Self(arguments: "rotate --scope all")
    static let passcode = Self(
        arguments: "passcode --new-passcode-file new",
        setup: """
            echo plum-orbit-42 > old
            echo pear-comet-17 > new
            vaultctl slot add person --new-passcode-file old \(cheaply)
            """,
        probe: opening("old new"))
    static let export = Self(
        arguments: "export -o disk/out/backup.age",
        probe: "if [ -e disk/out/backup.age ]; then < disk/out/backup.age \(Workbench.summarize); fi")

    static let all = [
        Self(arguments: "init", setup: "rm -r disk/vault"),
        putSmall,
        putLarge,
        Self(arguments: "-a work rm large"),
        Self(arguments: "-a work mv large moved"),
        Self(arguments: "account add home"),
        passcode,
        Self(arguments: "slot add ci --write-key disk/out/ci.key", probe: opening("disk/out/ci.key")),
        Self(arguments: "slot remove ci", setup: "vaultctl slot add ci --write-key ci.key", probe: opening("ci.key")),
        Self(arguments: "rotate --scope master"),
        rotateKeys,
        rotateAll,
        Self(arguments: "restore backup.age", setup: "\(backUp); rm -r disk/vault"),
        Self(arguments: "restore backup.age --account work --as copy", setup: backUp),
        Self(arguments: "wipe --account work --yes"),
        Self(arguments: "wipe --all --yes"),
        export,
        Self(arguments: "-a work get large -o disk/out/value", probe: "find disk/out -name value -exec cksum {} +"),
        Self(
            arguments: "-a work get large -o disk/out/value --force", setup: "echo old > disk/out/value",
            probe: "cksum disk/out/value"),
    ]
}
