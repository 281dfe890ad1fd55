import Basics
import VaultKit

/// Whether the vault is unlocked, as results show it.
struct LockState: CustomStringConvertible {
    private let agent: AgentStatus?

    init(_ agent: AgentStatus?) { self.agent = agent }

    var json: JSON {
        [
            "unlocked": JSON(agent?.isUnlocked ?? false), "agent_running": JSON(agent != nil),
            "locks_in_seconds": JSON(agent?.secondsLeft),
        ]
    }

    var description: String {
        guard let agent else { return "locked" }
        guard agent.isUnlocked else { return "locked, except for class after-first-unlock" }
        return "unlocked" + (agent.secondsLeft.map { ", and locks in \($0.asPeriod) at most if left alone" } ?? "")
    }
}
