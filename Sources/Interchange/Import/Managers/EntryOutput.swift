import VaultBasics

/// Takes the entries of one reading of an export. It makes items of their attachments, and counts what is left out.
final class EntryOutput {
    let notes: ImportNotices
    private let each: (Record) throws -> Void
    private var (count, trashed, missingAttachments) = (0, 0, 0)

    init(noting notes: ImportNotices, _ each: @escaping (Record) throws -> Void) {
        (self.notes, self.each) = (notes, each)
    }

    /// Reads each object of `list` as an entry. `fill` returns false for one that is in the trash.
    ///
    /// An object whose only member is `wrapper` stands for that member.
    func write(
        _ list: JSONNode?, wrapper: String? = nil, _ fill: (inout UnreadMembers, inout ManagerEntry) throws -> Bool
    ) throws {
        try list?.forEach { _, node in
            var json = try node.parsed()
            if let wrapper, json.members?.count == 1 { json = json[wrapper] ?? json }
            count += 1
            var (item, entry) = (UnreadMembers(json), ManagerEntry(.entry(count)))
            if json.members == nil {
                notes.skipped.add(entry.place, "it is not an object")
            } else if try fill(&item, &entry) {
                entry.addRest(of: item)
                try write(entry)
            } else {
                countTrashed()
            }
        }
    }

    func write(_ entry: ManagerEntry) throws {
        let record = try entry.record()
        try each(record)
        guard !entry.attachments.isEmpty else { return }
        let owner = NameAllocator(prefix: nil).preferredName(of: record).name
        for (name, bytes) in entry.attachments {
            guard let bytes else {
                missingAttachments += 1
                notes.skipped.add(entry.place, "the attachment \(name.quoted) of \(owner.quoted)")
                continue
            }
            var file = Record(entry.place, title: name.isEmpty ? "attachment" : name)
            (file.folder, file.content) = (owner, .file(size: bytes.count) { MemorySource(bytes) })
            file.isAttachment = true
            // Entries with one title are told apart by their user names, and so are their attachments.
            if let user = record.fields["username"] { try file.add("username", user) }
            try each(file)
        }
    }

    func countTrashed() { trashed += 1 }

    /// Reports the members of a document or a vault that no reader took.
    func skipRest(of object: UnreadNodes) throws {
        for member in object.rest where try !member.node.isEmpty {
            notes.skipped.add(.whole, "\(member.key.quoted), which is not a list of entries")
        }
    }

    /// Reports the counts. `remedy` says how to get an attachment.
    func finish(attachments remedy: String) {
        if missingAttachments > 0 {
            notes.skipped.add(
                .whole, "\(missingAttachments.counting("attachment")) in all, whose bytes it lacks; \(remedy)")
        }
        if trashed > 0 { notes.skipped.add(.whole, "\(trashed.counting("item")) in the trash") }
    }
}
