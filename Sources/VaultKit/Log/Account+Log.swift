import Basics
import System

extension Account {
    /// The most that the names in one entry may take up. Past it, they are only counted.
    private static let namesLimit = 512 << 10

    /// Every entry that is kept, oldest first, and whether any were tampered with.
    package func log() throws -> (entries: [LogEntry], isDamaged: Bool) {
        fileInbox()
        return try readLog()
    }

    func readLog() throws -> (entries: [LogEntry], isDamaged: Bool) {
        let anchor = try read { try $0.logAnchor() }
        let contents = try withLog(.shared) { log in
            do {
                return try log.read(anchor: anchor)
            } catch let error as VaultError where error.isWrongKind {
                return LogFile.Contents(isBroken: true, isDamaged: true)
            }
        }
        return (contents.entries, contents.isDamaged)
    }

    /// Records a read, without a sync. Only a busy log stops the read: a full or read-only disk must not.
    func record(_ activities: [Activity], anchor: Int) throws {
        do {
            _ = try withLog(.exclusive) { try append(activities, to: $0, anchor: anchor, limit: LogFile.sizeLimit) }
        } catch let error as VaultError where error.kind == .failed {
            if !error.isRefusal { vault.environment.warn("this is not in the log, as vaultctl \(error.problem)") }
        }
    }

    /// Records what a transaction does, durably, and anchors the log in that transaction.
    func recordActivity(of tables: Tables) throws {
        guard !tables.activity.isEmpty else { return }
        let anchor = try tables.logAnchor()
        do {
            let (file, last) = try lockLog(.exclusive).hold {
                try append(tables.activity, to: logFile(), anchor: anchor, limit: LogFile.targetSize)
            }
            try file.sync()
            try tables.setLogAnchor(last)
        } catch let error as VaultError where error.isWrongKind {
            vault.environment.warn("this is not in the log, as \(error.problem)")
        }
    }

    /// Seals the log anew for the next generation, and returns the lock that keeps it from growing until the switch.
    func carryLog(to next: AccountRecord, keys nextKeys: AccountKeys) throws -> ByteLock {
        let anchor = try read { try $0.logAnchor() }
        let lock = try lockLog(.exclusive)
        var contents = LogFile.Contents()
        do { contents = try logFile().read(anchor: anchor) } catch let error as VaultError where error.isWrongKind {}
        if contents.isDamaged {
            vault.environment.warn("the log of account \(record.name.quoted) was damaged, and has a gap")
        }
        let last = contents.entries.last
        var mark = entries(
            [Activity(.manage)], after: max(last?.number ?? 0, anchor), last?.hash ?? Bytes(zeros: LogEntry.hashSize))
        mark[0].followsGap = contents.isBroken
        try LogFile(in: directory, for: next, keys: nextKeys, boot: vault.environment.bootID()).replace(
            with: contents.entries + mark)
        return lock
    }

    /// Runs `body` on the log of the current generation.
    private func withLog<Result>(_ mode: LockMode, _ body: (LogFile) throws -> Result) throws -> Result {
        while true {
            if let result = try lockLog(mode).hold({ try isCurrent(in: vault.keystore()) ? body(logFile()) : nil }) {
                return result
            }
            try reopen()
        }
    }

    private func lockLog(_ mode: LockMode) throws -> ByteLock {
        guard let lock = try vault.tryLock(locks.log, mode, patience: vault.environment.patience) else {
            throw VaultError.busy("the log of account \(record.name.quoted)")
        }
        return lock
    }

    private func logFile() throws -> LogFile {
        try LogFile(in: directory, for: record, keys: keys, boot: vault.environment.bootID())
    }

    private func append(_ activity: [Activity], to log: LogFile, anchor: Int, limit: Int) throws -> (
        file: any File, last: Int
    ) {
        try log.append(anchor: anchor, limit: limit) { entries(activity, after: $0, $1) }
    }

    private func entries(_ activities: [Activity], after number: Int, _ hash: Bytes) -> [LogEntry] {
        let environment = vault.environment
        var entries: [LogEntry] = []
        for var activity in activities {
            var room = Self.namesLimit
            let fitting = activity.names.prefix { name in
                room -= name.utf8.count + 4
                return room >= 0
            }
            activity.unnamed += activity.names.count - fitting.count
            activity.names = Array(fitting)
            let origin = activity.origin
            entries.append(
                LogEntry(
                    number: number + entries.count + 1, previous: entries.last?.hash ?? hash,
                    boot: environment.bootID(),
                    time: origin?.time ?? environment.now(), user: origin?.user ?? Int(Process.userID),
                    access: origin == nil ? access : Access(way: .inbox),
                    command: origin == nil ? environment.command : "put",
                    activity: activity))
        }
        return entries
    }
}

extension Tables {
    private static let anchorSetting = "log".bytes
    /// More names than this could not fit in an entry, so they are not gathered.
    private static let namesPerActivity = 50_000

    /// The number of the last entry of the log that is known to be durable.
    func logAnchor() throws -> Int {
        try setting(Self.anchorSetting).flatMap { Int(String(decoding: $0, as: UTF8.self)) } ?? 0
    }

    fileprivate func setLogAnchor(_ number: Int) throws { try set(Self.anchorSetting, to: String(number).bytes) }

    /// Notes, for the log, that this transaction does `action` to `name`.
    func note(_ action: Activity.Action, _ name: ItemName) {
        guard let index = activity.lastIndex(where: { $0.action == action && $0.origin == nil }) else {
            return activity.append(Activity(action, names: [name.description]))
        }
        if activity[index].names.count < Self.namesPerActivity {
            activity[index].names.append(name.description)
        } else {
            activity[index].unnamed += 1
        }
    }
}

extension Vault {
    /// Notes the running command in the log of each of `accounts` that opens, or of all.
    func recordCommand(in accounts: [AccountRecord]? = nil) {
        for record in accounts ?? (try? keystore().accounts) ?? [] {
            try? unlessWiped(record) { try $0.use(Activity(.manage), needing: nil) { _ in } }
        }
    }
}
