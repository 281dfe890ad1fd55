import VaultBasics

/// Which backups a plan keeps. It counts periods that have a backup and never asks the time, so no clock can empty it.
package struct Retention: Equatable {
    package enum Rule: String, CaseIterable {
        case last, daily, weekly, monthly

        /// Two backups with the same period count as one. Periods are in UTC, and a week starts on Monday.
        fileprivate func period(of backup: BackupName) -> String {
            let day = backup.time.seconds / Timestamp.day
            return switch self {
            case .last: backup.description
            case .daily: "\(day)"
            case .weekly: "\((day + 3) / 7)"
            case .monthly: String(backup.time.description.prefix(7))
            }
        }
    }

    package static let countRange = 1...10_000

    /// With no rule, every backup is kept.
    package let counts: [Rule: Int]

    package init(_ counts: [Rule: Int]) { self.counts = counts }

    /// Those that no rule keeps. Each rule keeps the last backup of each of its latest periods, so all keep the last of all.
    package func surplus(among backups: [BackupName]) -> [BackupName] {
        var periods: [Rule: Set<String>] = [:]
        return backups.sorted(by: >).filter { backup in
            let keepers = counts.filter { rule, count in
                periods[rule, default: []].count < count
                    && periods[rule, default: []].insert(rule.period(of: backup)).inserted
            }
            return keepers.isEmpty && !counts.isEmpty
        }
    }
}

/// The name of a plan's backup: `LABEL-PLAN-NUMBER-TIME.age`. The number gives the order, whatever the clock did.
package struct BackupName: Comparable, CustomStringConvertible {
    let stem: String
    package let number: Int
    package let time: Timestamp

    package init(stem: String, number: Int, time: Timestamp) {
        (self.stem, self.number, self.time) = (stem, number, time)
    }

    /// Returns nil for a name that `description` would not write with that stem.
    package init?(_ name: String, stem: String) {
        let rest = name.utf8.dropFirst(stem.utf8.count).split(separator: UInt8(ascii: "-")).map {
            Array(String(decoding: $0, as: UTF8.self))
        }
        guard rest.count == 2, rest[0].count <= 12, let number = Int(String(rest[0])), rest[1].count == 20 else {
            return nil
        }
        var text = rest[1].prefix(16)
        for (offset, mark) in [(13, ":"), (11, ":"), (6, "-"), (4, "-")] as [(Int, Character)] {
            text.insert(mark, at: offset)
        }
        guard let time = Timestamp(rfc3339: String(text)) else { return nil }
        self.init(stem: stem, number: number, time: time)
        guard description == name else { return nil }
    }

    package var description: String {
        "\(stem)\(number.padded(to: 6))-\(time.description.filter { $0 != "-" && $0 != ":" }).age"
    }

    package static func < (first: Self, second: Self) -> Bool {
        (first.number, first.time) < (second.number, second.time)
    }
}
