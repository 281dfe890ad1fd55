import Testing

/// The rules of docs/architecture.md that the compiler does not hold.
struct LayerTests {
    let files: [SourceFile]

    init() throws {
        files = try SourceFile.all.get()
        try #require(files.count > 100)
    }

    @Test func modulesStaySmallEnoughToAudit() {
        for (module, files) in Dictionary(grouping: files, by: \.module) where module != "vaultctl" {
            #expect(files.map(\.lines.count).reduce(0, +) <= (module == "VaultKeystore" ? 3500 : 4000), "\(module)")
        }
    }

    @Test func theKeystoreImportsOnlyWhatLiesBelowIt() {
        let imports = Set(files.filter { $0.module == "VaultKeystore" }.flatMap(\.imports))
        #expect(imports == ["VaultAge", "VaultBasics", "VaultCrypto", "VaultModel", "VaultSystem"])
    }

    @Test func noTypeIsSpreadOverMoreThanFourFiles() throws {
        // Extensions of these two only name a failure, or read one more kind of field, next to the code that needs it.
        let ours = files.flatMap { file in file.types(by: "struct|class|enum").map { (file.module, $0) } }
            .filter { $1 != "VaultError" && $1 != "BinaryReader" }
        try #require(ours.contains { $1 == "WriteTransaction" })
        let users = Dictionary(
            grouping: files.flatMap { file in file.types(by: "struct|class|enum|extension").map { ($0, file.module) } },
            by: \.0)
        for (module, type) in ours {
            let others = ours.filter { $1 == type && $0 != module }.map(\.0)
            #expect(users[type, default: []].count { !others.contains($1) } <= 4, "\(module).\(type)")
        }
    }

    /// Anything that could open a database for itself could go round the policy gate.
    @Test(arguments: [
        ("ItemDatabase", ["VaultCore", "VaultItems"]), ("LiveKeystore", ["VaultCore", "VaultKeystore"]),
        ("hkdf(info:", ["SessionCipher", "VaultAge", "VaultCrypto"]), ("\"vaultctl/1/", ["VaultCrypto"]),
    ])
    func onlyItsOwnersUse(name: String, owners: [String]) {
        #expect(Set(files.filter { $0.mentions(name) }.map(\.module)) == Set(owners))
    }

    @Test func noPathReachesTheProgramThroughABorrowedFunction() {
        #expect(files.filter { $0.mentions("withoutActuallyEscaping") }.map(\.path) == ["VaultBasics/Lending.swift"])
    }

    @Test func theLibraryGivesNoShellAdvice() {
        #expect(files.filter { $0.module.hasPrefix("Vault") && $0.mentions("`vaultctl ") }.map(\.path) == [])
    }
}
