import TestSupport
import Testing
import VaultBasics
import VaultCore
import VaultModel

/// A move between accounts is two transactions, so it promises less than the fault harness asks: no loss.
@Suite struct CrossAccountTests {
    private func move(on disk: SimulatedDisk) throws {
        let vault = try disk.vault()
        let copier = try Copier(from: vault.account(), to: vault.account(label("work")))
        _ = try copier.move(NameChange("scan", to: "moved", isRecursive: false))
    }

    /// What the old name and the new hold.
    private func values(on disk: SimulatedDisk) throws -> [Bytes?] {
        try require(disk.vault().verify().damage.isEmpty, "the vault is damaged")
        return try [("default", "scan"), ("work", "moved")].map { account, name in
            do { return try disk.account(account).bytes(of: name) } catch let error as VaultError
                where error.kind == .notFound
            { return nil }
        }
    }

    private func places(on disk: SimulatedDisk) throws -> [Bool] {
        try values(on: disk).map { $0?.isSame(as: value(3, size: large)) == true }
    }

    @Test func aKillOrAPowerCutLeavesTheItemInOneAccountOrBoth() throws {
        var seen: Set<[Bool]> = []
        for (index, (place, disk)) in try SimulatedDisk.filled().moments(of: move).enumerated() {
            for after in [disk.copy(), disk.after(.dropAll), disk.after(.random(seed: index))] {
                seen.insert(try at(place) { try places(on: after) })
            }
        }
        #expect(seen == [[true, false], [true, true], [false, true]])
    }

    @Test func aValueThatIsStoredMeanwhileIsNotRemoved() throws {
        let (base, trial) = try (SimulatedDisk.filled(), SimulatedDisk.filled())
        let start = trial.operations.count
        try move(on: trial)
        var outcomes: Set<VaultError.Kind?> = []
        for index in trial.operations.indices.dropFirst(start) where trial.operations[index].kind.isSync {
            let disk = base.copy()
            var isStored = false
            disk.before(index - start) { [unowned disk] in isStored = (try? disk.account().put("scan", [1])) != nil }
            let outcome = try failure { try move(on: disk) }
            guard isStored else { continue }
            outcomes.insert(outcome)
            #expect(try values(on: disk).contains([1]), "before I/O \(index)")
        }
        #expect(outcomes.contains(.conflict))
    }
}
