import TestSupport
import Testing
import VaultBasics
import VaultModel

@testable import VaultBackup
@testable import VaultCore
@testable import VaultItems

/// Accounts with enough rows that work on them is spread over threads.
@Suite struct ManyRowsTests {
    private static let count = 1000
    private let disk = SimulatedDisk()

    init() throws {
        try disk.createVault()
        let write = try disk.account().beginWrite(for: .write)
        try write.commit { transaction in
            for row in 0..<Self.count {
                var options = PutOptions()
                options.isDeviceOnly = row.isMultiple(of: 97)
                try options.fields.set("row", to: "\(row)")
                let content = MemorySource(value(row, size: row.isMultiple(of: 300) ? large : 24))
                try transaction.put(item("item \(row * 7919 % Self.count)"), write.stage(content), options: options)
            }
        }
    }

    private func rows() throws -> [Version] {
        var rows: [Version] = []
        try disk.account().read(for: .raw) { try $0.scan { rows.append($0) } }
        return rows
    }

    @Test(arguments: [RotationScope.keys, .all]) func aRotationKeepsEveryValue(scope: RotationScope) throws {
        let (before, old) = try (VaultState(of: disk).items, rows())
        try disk.vault().rotate(scope)
        try VaultState(of: disk).items.require(before)
        let new = try rows()
        #expect(new.count == Self.count && new.map(\.name) == old.map(\.name).sorted())
        #expect(zip(old, new).allSatisfy { $0.wrappedKey != $1.wrappedKey && $0.isDeviceOnly == $1.isDeviceOnly })
        #expect(zip(old, new).allSatisfy { ($0.sealedBody == $1.sealedBody) == (scope == .keys) })
    }

    @Test(arguments: [0, 127, 128, 600, count - 1], [true, false])
    func aFailureComesAfterTheRowsBeforeIt(place: Int, isOnWorker: Bool) throws {
        let names = try rows().map(\.name)
        var seen: [ItemName] = []
        let kind = try failure {
            try disk.account().read(for: .raw) { transaction in
                try transaction.tables.scan(
                    settings: { _, _ in }, past: { _ in }, trash: { _ in },
                    prepare: { if isOnWorker, $0.name == names[place] { throw VaultError.busy("it") } },
                    versions: { version, _ in
                        if !isOnWorker, version.name == names[place] { throw VaultError.busy("it") }
                        seen.append(version.name)
                    })
            }
        }
        #expect(kind == .busy && seen == Array(names[..<place]))
    }

    @Test func aDamagedPageComesAfterTheRowsBeforeIt() throws {
        // A rotation leaves the rows in order of name.
        try disk.vault().rotate(.keys)
        let (names, path) = try (rows().map(\.name), disk.home(of: "default") + "/2.db")
        try disk.spoil(path, block: disk.contents(of: path).count / 4096 / 2)
        var seen: [ItemName] = []
        let kind = try failure { try disk.account().read(for: .raw) { try $0.scan { seen.append($0.name) } } }
        let firstLost = try #require(names.firstIndex { (try? disk.account().items.get($0)) == nil })
        #expect(kind == .damaged && firstLost > 256 && seen == Array(names[..<firstLost]))
        #expect(try failure { try disk.vault().rotate(.all) } == .damaged)
    }
}
