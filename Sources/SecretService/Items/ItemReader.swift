import DBus
import VaultBasics
import VaultItems
import VaultModel

/// Reads items for one program.
struct ItemReader {
    let served: ServedAccount
    let program: String

    func search(_ attributes: Attributes) throws -> [ItemIndex.Entry] {
        try served.read(for: .init(program: program), .list()) { $1.search(attributes, at: served.now) }
    }

    /// Throws unless there is such an item. That tells so little that it is not logged.
    func require(_ id: ItemID) throws {
        try served.read(for: .init(program: program), .read) { _ = try $1.version(of: id, in: $0) }
    }

    func record(of id: ItemID) throws -> ItemRecord {
        try served.read(for: .init(program: program), .read) { transaction, index in
            let version = try index.version(of: id, in: transaction)
            // Fields may be as secret as a value, so the log calls this a read.
            let item = try transaction.existing(version.name)
            return try ItemRecord(
                version, fields: item?.fields ?? Fields(), first: transaction.history(of: version.name).first?.version)
        }
    }

    /// The secrets of those of `ids` that exist.
    func secrets(of ids: [ItemID]) throws -> [(id: ItemID, secret: SecretValue)] {
        try served.read(for: .init(program: program, isActivity: true), .read) { transaction, index in
            let versions = try ids.compactMap { id in
                try index[id].flatMap { try transaction.summary(of: $0.name) }.map { (id: id, version: $0) }
            }
            for (_, version) in versions { try Limits.check(version.size, upTo: Limits.secret, "bytes in a secret") }
            try Limits.check(
                versions.reduce(0) { $0 + $1.version.size }, upTo: Limits.secrets, "bytes of secrets in one request")
            return try versions.map { ($0, try SecretValue(transaction.get($1.name))) }
        }
    }
}

extension SecretValue {
    /// Reads an item that is known to be small enough.
    init(_ item: Item) throws {
        let bytes = try item.content.read(upTo: Limits.secret + 1)
        let stated = item.fields[ItemRecord.contentTypeKey].flatMap { $0.utf8.count <= Limits.contentType ? $0 : nil }
        self.init(
            bytes: bytes,
            contentType: stated ?? (String(utf8: bytes) == nil ? "application/octet-stream" : "text/plain"))
    }
}

extension ItemIndex {
    /// The current version of an item, which must exist.
    func version(of id: ItemID, in transaction: ReadTransaction) throws -> Version {
        guard let entry = self[id], let version = try transaction.version(of: entry.name) else {
            throw BusError.noSuchObject
        }
        return version
    }
}
