import Membership
import TestSupport
import VaultBasics

/// What users did and saw, from which follows what must be left in the end. It knows nothing of version graphs.
struct History {
    private struct Event {
        let name: String
        let made: String?
        let replaced: [String]
        var life: Int
        /// For each membership of its machine, where that device's feeds stood when a sync had first sent it.
        var sent: [Int: [ID<Feed>: Int]] = [:]
    }

    private var events: [Event] = []

    var last: String { events.last.map { "\($0.name) = \($0.made ?? "nothing") over \($0.replaced)" } ?? "" }

    mutating func note(_ name: String, making made: String? = nil, replacing replaced: [String] = [], life: Int) {
        events.append(Event(name: name, made: made, replaced: replaced, life: life))
    }

    mutating func noteSent(by life: Int, upTo heads: [ID<Feed>: Int]) {
        update(life) { $0.sent[life] = $0.sent[life] ?? heads }
    }
    mutating func carry(from old: Int, to new: Int) { update(old) { $0.life = new } }

    func check(_ state: [String: [String]], survivors: Set<Int>, chain: Chain) throws {
        // A change counts if its machine is still in and was never cut, or if no cut has refused any segment up to it.
        let counts = { (event: Event) in
            survivors.contains(event.life)
                || event.sent.values.contains { heads in
                    !heads.isEmpty
                        && heads.allSatisfy { id, head in chain.feed(id).map { $0.end?.number ?? .max >= head } == true
                        }
                }
        }
        for (index, event) in events.enumerated() where counts(event) {
            guard let value = event.made, !value.hasPrefix("brief"), state[event.name]?.contains(value) != true else {
                continue
            }
            guard events[(index + 1)...].contains(where: { $0.name == event.name && $0.replaced.contains(value) })
            else {
                throw HarnessError("\(event.name) = \(value) was lost: \(state)")
            }
        }
        for (name, values) in state {
            let own = events.filter { $0.name == name }
            for value in values {
                let made = own.count { $0.made == value }
                guard made > 1 || made == 1 && !own.contains(where: { counts($0) && $0.replaced.contains(value) }),
                    !value.hasPrefix("brief")
                else { throw HarnessError("\(name) = \(value) should not be there: \(state)") }
            }
        }
    }

    private mutating func update(_ life: Int, _ change: (inout Event) -> Void) {
        for index in events.indices where events[index].life == life { change(&events[index]) }
    }
}
