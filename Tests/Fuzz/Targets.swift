import VaultBasics

/// A parser under test, with what must be true of its results.
protocol FuzzTarget {
    /// Whatever it needs for every input. Its keys are fixed, so that a saved input fails again in a later run.
    init() throws

    /// Inputs that `run` accepts, from which the fuzzer starts.
    func seeds() throws -> [Bytes]

    /// Parses `input`. Throwing `VaultError` refuses it; any other error, a trap or an unmet `require` is a bug.
    func run(_ input: Bytes) throws
}

/// Every target, by the name that `Scripts/fuzz.sh` takes.
var targets: KeyValuePairs<String, any FuzzTarget.Type> {
    [
        "age": AgeTarget.self,
        "backup": BackupTarget.self,
        "blob": BlobTarget.self,
        "dotenv": DotenvTarget.self,
        "export": ExportTarget.self,
        "import": ImportTarget.self,
        "journal": JournalTarget.self,
        "json": JSONTarget.self,
        "keepass": KeePassTarget.self,
        "keychain": KeychainTarget.self,
        "keystore": KeystoreTarget.self,
        "managers": ManagersTarget.self,
        "policy": PolicyTarget.self,
        "records": RecordsTarget.self,
        "relay": RelayTarget.self,
        "reply": ReplyTarget.self,
        "seed": SeedTarget.self,
        "store": StoreTarget.self,
        "sync": SyncTarget.self,
        "tar": TarTarget.self,
        "unattended": UnattendedTarget.self,
        "template": TemplateTarget.self,
    ]
}
