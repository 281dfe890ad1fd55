/// When an account can be opened.
package enum Protection: Int, CaseIterable, Sendable, CustomStringConvertible {
    case complete = 1
    case unlessOpen = 2
    case afterFirstUnlock = 3
    case device = 4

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
        }
    }

    var keyClass: KeyClass {
        switch self {
        case .complete, .unlessOpen: .complete
        case .afterFirstUnlock: .afterFirstUnlock
        case .device: .device
        }
    }
}

/// Which of the three class keys guards an account, in the order in which the keystore holds them.
enum KeyClass: Int, CaseIterable {
    case complete
    case afterFirstUnlock
    case device
}

/// The role of a class key, which wraps account keys.
enum ClassKeyRole {}
