import DBus
import VaultBasics
import VaultSystem

/// A connection that has called the server.
final class Client {
    /// Its unique name on the bus, which is never used again.
    let name: String
    /// What the log calls it. A program can choose its own name, so this proves nothing.
    let program: String
    /// The one that was used longest ago comes first.
    fileprivate var sessions: [TransferSession] = []

    fileprivate init(name: String, program: String) { (self.name, self.program) = (name, program) }
}

/// The clients that are connected, and their sessions.
final class Clients {
    private let address: BusAddress
    private var clients: [String: Client] = [:]
    private var sessionCount = 0
    private var lastSession = 0

    init(on address: BusAddress) { self.address = address }

    var isEmpty: Bool { clients.isEmpty }

    /// The client with this unique name. The bus is asked about one that is new.
    func client(_ name: String) throws -> Client {
        if let known = clients[name] { return known }
        try Limits.check(clients.count + 1, upTo: Limits.clients, "clients at once")
        // On the server's own connection, every call that is ahead of the answer would be read into memory first.
        let facts = try BusConnection(to: address, bodyLimit: 64 << 10).ask("GetConnectionCredentials", .string(name))
        guard case .uint32(let user) = try facts.first?.property("UnixUserID"), user == Process.userID || user == 0
        else { throw BusError.accessDenied("the keychain serves only its own user") }
        var program = "unknown"
        if case .uint32(let process) = try facts.first?.property("ProcessID") {
            program = Process.programName(of: Int(process)) ?? program
        }
        let client = Client(
            name: name, program: String(String.UnicodeScalarView(program.printable.unicodeScalars.prefix(64))))
        clients[name] = client
        return client
    }

    func forget(_ name: String) { sessionCount -= clients.removeValue(forKey: name)?.sessions.count ?? 0 }

    /// Some clients open a session for each request and close none, so past a limit an old one makes room.
    func openSession(for client: Client, algorithm: String, input: BusValue) throws -> (path: String, output: BusValue)
    {
        let (session, output) = try TransferSession.open(lastSession + 1, algorithm: algorithm, input: input)
        lastSession += 1
        client.sessions.append(session)
        sessionCount += 1
        let greediest =
            client.sessions.count > Limits.sessionsOfClient
            ? client
            : sessionCount > Limits.sessions ? clients.values.max { $0.sessions.count < $1.sessions.count } : nil
        if let greediest { _ = take(0, of: greediest) }
        return (ServiceObject.session(session.number).path, output)
    }

    /// A session of this client. Another's is not to be told from one that does not exist.
    func session(at path: String, of client: Client) throws -> TransferSession {
        let session = try closeSession(at: path, of: client)
        client.sessions.append(session)
        sessionCount += 1
        return session
    }

    @discardableResult func closeSession(at path: String, of client: Client) throws -> TransferSession {
        guard case .session(let number) = ServiceObject(path: path, aliases: []),
            let position = client.sessions.lastIndex(where: { $0.number == number })
        else { throw BusError.noSession }
        return take(position, of: client)
    }

    private func take(_ position: Int, of client: Client) -> TransferSession {
        sessionCount -= 1
        return client.sessions.remove(at: position)
    }
}
