import VaultBasics
import VaultCrypto
import VaultItems
import VaultModel

/// Gathers values that can be read only once, and later stores those that differ as new versions, in one transaction.
package final class Merger {
    /// Bytes of small values and fields that may wait in memory.
    private static let memoryLimit = 1 << 30

    private let account: OpenAccount
    private let isTrial: Bool
    private lazy var write = account.beginWrite(for: .write)
    private var staged: [(name: ItemName, value: Value, options: PutOptions)] = []
    private var held = 0

    /// A trial only compares.
    package init(_ account: OpenAccount, isTrial: Bool) { (self.account, self.isTrial) = (account, isTrial) }

    /// Says what `commit` will do with a version, or nil if that has expired.
    package func take(_ version: Version, fields: Fields, from content: any ByteSource) throws -> Importer.Outcome? {
        guard !version.isExpired(at: account.vault.environment.now()) else { return nil }
        if held == 0 { account.fileInbox() }
        let (current, keep) = try write.peek { (try $0.version(of: version.name), try $0.settings.keep()) }
        let incoming = HashingSource(content)
        let value = try isTrial ? nil : write.stage(incoming)
        held += 1
        if let current {
            let live = try digest(of: current, ifLike: version, fields)
            if try live.digest != nil && live.digest == incoming.digest() { return .unchanged }
            guard keep > 1 || !live.isWhole else {
                throw VaultError(
                    .conflict,
                    "account \(account.record.name.quoted) keeps one version, so merging would destroy the value of \(version.name.quoted)",
                    remedy: .advice(.keepMoreVersions))
            }
        }
        held +=
            (value?.inlineBytes?.count ?? 0)
            + fields.sorted.reduce(200) { $0 + $1.key.utf8.count + $1.value.utf8.count }
        guard held <= Self.memoryLimit else {
            throw VaultError(
                .usage, "there is over \(Self.memoryLimit.asSize) of small values to merge",
                remedy: "merge a part at a time")
        }
        var options = PutOptions()
        (options.fields, options.inheritsFields, options.end) = (fields, false, version.expires)
        options.condition = current.map { .version($0.number) } ?? .absent
        // When the current version expires the whole item goes, and with it the value that this one replaces.
        if let current, let end = version.expires, current.expires.map({ $0 > end }) != false {
            options.end = current.expires
            account.vault.environment.warn(
                "\(version.name.quoted) keeps its present lifetime, though in the backup it ends at \(end)")
        }
        if let value { staged.append((version.name, value, options)) }
        return current == nil ? .added : .replaced
    }

    /// The hash of the live value if its size and fields are those given, and whether it is neither damaged nor lost.
    private func digest(of current: Version, ifLike version: Version, _ fields: Fields) throws -> (
        digest: Bytes?, isWhole: Bool
    ) {
        do {
            let item = try write.peek {
                try $0.numbers(of: current.name).isNewestLost ? nil : $0.existing(current.name)
            }
            guard let item else { return (nil, false) }
            return (
                try item.version.size == version.size && item.fields == fields
                    ? HashingSource(item.content).digest() : nil, true
            )
        } catch let error as VaultError where error.kind == .damaged {
            return (nil, false)
        }
    }

    /// It stores nothing if one of the items has changed since it was compared.
    package func commit() throws {
        try write.commit { transaction in
            for (name, value, options) in staged { try transaction.put(name, value, options: options) }
        }
    }
}

private final class HashingSource: ByteSource {
    private let source: any ByteSource
    private let hash = StreamHash()

    init(_ source: any ByteSource) { self.source = source }

    func read(into buffer: inout Bytes, _ range: Range<Int>) throws -> Int {
        let count = try source.read(into: &buffer, range)
        hash.write(buffer[range.prefix(count)])
        return count
    }

    /// Reads whatever is left, and returns the hash of it all.
    func digest() throws -> Bytes {
        try source.copy(to: hash)
        return hash.finish()
    }
}
