import DBus
import VaultBasics
import VaultCore
import VaultCrypto
import VaultItems
import VaultModel

/// Changes items for one program.
struct ItemWriter {
    let served: ServedAccount
    let program: String

    private var use: ServedAccount.Use { .init(program: program, isActivity: true) }

    /// Stores a new item or, if it is `replacing`, a new version of the one with the same attributes.
    func store(_ item: NewItem, replacing: Bool) throws -> ItemID {
        if replacing, let known = try findUnchanged(item) { return known }
        return try put(item.secret.bytes) { transaction, index in
            var fields = Fields()
            let name: ItemName
            if replacing, let old = try match(for: item, in: transaction, index) {
                (name, fields) = (old.name, try transaction.fields(of: old))
            } else {
                try Limits.check(index.count + 1, upTo: Limits.items, "items")
                try checkRoom(for: item.attributes.values.count, in: index)
                name = try unusedName(for: item, in: transaction)
            }
            try item.write(to: &fields)
            return (name, fields)
        }
    }

    func setSecret(_ secret: SecretValue, of id: ItemID) throws {
        try put(secret.bytes) { transaction, index in
            let version = try index.version(of: id, in: transaction)
            var fields = try transaction.fields(of: version)
            try fields.set(ItemRecord.contentTypeKey, to: secret.contentType)
            return (version.name, fields)
        }
    }

    func setLabel(_ label: String, of id: ItemID) throws {
        try changeFields(of: id) { fields, _ in try fields.set(ItemRecord.labelKey, to: label) }
    }

    func setAttributes(_ attributes: Attributes, of id: ItemID) throws {
        try changeFields(of: id) { fields, index in
            try checkRoom(for: attributes.values.count - Attributes(in: fields).values.count, in: index)
            try attributes.write(to: &fields)
        }
    }

    /// Destroys an item. A program that deletes a token means it to be gone, so it skips the trash.
    func delete(_ id: ItemID) throws {
        let (account, index) = try served.open(for: use)
        var mark: UInt128?
        account.willCommit = { mark = $0 }
        let gone = try account.write(for: .remove) { transaction in
            try index.refresh(from: transaction.reader)
            let name = try index.version(of: id, in: transaction.reader).name
            try Remover(transaction, purging: true).remove(name)
            // A version for this device only may have hidden a shared one, which the next refresh then finds.
            return try transaction.reader.version(of: name) == nil ? index[id] : nil
        }
        guard let gone else { return }
        index.remove(gone)
        index.mark = mark
    }

    /// Stores `bytes` with the name and fields that `plan` chooses inside the transaction.
    @discardableResult private func put(
        _ bytes: Bytes, plan: (ReadTransaction, ItemIndex) throws -> (name: ItemName, fields: Fields)
    ) throws -> ItemID {
        let (account, index) = try served.open(for: use)
        let write = account.beginWrite(for: .write)
        var mark: UInt128?
        account.willCommit = { mark = $0 }
        let value = try write.stage(MemorySource(bytes))
        let (version, fields) = try write.commit { transaction in
            try index.refresh(from: transaction.reader)
            let (name, fields) = try plan(transaction.reader, index)
            // libsecret reports a secret that cannot be read as absent, and a browser then stores a new key over its old one.
            if try transaction.reader.version(of: name) != nil { _ = try transaction.reader.movable(name) }
            var options = PutOptions()
            (options.fields, options.inheritsFields) = (fields, false)
            return (try transaction.put(name, value, options: options), fields)
        }
        // Nothing else can have come between the refresh and the commit, so the next lookup need not catch up.
        index.mark = mark
        return index.add(version, attributes: Attributes(in: fields))
    }

    private func changeFields(of id: ItemID, _ change: (inout Fields, ItemIndex) throws -> Void) throws {
        let (account, index) = try served.open(for: use)
        let name = try account.read(for: .read) { transaction in
            try index.refresh(from: transaction)
            return try index.version(of: id, in: transaction).name
        }
        guard try account.items.changeFields(of: name, { try change(&$0, index) }) != nil else { return }
        // The change stands whatever comes of this, which only has its signals go out with the reply.
        try? account.read(for: .read, index.refresh)
    }

    /// git stores a password again after each use, which must not push the real earlier versions out.
    private func findUnchanged(_ item: NewItem) throws -> ItemID? {
        do {
            return try served.read(for: use, .read) { transaction, index in
                // A lookup takes the newest match, so any other must be stored again to come first.
                guard let newest = index.search(item.attributes, at: served.now).first, !index.isShadowed(newest),
                    let version = try transaction.version(of: newest.name), version.size == item.secret.bytes.count,
                    case let old = ItemRecord(version, fields: try transaction.fields(of: version)),
                    item.replaces(old), old.label.bytes == item.label.bytes
                else { return nil }
                return try SecretValue(transaction.get(version.name)) == item.secret ? newest.id : nil
            }
        } catch let error as VaultError where [.denied, .conflict, .damaged].contains(error.kind) {
            // The write itself decides whether it may go ahead.
            return nil
        }
    }

    private func match(for item: NewItem, in transaction: ReadTransaction, _ index: ItemIndex) throws -> Version? {
        for entry in index.search(item.attributes, at: served.now)
        where entry.attributeCount == item.attributes.values.count {
            guard let version = try transaction.version(of: entry.name) else { continue }
            if item.replaces(ItemRecord(version, fields: try transaction.fields(of: version))) { return version }
        }
        return nil
    }

    /// Devices that store the same login choose the same name, so that sync sees one item.
    private func unusedName(for item: NewItem, in transaction: ReadTransaction) throws -> ItemName {
        var name = try ItemNaming.name(for: item, suffix: item.attributes.fingerprint)
        while try transaction.version(of: name) != nil {
            name = try ItemNaming.name(for: item, suffix: Random.bytes(4))
        }
        return name
    }

    private func checkRoom(for added: Int, in index: ItemIndex) throws {
        guard added > 0 else { return }
        try Limits.check(index.attributeCount + added, upTo: Limits.allAttributes, "attributes in all")
    }
}
