import Testing
import VaultSystem

@Suite struct SimulationTests {
    /// `VAULTCTL_SYNC_SEEDS=FIRST-LAST` runs other seeds.
    private static var seeds: ClosedRange<Int> {
        let bounds = (Process.variable("VAULTCTL_SYNC_SEEDS") ?? "1-20").split(separator: "-").compactMap { Int($0) }
        return bounds[0]...bounds[bounds.count - 1]
    }

    @Test func fiveDevicesConvergeAndLoseNothing() {
        var totals: [String: Int] = [:]
        for seed in Self.seeds {
            let simulation = Simulation(seed: seed)
            do { try simulation.run(steps: 80) } catch { Issue.record("seed \(seed): \(error)\n\(simulation.story)") }
            totals.merge(simulation.counts, uniquingKeysWith: +)
        }
        print("seeds \(Self.seeds):", totals.sorted { $0.key < $1.key }.map { "\($1) \($0)" }.joined(separator: ", "))
        guard Self.seeds.count >= 20 else { return }
        for event in [
            "conflicts", "crashes", "disputes", "double sealings", "joins", "removals", "resolutions", "revocations",
            "waits", "wipes", "compactions", "forks", "new keys", "recoveries", "role changes", "secrecy checks",
            "upgrades",
        ] {
            #expect(totals[event] != nil, "no run had any \(event)")
        }
    }
}
