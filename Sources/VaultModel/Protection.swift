/// When an account can be opened.
package enum Protection: Int, CaseIterable, Sendable, CustomStringConvertible {
    case complete = 1
    case unlessOpen = 2
    case afterFirstUnlock = 3
    case device = 4
    case presence = 5

    package init?(name: String) {
        guard let named = Self.allCases.first(where: { $0.description == name }) else { return nil }
        self = named
    }

    package var description: String {
        switch self {
        case .complete: "complete"
        case .unlessOpen: "unless-open"
        case .afterFirstUnlock: "after-first-unlock"
        case .device: "device"
        case .presence: "presence"
        }
    }

    /// Whether an account of this class can be read at times when one of the `other` cannot.
    package func isWeaker(than other: Self) -> Bool { strength < other.strength }

    private var strength: Int {
        switch self {
        case .device: 0
        case .afterFirstUnlock: 1
        case .complete, .unlessOpen: 2
        case .presence: 3
        }
    }
}
