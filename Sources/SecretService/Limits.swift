import DBus

/// The limit on each size and count that a client controls. docs/keychain.md has the same table.
enum Limits {
    static let message = 2 << 20
    /// Values in one message, which is enough to name every item.
    static let values = items + 1000
    static let secret = 1 << 20
    /// The secrets in one reply, together.
    static let secrets = 8 << 20
    static let label = 4 << 10
    static let contentType = 256
    static let attributes = 64
    /// The names and values of one item's attributes, together.
    static let attributeBytes = 32 << 10

    /// Clients can add no item or attribute past these.
    static let items = 20_000
    static let allAttributes = 100_000
    /// An account that was filled past this in some other way is not served.
    static let servedItems = 100_000

    static let clients = 4096
    static let sessionsOfClient = 1024
    static let sessions = 8192
    /// Prompts, and searches that wait for the vault to be unlocked.
    static let waitsOfClient = 32
    static let waits = 128
    static let objectsOfPrompt = 256
    static let aliases = 32
    static let alias = 64

    static let promptTime = Duration.seconds(60)
    /// Clients give up on a call after 25 seconds, and must hear "locked" before that.
    static let searchTime = Duration.seconds(20)

    /// Throws if `amount` is over `limit`. `subject` says what is counted, to follow the number.
    static func check(_ amount: Int, upTo limit: Int, _ subject: String) throws {
        guard amount <= limit else { throw BusError.limitsExceeded("the keychain takes at most \(limit) \(subject)") }
    }
}
