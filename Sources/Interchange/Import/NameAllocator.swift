import VaultBasics
import VaultSystem

/// Gives each entry a legal, unique name. Names depend only on the input, so a second run yields the same ones.
///
/// Names are remembered as 64-bit hashes. A collision gives an entry a needless suffix, but never loses it.
struct NameAllocator {
    /// The vault's limit on a name.
    static let sizeLimit = 1024
    private static let userLimit = 200
    static let prefixLimit = 512

    private let prefix: String
    private(set) var count = 0
    /// The hash of each entry's preferred name. `finishRegistering` sorts them, and moves those that repeat.
    private var preferredHashes: [Int] = []
    /// The hashes of the names that several entries prefer, sorted. Most inputs have few, so these are quick to search.
    private var repeatedHashes: [Int] = []
    private var issued: Set<Int> = []
    private var lastNumber: [Int: Int32] = [:]

    init(prefix: String?) { self.prefix = prefix.map { $0 + "/" } ?? "" }

    /// Registers an entry in the first reading, and returns the hash of its preferred name.
    mutating func register(_ record: Record) throws -> Int {
        try Memory.require(forElementOf: 8, count: count, capacity: preferredHashes.capacity)
        preferredHashes.append(preferredName(of: record).name.hashValue)
        count += 1
        return preferredHashes[count - 1]
    }

    mutating func finishRegistering() throws {
        try Memory.require(16 * count)
        preferredHashes.sort()
        var single: [Int] = []
        single.reserveCapacity(count)
        for hash in preferredHashes where hash != repeatedHashes.last {
            if hash == single.last { repeatedHashes.append(single.removeLast()) } else { single.append(hash) }
        }
        preferredHashes = single
    }

    /// Names a registered entry. If its title had to be changed, the original is kept as a field.
    mutating func name(_ record: inout Record, noting notes: ImportNotices) throws -> (name: String, preferred: Int) {
        let (preferred, isAltered) = preferredName(of: record)
        let hash = preferred.hashValue
        let name =
            Self.holds(hash, repeatedHashes) ? try distinguish(preferred, user: record.fields["username"]) : preferred
        if isAltered, !record.title.isEmpty { try record.add("title", record.title) }
        if isAltered || name != preferred { notes.renamed.add(record.place, name) }
        return (name, hash)
    }

    /// The host in a URL, with its port. One with no scheme is read as if it had one.
    static func host(of url: String) -> String {
        // A bare host or e-mail address has no password or query to remove.
        let isPlain = !url.hasByte { $0 == .colon || $0 == .slash || $0 == UInt8(ascii: "?") || $0 == .hash }
        guard !isPlain, let address = address(in: url) ?? address(in: "x://" + url) else { return url }
        return address.prefix { $0 != .slash }.string
    }

    /// The host and path of a URL. Its user, password and query could be secrets, and have no place in a name.
    private static func address(in url: String) -> Bytes? {
        guard url.hasByte(where: { $0 == .colon }) else { return nil }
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
        if !title.hasByte(where: { $0 != .slash }) {
            let others = [record.fields["url"].map(Self.host), record.fields["username"]]
            title = others.compactMap { $0 }.first { $0.utf8.contains { $0 != .slash } } ?? "untitled"
        }
        let folder = prefix + (record.folder.isEmpty ? "" : record.folder + "/")
        let name = Self.legal(folder + title, limit: Self.sizeLimit)
        return (name, name != folder + record.title)
    }

    /// Every entry of a title that repeats gets its user name, so that names do not depend on the rows' order.
    private mutating func distinguish(_ preferred: String, user: String?) throws -> String {
        let user = (user ?? "").utf8.map { $0 == .slash ? .underscore : $0 }.string
        let tail = user.isEmpty ? "" : "/" + Self.legal(user, limit: Self.userLimit)
        let stem = Self.legal(preferred, limit: Self.sizeLimit - tail.utf8.count - 12) + tail
        if issued.isEmpty {
            // A set that grows needs its old table and its new one at once.
            let needed = count - preferredHashes.count
            try Memory.require(24 * needed)
            issued.reserveCapacity(needed)
        }
        try Memory.require(forElementOf: 8, count: issued.count, capacity: issued.capacity)
        var number = lastNumber[stem.hashValue] ?? 0
        while true {
            number += 1
            let name = number == 1 ? stem : "\(stem)-\(number)"
            let hash = name.hashValue
            guard name == preferred || !Self.holds(hash, preferredHashes) && !Self.holds(hash, repeatedHashes),
                issued.insert(hash).inserted
            else { continue }
            // Counting past two issued names again is quick, and saves a record for each pair.
            if number > (issued.contains(stem.hashValue) ? 2 : 1) {
                try Memory.require(forElementOf: 12, count: lastNumber.count, capacity: lastNumber.capacity)
                lastNumber[stem.hashValue] = number
            }
            return name
        }
    }

    private static func holds(_ hash: Int, _ sorted: [Int]) -> Bool {
        var (low, high) = (0, sorted.count)
        while low < high {
            let middle = (low + high) / 2
            if sorted[middle] < hash { low = middle + 1 } else { high = middle }
        }
        return low < sorted.count && sorted[low] == hash
    }

    /// Whether `name` is printable ASCII, with no part that is empty or starts with a dot. Most names are.
    private static func isPlain(_ name: String) -> Bool {
        var previous = UInt8.slash
        let hasFlaw = name.hasByte { byte in
            defer { previous = byte }
            return byte < 0x20 || byte >= 0x7f || previous == .slash && (byte == .slash || byte == .dot)
        }
        return !hasFlaw && previous != .slash
    }

    private static func legal(_ name: String, limit: Int) -> String {
        if name.utf8.count <= limit, isPlain(name) { return name }
        let segments = name.withoutControls(limit: limit).bytes.split(separator: .slash).map { segment in
            segment.count <= 2 && segment.allSatisfy { $0 == .dot } ? segment.map { _ in .underscore }[...] : segment
        }
        return segments.isEmpty ? "untitled" : Bytes(segments.joined(separator: [.slash])).string
    }
}
