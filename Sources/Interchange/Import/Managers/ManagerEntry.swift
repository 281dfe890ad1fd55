import VaultBasics

/// An entry of another password manager, whose parts a reader adds in any order.
struct ManagerEntry {
    /// A field is stored after those of a lower rank, so that a custom one never takes a key such as `notes`.
    private enum Rank: CaseIterable { case standard, custom, bookkeeping }

    let place: InputLocation
    var title = ""
    /// The name of each folder above the entry, outermost first.
    var folders: [String] = []
    /// This becomes the user name if the entry has no other.
    var email: String?
    /// The heading above the fields that are added next. It goes in front of a key that is taken.
    var section: String?
    /// The files that are attached. Their bytes are nil where the export lacks them.
    var attachments: [(name: String, bytes: Bytes?)] = []
    private var value: String?
    private var fields: [(rank: Rank, section: String?, key: String, text: String)] = []

    init(_ place: InputLocation) { self.place = place }

    /// Makes `text` the value, or else the field `key` if there is a value already.
    mutating func addPassword(_ text: String?, or key: String = "password") {
        guard let text, !text.isEmpty else { return }
        if value == nil { value = text } else { add(key, text) }
    }

    /// Adds a user name, URL, note or seed, unless it is empty or the entry has it already.
    mutating func add(_ role: ColumnRole, _ text: String?) {
        guard !fields.contains(where: { $0.key == role.rawValue && $0.text == text }) else { return }
        append(.standard, role.rawValue, text)
    }

    /// Adds a field that the owner or a template named, unless it is empty.
    mutating func add(_ key: String, _ text: String?, keepingEmpty: Bool = false) {
        append(.custom, key, text, keepingEmpty: keepingEmpty)
    }

    /// Adds a field for each text in `json`. The member `city` of `address` gets the key `address.city`.
    mutating func add(_ key: String, flattening json: JSON) {
        let key = key.withoutControls(limit: Record.keyLimit)
        for element in json.elements ?? [] { add(key, flattening: element) }
        for member in json.members ?? [] { add("\(key).\(member.key)", flattening: member.value) }
        if !json.isContainer { add(key, json.text) }
    }

    /// Adds whatever a reader did not know, apart from flags that are not set.
    mutating func addRest(of objects: UnreadMembers...) {
        section = nil
        for member in objects.flatMap(\.rest) where member.value != .bool(false) && member.value != .number("0") {
            add(member.key, flattening: member.value)
        }
    }

    /// Adds something that the manager noted itself, such as the entry's type.
    mutating func note(_ key: String, _ text: String?) { append(.bookkeeping, key, text) }

    /// Adds a time, which is a date or a number since 1970: of seconds, or of milliseconds if it has 12 digits or more.
    mutating func note(_ key: String, time: String?) {
        guard let number = time.flatMap(Double.init).flatMap(Int.init(exactly:)) else { return note(key, time) }
        if number > 0 { note(key, Timestamp(seconds: number < 100_000_000_000 ? number : number / 1000).description) }
    }

    private mutating func append(_ rank: Rank, _ key: String, _ text: String?, keepingEmpty: Bool = false) {
        // One field past the limit is enough for `record` to refuse the entry.
        guard let text, keepingEmpty || !text.isEmpty, fields.count <= Record.fieldLimit else { return }
        fields.append((rank, rank == .custom ? section : nil, key, text))
    }

    func record() throws -> Record {
        var record = Record(place, title: title.trimmed, value: value?.bytes ?? [])
        record.folder = Self.path(folders)
        for rank in Rank.allCases {
            for field in fields where field.rank == rank {
                let section = record.fields[field.key] == nil ? "" : field.section ?? ""
                try record.add(section.isEmpty ? field.key : "\(section).\(field.key)", field.text)
            }
            if rank == .standard, let email, !email.isEmpty, email != record.fields["username"] {
                try record.add(record.fields["username"] == nil ? "username" : "email", email)
            }
        }
        return record
    }

    /// Joins the names of folders. Each is cut first, since many entries may share one that is very long.
    static func path(_ folders: [String]) -> String {
        folders.map { $0.withoutControls(limit: NameAllocator.sizeLimit).trimmed }.filter { !$0.isEmpty }
            .joined(separator: "/")
    }
}
