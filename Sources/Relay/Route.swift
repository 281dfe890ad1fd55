import Membership
import Store
import VaultBasics

/// What a request asks for.
package struct Route: Equatable {
    /// The folders of an account.
    package enum Area: String {
        case members, receipts, devices, blobs, invitations, checkpoints, grants

        /// The number of parts in an object's name there. It is fixed, so no name can be both an object and a folder.
        var depth: Int { self == .members || self == .receipts ? 2 : 3 }
    }

    package enum Action: Equatable {
        case enrol, get, put, delete
        case list(after: String, limit: Int)
    }

    package let account: String
    package let action: Action
    /// The object or folder, below the account's.
    package let parts: [String]
    /// The path and query as they are signed.
    package let target: String

    /// No valid target has an escape, a dot or an empty part, so normalising one is only sorting its query.
    package init(method: String, target: String) throws {
        guard target.utf8.count <= 1024 else { throw Refusal.malformed }
        let halves = target.pieces(between: "?", atMost: 2)
        let path = halves[0].pieces(between: "/")
        guard path.count >= 4, path[..<2] == ["", "v1"], ID<Route>(hex: path[2]) != nil else {
            throw Refusal.unknownPath
        }
        (account, parts) = (path[2], Array(path[4...]))
        let query = halves.dropFirst().flatMap { $0.pieces(between: "&") }.filter { !$0.isEmpty }.sorted()
        self.target = halves[0] + (query.isEmpty ? "" : "?" + query.joined(separator: "&"))
        let depth = parts.first.flatMap(Area.init)?.depth ?? -1
        switch (method, path[3]) {
        case ("POST", "keys") where parts.isEmpty: action = .enrol
        case ("GET", "objects") where parts.count == depth: action = .get
        case ("PUT", "objects") where parts.count == depth: action = .put
        case ("DELETE", "objects") where parts.count == depth: action = .delete
        case ("GET", "list") where parts.count < depth: action = try Self.listing(query)
        default: throw Refusal.unknownPath
        }
        guard (try? ObjectName.parts(name)) != nil, query.isEmpty || path[3] == "list" else { throw Refusal.malformed }
    }

    /// The name in the store.
    package var name: String { ([account] + parts).joined(separator: "/") }
    package var area: Area? { parts.first.flatMap(Area.init) }
    /// The device, feed or invitation that the object or folder belongs to.
    var owner: String? { parts.dropFirst().first }
    var head: Head? { parts.last.flatMap(Head.init(name:)) }
    var isWrite: Bool { [.enrol, .put, .delete].contains(action) }

    /// The most that the body may hold.
    var bodyLimit: Int {
        switch (action, area) {
        case (.enrol, _), (.put, .receipts): 1024
        case (.put, .members): Entry.sizeLimit
        case (.put, _): ObjectContent.sizeLimit
        default: 0
        }
    }

    /// The hash in a name of the form `N-H`.
    var digest: Bytes? {
        guard let words = parts.last?.pieces(between: "-"), words.count == 2, Int(digits: words[0]) != nil,
            let hash = Bytes(hex: words[1]), hash.count == Digest.size
        else { return nil }
        return hash
    }

    private static func listing(_ query: [String]) throws -> Action {
        var fields = try [String: String](fields: query)
        let start = fields.removeValue(forKey: "after") ?? ""
        guard let limit = Int(digits: fields.removeValue(forKey: "limit") ?? "\(RelayProtocol.pageSize)"),
            (1...RelayProtocol.pageSize).contains(limit), start.isEmpty || ObjectName.isPart(start.utf8), fields.isEmpty
        else { throw Refusal.malformed }
        return .list(after: start, limit: limit)
    }
}

extension Int {
    /// Reads up to 18 decimal digits, and nothing else.
    init?(digits text: String) {
        guard text.utf8.count <= 18, text.utf8.allSatisfy({ (0x30...0x39).contains($0) }) else { return nil }
        self.init(text)
    }
}

extension [String: String] {
    /// Reads texts of the form `name=value`, in which no name comes twice.
    init(fields: [String]) throws {
        self.init()
        for pair in fields.map({ $0.pieces(between: "=", atMost: 2) }) {
            guard pair.count == 2, updateValue(pair[1], forKey: pair[0]) == nil else { throw Refusal.malformed }
        }
    }
}
