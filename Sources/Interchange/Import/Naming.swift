import Basics

/// Gives each entry a legal name that no other has. It depends on the input alone, so a second run finds the same.
///
/// Names are remembered as 64-bit hashes. Two that collide would cost an entry a needless suffix, and never its place.
struct Naming {
    /// The vault's limit on a name.
    private static let sizeLimit = 1024
    private static let userLimit = 200
    static let prefixLimit = 512

    private let prefix: String
    /// The hash of the name that each entry asks for, sorted once all are in.
    private var wanted: [Int] = []
    private var issued: Set<Int> = []
    private var lastNumber: [Int: Int] = [:]

    init(prefix: String?) { self.prefix = prefix.map { $0 + "/" } ?? "" }

    var count: Int { wanted.count }

    /// Takes note of an entry, and returns the hash of the name that it asks for.
    mutating func expect(_ record: Record) -> Int {
        wanted.append(wish(of: record).name.hashValue)
        return wanted[wanted.count - 1]
    }

    mutating func finishExpecting() { wanted.sort() }

    /// Names an expected entry. A title that the name does not spell out is kept as a field.
    mutating func name(_ record: inout Record, noting notes: Notes) throws -> (name: String, wish: Int) {
        let (wish, isAltered) = wish(of: record)
        let hash = wish.hashValue
        let name = demand(for: hash) == 1 ? wish : distinguish(wish, user: record.fields["username"])
        if isAltered, !record.title.isEmpty { try record.add("title", record.title) }
        if isAltered || name != wish { notes.renamed.add(record.place, name) }
        return (name, hash)
    }

    /// The host in a URL, with its port. One with no scheme is read as if it had one.
    static func host(of url: String) -> String {
        // A bare host or e-mail address has nothing to hide.
        let isPlain = !url.utf8.contains { ":/?#".utf8.contains($0) }
        guard !isPlain, let address = address(in: url) ?? address(in: "x://" + url) else { return url }
        return address.prefix { $0 != .slash }.string
    }

    /// The host and path of a URL. Its user, password and query could be secrets, and have no place in a name.
    private static func address(in url: String) -> Bytes? {
        let scheme = url.utf8.prefix { $0.isAlphanumeric || "+-.".utf8.contains($0) }
        guard !scheme.isEmpty, url.utf8[scheme.endIndex...].starts(with: "://".utf8) else { return nil }
        var whole = Bytes(url.utf8[scheme.endIndex...].dropFirst(3))
        // What follows a colon and is no port is a password, which people leave unescaped.
        let afterColon = whole.prefix { !"/?#@".utf8.contains($0) }.drop { $0 != UInt8(ascii: ":") }
        if whole.first != UInt8(ascii: "["), Int(afterColon.dropFirst().string) == nil, !afterColon.isEmpty,
            let at = whole.lastIndex(of: UInt8(ascii: "@"))
        {
            whole.removeFirst(at + 1)
        }
        let rest = Bytes(whole.prefix { !"?#".utf8.contains($0) })
        let userEnd = rest.prefix { $0 != .slash }.lastIndex(of: UInt8(ascii: "@"))
        return Bytes(rest[(userEnd.map { $0 + 1 } ?? 0)...])
    }

    private func wish(of record: Record) -> (name: String, isAltered: Bool) {
        var title = Self.address(in: record.title)?.string ?? record.title
        if title.utf8.allSatisfy({ $0 == .slash }) {
            let others = [record.fields["url"].map(Self.host), record.fields["username"]]
            title = others.compactMap { $0 }.first { $0.utf8.contains { $0 != .slash } } ?? "untitled"
        }
        let folder = prefix + (record.folder.isEmpty ? "" : record.folder + "/")
        let name = Self.legal(folder + title, limit: Self.sizeLimit)
        return (name, name != folder + record.title)
    }

    /// Every entry of a title that repeats gets its user name, so the order of the rows does not decide.
    private mutating func distinguish(_ wish: String, user: String?) -> String {
        let user = (user ?? "").utf8.map { $0 == .slash ? .underscore : $0 }.string
        let tail = user.isEmpty ? "" : "/" + Self.legal(user, limit: Self.userLimit)
        let stem = Self.legal(wish, limit: Self.sizeLimit - tail.utf8.count - 12) + tail
        var number = lastNumber[stem.hashValue] ?? 0
        while true {
            number += 1
            let name = number == 1 ? stem : "\(stem)-\(number)"
            guard name == wish || demand(for: name.hashValue) == 0, issued.insert(name.hashValue).inserted else {
                continue
            }
            if number > 1 { lastNumber[stem.hashValue] = number }
            return name
        }
    }

    /// How many entries ask for a name: 0, 1, or 2 for any more.
    private func demand(for hash: Int) -> Int {
        var (low, high) = (0, wanted.count)
        while low < high {
            let middle = (low + high) / 2
            if wanted[middle] < hash { low = middle + 1 } else { high = middle }
        }
        return wanted[low...].prefix(2).count { $0 == hash }
    }

    private static func legal(_ name: String, limit: Int) -> String {
        let dot = UInt8(ascii: ".")
        let segments = name.withoutControls(limit: limit).bytes.split(separator: .slash).map { segment in
            segment.count <= 2 && segment.allSatisfy { $0 == dot } ? segment.map { _ in .underscore }[...] : segment
        }
        return segments.isEmpty ? "untitled" : Bytes(segments.joined(separator: [.slash])).string
    }
}
