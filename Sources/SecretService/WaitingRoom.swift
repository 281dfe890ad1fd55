import DBus

/// The prompts and searches that wait for the vault to be unlocked.
///
/// A search waits because attributes are encrypted. It could otherwise only fail, or say falsely that nothing matches.
final class WaitingRoom {
    struct Wait {
        enum Request {
            /// The objects are those to unlock, as the client spelled them.
            case prompt(number: Int, objects: [String])
            case search(call: BusMessage, attributes: Attributes, isOfService: Bool)
        }

        let client: Client
        let request: Request
        fileprivate var deadline: Duration
        /// A prompt does nothing until its client shows it.
        fileprivate var isStarted = false

        fileprivate var promptNumber: Int? { if case .prompt(let number, _) = request { number } else { nil } }
    }

    private let account: ServedAccount
    private let unlocker: Unlocker
    private var waits: [Wait] = []
    private var lastPrompt = 0

    init(for account: ServedAccount, unlocker: Unlocker) { (self.account, self.unlocker) = (account, unlocker) }

    var isEmpty: Bool { waits.isEmpty && !unlocker.isRunning }

    /// Makes a prompt and returns its path.
    func addPrompt(unlocking objects: [String], for client: Client) throws -> String {
        try Limits.check(objects.count, upTo: Limits.objectsOfPrompt, "objects in one prompt")
        try add(.prompt(number: lastPrompt + 1, objects: objects), for: client, lasting: Limits.promptTime)
        lastPrompt += 1
        return ServiceObject.prompt(lastPrompt).path
    }

    func addSearch(_ call: BusMessage, for attributes: Attributes, isOfService: Bool, by client: Client) throws {
        try add(
            .search(call: call, attributes: attributes, isOfService: isOfService), for: client,
            lasting: Limits.searchTime)
        start(waits.count - 1)
    }

    func showPrompt(_ number: Int, of client: Client) throws {
        let position = try position(ofPrompt: number, of: client)
        guard !waits[position].isStarted else { return }
        waits[position].deadline = account.uptime + Limits.promptTime
        // The vault may have been unlocked since the prompt was made.
        if try account.isLocked() { start(position) } else { waits[position].isStarted = true }
    }

    /// Takes a prompt away at its client's word, and ends the passcode command if nobody else waits for it.
    func dismissPrompt(_ number: Int, of client: Client) throws {
        let wait = waits.remove(at: try position(ofPrompt: number, of: client))
        if wait.isStarted, !waits.contains(where: \.isStarted) { unlocker.cancel() }
    }

    /// The passcode command goes on, as someone may be typing into it.
    func forget(_ name: String) { waits.removeAll { $0.client.name == name } }

    /// Takes away the waits that are over, either way. `isLocked` looks at the vault.
    func takeFinished(isLocked: () -> Bool) -> (waits: [Wait], isUnlocked: Bool) {
        let now = account.uptime
        // In this order, so that whatever a command has done before it ended is seen.
        let (hasEnded, isUnlocked) = (unlocker.hasEnded(at: now), !isLocked())
        if isUnlocked { unlocker.noteUnlocked() }
        let isOver = { (wait: Wait) in now >= wait.deadline || wait.isStarted && (isUnlocked || hasEnded) }
        defer { waits.removeAll(where: isOver) }
        return (waits.filter(isOver), isUnlocked)
    }

    private func add(_ request: Wait.Request, for client: Client, lasting time: Duration) throws {
        // Whoever finds no room is told what it would have heard in the end.
        guard waits.count < Limits.waits, waits.count(where: { $0.client === client }) < Limits.waitsOfClient else {
            throw BusError.isLocked
        }
        waits.append(Wait(client: client, request: request, deadline: account.uptime + time))
    }

    private func start(_ position: Int) {
        let now = account.uptime
        waits[position].isStarted = true
        let wrong = (try? account.wrongPasscodes()) ?? .max
        if !unlocker.request(for: waits[position].client.program, at: now, wrongPasscodes: wrong) {
            waits[position].deadline = now
        }
    }

    /// Another client's prompt is not to be told from one that does not exist.
    private func position(ofPrompt number: Int, of client: Client) throws -> Int {
        guard let position = waits.firstIndex(where: { $0.promptNumber == number && $0.client === client }) else {
            throw BusError.noSuchObject
        }
        return position
    }
}
