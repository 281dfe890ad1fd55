// swift-tools-version: 6.2

import PackageDescription

let strict: [SwiftSetting] = [.treatAllWarnings(as: .error)]

func module(_ name: String, _ dependencies: [Target.Dependency]) -> Target {
    .target(name: name, dependencies: dependencies, swiftSettings: strict)
}

/// A module that the compiler keeps from touching raw memory unless the code says `unsafe`.
func safeModule(_ name: String, _ dependencies: [Target.Dependency]) -> Target {
    .target(name: name, dependencies: dependencies, swiftSettings: strict + [.strictMemorySafety()])
}

func tests(_ name: String, _ dependencies: [Target.Dependency]) -> Target {
    .testTarget(name: name, dependencies: dependencies + ["TestSupport"], swiftSettings: strict)
}

let base: [Target.Dependency] = ["VaultBasics", "VaultSystem", "VaultCrypto"]

let package = Package(
    name: "vaultctl",
    products: [
        .executable(name: "vaultctl", targets: ["vaultctl"]), .library(name: "VaultKit", targets: ["VaultKit"]),
    ],
    targets: [
        .target(name: "CVaultSystem", publicHeadersPath: "."),
        .systemLibrary(name: "CCurl"),
        .systemLibrary(name: "CMicroHTTPD"),
        .systemLibrary(name: "CVaultTSS"),
        .systemLibrary(name: "CVaultSodium", providers: [.apt(["libsodium-dev"])]),
        .systemLibrary(name: "CVaultSQLite", providers: [.apt(["libsqlite3-dev"])]),

        module("VaultBasics", ["CVaultSodium"]),
        module("VaultSystem", ["VaultBasics", "CVaultSystem"]),
        safeModule("VaultCrypto", ["VaultBasics", "VaultSystem", "CVaultSodium"]),
        safeModule("VaultAge", ["VaultBasics", "VaultCrypto"]),
        safeModule("VaultTar", ["VaultBasics"]),
        module("XMLTree", ["VaultBasics", "VaultSystem"]),
        safeModule("RawInput", base),
        safeModule("Interchange", base + ["RawInput", "XMLTree"]),
        safeModule("ExportFormats", ["VaultBasics", "Interchange"]),
        safeModule("VaultDatabase", ["VaultBasics", "VaultSystem", "VaultCrypto", "CVaultSQLite"]),
        safeModule("VaultModel", base),
        safeModule("VaultPolicy", ["VaultBasics", "VaultModel"]),
        safeModule("VaultLog", base + ["VaultModel"]),
        safeModule("VaultInbox", base + ["VaultModel"]),
        safeModule("VaultItems", base + ["VaultModel", "VaultDatabase", "VaultInbox"]),
        safeModule("VaultKeystore", base + ["VaultModel", "VaultAge"]),
        safeModule("VaultAgent", base + ["VaultKeystore"]),
        module("VaultTPM", base + ["VaultKeystore", "CVaultTSS"]),
        module("VaultFIDO2", base + ["VaultKeystore"]),
        safeModule("VaultCore", ["VaultKeystore", "VaultItems", "VaultLog", "VaultPolicy", "VaultAgent", "VaultTPM"]),
        safeModule("VaultBackup", ["VaultCore", "VaultAge", "VaultTar"]),
        safeModule("VaultKit", ["VaultCore", "VaultBackup", "VaultFIDO2"]),
        safeModule("Doctor", ["VaultCore", "VaultTPM", "Sync"]),
        module("HTTP", ["VaultBasics", "VaultSystem", "VaultCrypto", "CCurl", "CMicroHTTPD"]),
        safeModule("Membership", ["VaultBasics", "VaultCrypto", "Store"]),
        safeModule("Store", ["VaultBasics", "VaultSystem", "VaultCrypto", "HTTP", "XMLTree"]),
        safeModule("Relay", ["VaultBasics", "VaultSystem", "VaultCrypto", "HTTP", "Membership", "Store"]),
        safeModule("SyncFormats", base + ["HTTP", "Membership", "Store", "VaultItems"]),
        safeModule("Grants", base + ["Membership", "Store", "SyncFormats", "VaultItems"]),
        safeModule("Sync", base + ["Grants", "HTTP", "Membership", "Store", "SyncFormats", "VaultCore"]),
        safeModule("BackupPlans", base + ["Store", "VaultBackup"]),
        safeModule("Desktop", base),
        module("OneTimeCodes", ["VaultBasics", "VaultSystem"]),
        module("DBus", ["VaultBasics", "VaultSystem"]),
        module("SessionCipher", base),
        safeModule("SecretService", base + ["DBus", "SessionCipher", "VaultCore"]),
        safeModule("SignIn", ["VaultBasics", "VaultSystem", "VaultCrypto", "HTTP", "VaultCore"]),
        .executableTarget(
            name: "vaultctl",
            dependencies: [
                "VaultBasics", "VaultSystem", "VaultCrypto", "VaultAge", "Interchange", "Doctor", "VaultBackup", "HTTP",
                "ExportFormats", "SignIn", "Store",
                "Relay", "SecretService",
                "Sync", "BackupPlans", "Desktop", "OneTimeCodes", "VaultFIDO2",
            ],
            swiftSettings: strict),

        .target(
            name: "TestSupport", dependencies: ["VaultBackup"], path: "Tests/TestSupport", swiftSettings: strict),
        .testTarget(
            name: "CLITests", dependencies: ["BackupPlans", "OneTimeCodes", "TestSupport"], exclude: ["Transcripts"],
            swiftSettings: strict),
        .testTarget(
            name: "SignInTests", dependencies: ["SignIn", "TestSupport"], exclude: ["Servers"], swiftSettings: strict),
        tests("ArchitectureTests", ["VaultCore"]),
        tests("CoreTests", ["VaultBasics", "VaultSystem", "VaultCrypto"]),
        tests("AgeTests", ["VaultAge", "VaultTar"]),
        tests("OutsideTests", ["VaultBasics", "VaultSystem"]),
        tests("ProtectionTests", ["Doctor", "VaultKit"]),
        tests("VaultTests", ["VaultAge", "VaultTar", "VaultBackup"]),
        tests("InterchangeTests", ["ExportFormats", "Interchange", "VaultBackup"]),
        tests("RunTests", ["Interchange", "VaultKit"]),
        tests("StoreTests", ["Relay", "Store"]),
        tests("SyncTests", ["Sync", "VaultBackup"]),
        tests("KeychainTests", ["DBus", "SessionCipher"]),
        tests("PolicyTests", ["VaultBackup"]),
        tests("TPMTests", ["VaultTPM", "VaultBackup"]),
    ],
    swiftLanguageModes: [.v6]
)

// The fuzzer links only with the flags that Scripts/fuzz.sh passes, so no other build is told of it.
if Context.environment["VAULTCTL_FUZZ"] != nil {
    package.targets.append(
        .executableTarget(
            name: "Fuzz",
            dependencies: [
                "BackupPlans", "ExportFormats", "Interchange", "OneTimeCodes", "Relay", "SecretService",
                "SignIn", "Sync", "VaultBackup",
            ],
            path: "Tests/Fuzz",
            swiftSettings: strict
        ))
}
