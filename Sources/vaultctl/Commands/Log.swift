import VaultBasics
import VaultCore
import VaultLog
import VaultModel
import VaultSystem

struct Log: Command {
    let name = "log"

    private let since = Option("since", value: "DURATION", "only the entries of the last 90s, 15m, 12h, 7d and so on")
    private let item = Option("name", value: "NAME", "only the entries that concern this item")
    private let all = Option("all", "the log of every account")
    private let lines = Option("jsonl", "print one JSON object a line, each with a cursor")
    private let after = Option("after", value: "CURSOR", "only what follows the line with that cursor")

    var usage: Usage {
        Usage(
            summary: "Show what was read and written, when and through which slot",
            options: [since, item, all, lines, after],
            exclusive: [[all, .account], [lines, .json]],
            details: """
                Each account has an encrypted log, which never holds a value. A line gives the time, the slot or other
                way in, the user id, the command, the action and the item. The action `export` means that every item
                was read, so `--name` shows it too. The action `sync` means that a value was sent to the store.

                The newest 2 to 8 MiB are kept, which is at least 10,000 ordinary entries. What is done to a copy of
                the vault, or to a read-only one, is not in it.

                A collector runs `--all --jsonl`, and next time gives the last line's `cursor` to `--after`. Where entries
                are missing, a line has the action `gap`. An account that is locked keeps its place, and the exit code is 4.
                """,
            examples: [
                "vaultctl log --since 7d", "vaultctl -a work log --name db/password --json",
                "vaultctl log --all --jsonl --after \"$cursor\"",
            ],
            exits: [
                .notFound: "no such account", .damaged: "the log was tampered with; what is left of it was printed",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        try arguments.require(lines, for: after)
        guard let cursor = arguments[after].map(LogCursor.init) ?? LogCursor() else {
            throw Arguments.invalid(
                arguments[after] ?? "", for: after, remedy: "give the `cursor` of a line that `log --jsonl` printed")
        }
        let start = try arguments.period(since).map { Clock.now() + -$0.seconds } ?? Timestamp(seconds: 0)
        let name = try arguments[item].map { try ItemName($0).description }
        let isChosen = { (entry: LogEntry) in
            let activity = entry.activity
            return entry.time >= start
                && name.map { activity.action == .export || activity.unnamed > 0 || activity.names.contains($0) }
                    ?? true
        }
        let chosen = try arguments.has(all) ? nil : context.chosenAccount()
        let vault = try context.openVault()
        let keystore = try vault.keystore()
        var (logs, failures) = ([AccountEntries](), [VaultError]())
        for record in try arguments.has(all)
            ? keystore.accounts : [keystore.account(named: chosen ?? keystore.defaultAccount)]
        {
            do {
                let (entries, isDamaged) = try vault.account(record.name).log.entries()
                logs.append(AccountEntries(id: record.id, name: record.name, entries: entries))
                if isDamaged {
                    failures.insert(
                        arguments.has(all) ? Self.tampered.about("account \(record.name.quoted)") : Self.tampered, at: 0
                    )
                }
            } catch let error as VaultError where arguments.has(all) && error.kind != .wrongCredential {
                failures.append(error.about("account \(record.name.quoted)"))
            }
        }
        if arguments.has(lines) {
            try stream(logs, after: cursor, existing: keystore.accounts.map(\.id), where: isChosen)
        } else {
            let entries = Self.interleave(logs.map { log in log.entries.map { (log.name, $0) } }, by: \.1.time)
            let (shown, gaps) = (
                entries.filter { isChosen($1) }, entries.map(\.1).filter { $0.followsGap && $0.time >= start }
            )
            try context.console.result([
                "entries": .array(
                    shown.map { json($1).adding(arguments.has(all) ? ["account": JSON($0.description)] : [:]) }),
                "gaps_before": .array(gaps.map { JSON($0.time) }),
            ]) {
                columns(
                    shown.flatMap { account, entry in
                        rows(entry, only: name).map { (arguments.has(all) ? [account.description] : []) + $0 }
                    })
            }
            for gap in gaps { context.console.warn("some entries from before \(gap.time) are gone") }
        }
        for other in failures.dropFirst() { context.console.detail(other.problem) }
        if let first = failures.first { throw first }
    }

    private struct AccountEntries {
        let id: AccountID
        let name: Label
        let entries: [LogEntry]
    }

    private static let tampered = VaultError(
        .damaged, "the log was tampered with or damaged, and entries are missing",
        remedy: "assume that every item was read; `vaultctl rotate` then marks the gap and carries on")

    private func stream(
        _ logs: [AccountEntries], after start: LogCursor, existing: [AccountID], where isChosen: (LogEntry) -> Bool
    ) throws {
        var cursor = start
        let output = BufferedSink(Channel.standardOutput)
        func print(_ json: JSON, of account: Label?) throws {
            try output.write(
                json.adding(["account": JSON(account?.description), "cursor": JSON(cursor.description)]).encoded + [10])
        }
        let unread = logs.map { log in cursor.lines(of: log.entries, in: log.id).map { (log, $0) } }
        // What a wiped account did last is gone with it.
        if cursor.dropAll(but: existing) > 0 { try print(["time": JSON(Clock.now()), "action": JSON("gap")], of: nil) }
        for (log, line) in Self.interleave(unread, by: \.1.entry.time) {
            cursor.pass(line, in: log.id)
            if line.isGap {
                try print(["time": JSON(line.entry.time), "action": JSON("gap")], of: log.name)
            } else if isChosen(line.entry) {
                try print(json(line.entry), of: log.name)
            }
        }
        try output.flush()
    }

    /// Merges lists by time, and keeps the order within each, whatever its clock did.
    private static func interleave<Element>(_ lists: [[Element]], by time: (Element) -> Timestamp) -> [Element] {
        var (rests, merged) = (lists.map { $0[...] }.filter { !$0.isEmpty }, [Element]())
        while let index = rests.indices.min(by: { time(rests[$0].first!) < time(rests[$1].first!) }) {
            merged.append(rests[index].removeFirst())
            if rests[index].isEmpty { rests.remove(at: index) }
        }
        return merged
    }

    /// The commands of sync open a value only to send it, which is stored as a read.
    private func action(of entry: LogEntry) -> String {
        let isSending = ["sync", "device", "remote", "grant"].contains(entry.command.prefix { $0 != " " })
        return entry.activity.action == .read && isSending ? "sync" : entry.activity.action.description
    }

    private func json(_ entry: LogEntry) -> JSON {
        [
            "number": JSON(entry.number), "time": JSON(entry.time), "slot": JSON(entry.access.slot?.description),
            "via": JSON(entry.access.way.description), "uid": JSON(entry.user), "command": JSON(entry.command),
            "action": JSON(action(of: entry)), "names": JSON(entry.activity.names),
            "unnamed": JSON(entry.activity.unnamed),
        ]
    }

    private func rows(_ entry: LogEntry, only name: String?) -> [[String]] {
        let (access, activity) = (entry.access, entry.activity)
        let way = [access.slot?.description, access.way == .credential ? nil : "(\(access.way))"].compactMap(\.self)
        var items = activity.names.filter { name == nil || $0 == name }
        if activity.unnamed > 0 { items.append("(and \(activity.unnamed) more)") }
        if items.isEmpty { items = [activity.action == .export ? "(every item)" : ""] }
        return items.map {
            [
                entry.time.description, way.joined(separator: " "), "uid \(entry.user)", entry.command,
                action(of: entry), $0,
            ]
        }
    }
}
