import DBus
import SessionCipher
import VaultBasics
import VaultCrypto
import VaultSystem

/// The freedesktop Secret Service over one account. It takes one call at a time, and none that waits holds up the rest.
package final class KeychainServer {
    package static let busName = "org.freedesktop.secrets"
    /// How often the vault is looked at while something waits for it, and while there is anyone to tell of a change.
    private static let (shortPause, longPause) = (Duration.milliseconds(100), Duration.seconds(1))

    private let bus: BusConnection
    private let methods: Methods
    private let report: (VaultError) -> Void
    private var lastReview = Duration.zero

    /// Throws unless this machine has the libraries that a server needs.
    package static func requireLibraries() throws {
        try BusConnection.requireLibrary()
        try SessionCipher.requireLibrary()
    }

    /// Joins the session bus, and throws if that has a Secret Service already.
    ///
    /// - Parameter report: Receives the failures of the vault that clients are told of.
    package init(serving account: ServedAccount, unlocker: Unlocker, report: @escaping (VaultError) -> Void) throws {
        FreedMemory.overwriteFromNowOn()
        let address = try BusAddress.session()
        bus = try BusConnection(to: address, bodyLimit: Limits.message)
        try? account.review()
        let names = CollectionNames(label: account.name.description)
        methods = Methods(
            account: account, names: names, clients: Clients(on: address),
            waiting: WaitingRoom(for: account, unlocker: unlocker),
            signals: Signals(on: bus, account: account, names: names))
        self.report = report
        do {
            let departures = "type='signal',sender='\(BusConnection.busName)',member='NameOwnerChanged',arg2=''"
            try bus.ask("AddMatch", .string(departures))
            guard try bus.claim(Self.busName) else {
                throw VaultError(
                    .conflict, "the session bus has a Secret Service already",
                    remedy: "stop that one first; `busctl --user status \(Self.busName)` shows what it is")
            }
        } catch let error as BusError {
            throw VaultError(.failed, "the session bus refused: \(error.message)", remedy: "check its configuration")
        }
    }

    /// Serves until the bus closes, and throws `Interruption` if a signal comes first.
    package func run() throws {
        do {
            while true {
                try step()
                Key<Sealing>.scrubStack()
                FreedMemory.scrub()
            }
        } catch let error as VaultError where error.isReset || error.isBrokenPipe || error.isDisconnection {}
    }

    /// When the vault is next to be looked at, or nil if a change would matter to nobody.
    private var nextReview: Duration? {
        guard methods.waiting.isEmpty else { return lastReview + Self.shortPause }
        return methods.clients.isEmpty && methods.account.index == nil ? nil : lastReview + Self.longPause
    }

    private func step() throws {
        if let message = try bus.receive(timeout: nextReview.map { $0 - methods.account.uptime }) {
            try handle(message)
        }
        if let nextReview, methods.account.uptime >= nextReview { try review() }
    }

    private func handle(_ message: BusMessage) throws {
        if message.kind == .call {
            try respond(to: message) { try methods.answer(message) }
        } else if message.sender == BusConnection.busName, message.member == "NameOwnerChanged",
            let name = try? message.arguments(limit: 3).first?.text()
        {
            methods.clients.forget(name)
            methods.waiting.forget(name)
        }
    }

    /// Looks at the vault, and answers whatever need wait no longer.
    private func review() throws {
        let (finished, isUnlocked) = methods.waiting.takeFinished {
            try? methods.account.review()
            return methods.account.wasLocked
        }
        lastReview = methods.account.uptime
        try methods.signals.announce()
        for wait in finished {
            switch wait.request {
            case .prompt(let number, let objects):
                try methods.signals.completed(prompt: number, unlocked: isUnlocked ? objects : [], for: wait.client)
            case .search(let call, let attributes, let isOfService):
                try respond(to: call) { try methods.search(attributes, isOfService: isOfService, by: wait.client) }
            }
        }
    }

    /// Replies with what `answer` gives or throws. Signals go first, so that a client's caches are right when it goes on.
    private func respond(to call: BusMessage, _ answer: () throws -> [BusValue]?) throws {
        let outcome = Result(catching: answer)
        try methods.signals.announce()
        do {
            if let results = try outcome.get() { try bus.reply(to: call, results) }
        } catch let error as BusError {
            try bus.reply(to: call, error: error)
        } catch let error as VaultError {
            if error.kind != .locked, error.kind != .usage { report(error) }
            try bus.reply(to: call, error: BusError(error))
        }
    }
}
