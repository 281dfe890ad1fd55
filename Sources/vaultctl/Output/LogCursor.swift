import VaultBasics
import VaultLog
import VaultModel

/// How far a collector has read the log of each account: `1`, and then `.ACCOUNT-NUMBER-TIME` for each.
struct LogCursor: CustomStringConvertible {
    /// An entry, or a place before it where others are missing.
    struct Line {
        let entry: LogEntry
        let isGap: Bool
    }

    /// The last entry that was read. Its time is 0 if only its number is known.
    private var positions: [String: (number: Int, time: Int)] = [:]
    /// Whether a collector gave it, so that what is missing from the start of a log is missing from the collector too.
    private var isGiven = false

    init() {}

    init?(_ text: String) {
        let parts = text.split(separator: ".", omittingEmptySubsequences: false).map { $0.split(separator: "-") }
        guard parts.first == ["1"], parts.count <= 1024 else { return nil }
        for part in parts.dropFirst() {
            guard part.count == 3, part[0].count == 16, Bytes(hex: String(part[0])) != nil, let number = Int(part[1]),
                let time = Int(part[2]), number < .max
            else { return nil }
            positions[String(part[0])] = (number, time)
        }
        isGiven = true
    }

    var description: String {
        "1" + positions.sorted { $0.key < $1.key }.map { ".\($0)-\($1.number)-\($1.time)" }.joined()
    }

    /// The lines that follow this cursor in a log.
    mutating func lines(of entries: [LogEntry], in account: AccountID) -> [Line] {
        var last = positions[Self.key(account)] ?? (isGiven ? 0 : (entries.first?.number ?? 1) - 1, 0)
        positions[Self.key(account)] = last
        guard let newest = entries.last else { return [] }
        // The log is not the one that was read, as after a power cut or in an older copy of the vault.
        let isOther =
            newest.number < last.number
            || entries.contains { $0.number == last.number && last.time != 0 && $0.time.seconds != last.time }
        let unread = entries.filter {
            isOther ? $0.time.seconds >= last.time || $0.number == newest.number : $0.number > last.number
        }
        if isOther { last.number = -1 }
        return unread.flatMap { entry in
            defer { last.number = entry.number }
            let isGap = entry.followsGap || entry.number != last.number + 1
            return (isGap ? [Line(entry: entry, isGap: true)] : []) + [Line(entry: entry, isGap: false)]
        }
    }

    mutating func pass(_ line: Line, in account: AccountID) {
        positions[Self.key(account)] =
            line.isGap ? (line.entry.number - 1, 0) : (line.entry.number, line.entry.time.seconds)
    }

    /// Forgets the accounts that are not among `accounts`, and returns how many there were.
    mutating func dropAll(but accounts: [AccountID]) -> Int {
        let gone = Set(positions.keys).subtracting(accounts.map(Self.key))
        for key in gone { positions[key] = nil }
        return gone.count
    }

    private static func key(_ account: AccountID) -> String { String(account.description.prefix(16)) }
}
