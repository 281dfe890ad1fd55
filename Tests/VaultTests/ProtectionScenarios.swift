import TestSupport
import VaultBasics
import VaultCore
import VaultKeystore
import VaultModel

extension Scenario {
    static let protection =
        [lockedPut(size: 24), lockedPut(size: large), filing, rotateInbox]
        + [Protection.device, .complete, .presence].map(reclass)

    static func lockedPut(size: Int) -> Scenario {
        Scenario(name: "locked put \(size == large ? "large" : "small")", setUp: makeInbox) {
            try drop("job", value(20, size: size), on: $0)
        }
    }

    /// Filing changes nothing that a user sees, so a write comes with it. A second filing would show as a version.
    static let filing = Scenario(name: "filing the inbox", setUp: fillInbox) {
        try $0.account("cron").put("other", value(23))
    }

    static let rotateInbox = Scenario(name: "rotate, with an inbox", setUp: fillInbox) { try $0.vault().rotate(.keys) }

    static func reclass(_ protection: Protection) -> Scenario {
        Scenario(name: "class to \(protection)", setUp: fillInbox) {
            try $0.vault().setProtection(of: label("cron"), to: protection)
        }
    }

    @Sendable private static func makeInbox(_ disk: SimulatedDisk) throws {
        try disk.createVault().addAccount(label("cron"), protection: .unlessOpen)
        try disk.wipe("default")
    }

    @Sendable private static func fillInbox(_ disk: SimulatedDisk) throws {
        try makeInbox(disk)
        try drop("job", value(21, size: large), on: disk)
        try drop("job", value(22), on: disk)
    }

    private static func drop(_ name: String, _ bytes: Bytes, on disk: SimulatedDisk) throws {
        let vault = try OpenVault(in: disk.root, credentials: CredentialSource(nil), environment: .test)
        guard let box = try InboxWriter(label("cron"), in: vault) else {
            throw Finding("the account takes no locked put")
        }
        try box.put(item(name), from: MemorySource(bytes))
    }
}
