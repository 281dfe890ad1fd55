import VaultBasics

/// Gives each entry a legal, unique name. Names depend only on the input, so a second run yields the same ones.
///
/// Names are remembered as 64-bit hashes. A collision gives an entry a needless suffix, but never loses it.
struct NameAllocator {
    /// The vault's limit on a name.
    static let sizeLimit = 1024
    private static let userLimit = 200
    static let prefixLimit = 512

    private let prefix: String
    /// The hash of each entry's preferred name. `finishRegistering` sorts them.
    private var preferredHashes: [Int] = []
    private var issued: Set<Int> = []
    private var lastNumber: [Int: Int] = [:]

    init(prefix: String?) { self.prefix = prefix.map { $0 + "/" } ?? "" }

    var count: Int { preferredHashes.count }

    /// Registers an entry in the first reading, and returns the hash of its preferred name.
    mutating func register(_ record: Record) -> Int {
        preferredHashes.append(preferredName(of: record).name.hashValue)
        return preferredHashes[preferredHashes.count - 1]
    }

    mutating func finishRegistering() { preferredHashes.sort() }

    /// Names a registered entry. If its title had to be changed, the original is kept as a field.
    mutating func name(_ record: inout Record, noting notes: ImportNotices) throws -> (name: String, preferred: Int) {
        let (preferred, isAltered) = preferredName(of: record)
        let hash = preferred.hashValue
        let name = claimCount(for: hash) == 1 ? preferred : distinguish(preferred, user: record.fields["username"])
        if isAltered, !record.title.isEmpty { try record.add("title", record.title) }
        if isAltered || name != preferred { notes.renamed.add(record.place, name) }
        return (name, hash)
    }

    /// The host in a URL, with its port. One with no scheme is read as if it had one.
    static func host(of url: String) -> String {
        // A bare host or e-mail address has no password or query to remove.
        let isPlain = !url.utf8.contains { ":/?#".utf8.contains($0) }
        guard !isPlain, let address = address(in: url) ?? address(in: "x://" + url) else { return url }
        return address.prefix { $0 != .slash }.string
    }

    /// The host and path of a URL. Its user, password and query could be secrets, and have no place in a name.
    private static func address(in url: String) -> Bytes? {
        let scheme = url.utf8.prefix { $0.isAlphanumeric || "+-.".utf8.contains($0) }
        guard !scheme.isEmpty, url.utf8[scheme.endIndex...].starts(with: "://".utf8) else { return nil }
        var whole = Bytes(url.utf8[scheme.endIndex...].dropFirst(3))
        // Text after a colon that is not a port is a password. It may hold a bare / or #, so it ends at the last @.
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

    /// The name that the entry gets if no other wants it too.
    func preferredName(of record: Record) -> (name: String, isAltered: Bool) {
        var title = Self.address(in: record.title)?.string ?? record.title
        if title.utf8.allSatisfy({ $0 == .slash }) {
            let others = [record.fields["url"].map(Self.host), record.fields["username"]]
            title = others.compactMap { $0 }.first { $0.utf8.contains { $0 != .slash } } ?? "untitled"
        }
        let folder = prefix + (record.folder.isEmpty ? "" : record.folder + "/")
        let name = Self.legal(folder + title, limit: Self.sizeLimit)
        return (name, name != folder + record.title)
    }

    /// Every entry of a title that repeats gets its user name, so that names do not depend on the rows' order.
    private mutating func distinguish(_ preferred: String, user: String?) -> String {
        let user = (user ?? "").utf8.map { $0 == .slash ? .underscore : $0 }.string
        let tail = user.isEmpty ? "" : "/" + Self.legal(user, limit: Self.userLimit)
        let stem = Self.legal(preferred, limit: Self.sizeLimit - tail.utf8.count - 12) + tail
        var number = lastNumber[stem.hashValue] ?? 0
        while true {
            number += 1
            let name = number == 1 ? stem : "\(stem)-\(number)"
            guard name == preferred || claimCount(for: name.hashValue) == 0, issued.insert(name.hashValue).inserted
            else {
                continue
            }
            if number > 1 { lastNumber[stem.hashValue] = number }
            return name
        }
    }

    /// How many entries prefer a name, counted up to 2.
    private func claimCount(for hash: Int) -> Int {
        var (low, high) = (0, preferredHashes.count)
        while low < high {
            let middle = (low + high) / 2
            if preferredHashes[middle] < hash { low = middle + 1 } else { high = middle }
        }
        return preferredHashes[low...].prefix(2).count { $0 == hash }
    }

    private static func legal(_ name: String, limit: Int) -> String {
        let dot = UInt8(ascii: ".")
        let segments = name.withoutControls(limit: limit).bytes.split(separator: .slash).map { segment in
            segment.count <= 2 && segment.allSatisfy { $0 == dot } ? segment.map { _ in .underscore }[...] : segment
        }
        return segments.isEmpty ? "untitled" : Bytes(segments.joined(separator: [.slash])).string
    }
}
