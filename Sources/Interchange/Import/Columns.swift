import Basics

/// What a column, or a key in a `pass` entry, stands for.
enum Role: String, CaseIterable {
    case title
    case password
    case folder
    case username
    case url
    case notes
    case totp

    /// The spellings of each, best first, as `simplified` leaves them.
    var spellings: [String] {
        switch self {
        case .title: ["title", "name", "account", "accountname", "itemname", "entry", "service", "key", "variable"]
        case .password: ["password", "loginpassword", "passwd", "pass", "pwd", "secret", "value"]
        case .folder: ["folder", "group", "grouping", "collections"]
        case .username: ["username", "loginusername", "loginname", "login", "user", "userid"]
        case .url: ["url", "loginuri", "website", "uri", "hostname", "site"]
        case .notes: ["notes", "note", "comments", "comment", "extra"]
        case .totp: ["totp", "logintotp", "otpauth", "otp", "otpsecret"]
        }
    }

    /// A heading in lower case, without blanks, punctuation or invisible marks.
    static func simplified(_ heading: String) -> String {
        String(
            heading.unicodeScalars.prefix(64).filter { $0.properties.isAlphabetic || "0"..."9" ~= $0 }.map(
                Character.init)
        )
        .lowercased()
    }
}

/// Turns the cells under a row of headings into an entry.
struct Columns {
    /// Exports with habits of their own, which their headings give away.
    enum Origin { case keePass1, keePassXC, bitwarden, lastPass, other }

    let origin: Origin
    let count: Int
    private let indices: [Role: Int]
    private let simplified: [String]
    /// The columns that become fields, those with a role first so that they get the plain key.
    private let fields: [(index: Int, key: String)]
    /// Whether every folder starts with the name of the database's root group.
    var dropsRootFolder = false

    /// Returns nil unless there is a password, and something to name it by.
    init?(headings: [String]) {
        let simplified = headings.map(Role.simplified)
        var indices: [Role: Int] = [:]
        for role in Role.allCases { indices[role] = role.spellings.lazy.compactMap(simplified.firstIndex).first }
        // Beside `value` a key is a name, but beside `secret` it is half of a credential.
        if let title = indices[.title], simplified[title] == "key",
            indices[.password].map({ simplified[$0] }) != "value",
            indices[.url] ?? indices[.username] != nil
        {
            indices[.title] = nil
        }
        guard indices[.password] != nil, indices[.title] ?? indices[.url] ?? indices[.username] != nil else {
            return nil
        }
        let signs: [(Origin, [String])] = [
            (.keePass1, ["account", "loginname", "website"]), (.bitwarden, ["loginpassword"]),
            (.keePassXC, ["group", "title", "username", "url", "notes"]), (.lastPass, ["grouping", "extra"]),
        ]
        origin = signs.first { $1.allSatisfy(simplified.contains) }?.0 ?? .other
        count = headings.count
        fields =
            [Role.username, .url, .notes, .totp].compactMap { role in indices[role].map { ($0, role.rawValue) } }
            + headings.indices.filter { !indices.values.contains($0) }.map { index in
                (index, headings[index].trimmed.isEmpty ? "column-\(index + 1)" : headings[index].trimmed)
            }
        (self.indices, self.simplified) = (indices, simplified)
    }

    func cell(_ role: Role, in cells: [String]) -> String? {
        indices[role].flatMap { $0 < cells.count ? cells[$0] : nil }
    }

    /// Whether `cells` are these headings over again.
    func repeats(in cells: [String]) -> Bool {
        guard let index = indices[.password], index < cells.count, cells[index].utf8.count < 20 else { return false }
        return cells[index].utf8.first.map { $0 | 0x20 } == simplified[index].utf8.first
            && cells.lazy.map(Role.simplified).elementsEqual(simplified)
    }

    func record(_ cells: [String], at place: Place, noting notes: Notes) throws -> Record {
        let password = cell(.password, in: cells)
        var record = Record(place, value: password?.bytes ?? [])
        if let doubt = doubt(about: password) { notes.warnings.add(place, doubt) }
        // A short row costs no more for being under a wide header.
        for (index, key) in fields.prefix(cells.count + Role.allCases.count)
        where index < cells.count && !cells[index].isEmpty {
            if origin == .bitwarden, simplified[index] == "fields" {
                try addCustomFields(cells[index], to: &record)
            } else if origin == .lastPass, key == "url", cells[index] == "http://sn" {
                try record.add("type", "note")
            } else {
                try record.add(key, cells[index])
            }
        }
        if indices[.title] != nil {
            record.title = cell(.title, in: cells)?.trimmed ?? ""
        } else {
            record.title = (record.fields["url"].map { Naming.host(of: $0.trimmed) } ?? record.fields["username"] ?? "")
        }
        try setFolder(cell(.folder, in: cells)?.trimmed ?? "", of: &record)
        return record
    }

    private func setFolder(_ text: String, of record: inout Record) throws {
        var path = text.bytes[...]
        if origin == .lastPass { path = text == "(none)" ? [] : path.map { $0 == .backslash ? .slash : $0 }[...] }
        if dropsRootFolder { path = path.drop { $0 != .slash } }
        if let index = indices[.folder], simplified[index] == "collections", path.contains(UInt8(ascii: ",")) {
            path = path.prefix { $0 != UInt8(ascii: ",") }
            try record.add("collections", text)
        }
        record.folder = Bytes(path.split(separator: .slash).map(\.trimmed).joined(separator: [.slash])).string
    }

    /// Bitwarden writes `name: value` lines, and does not mark those that only continue a value.
    private func addCustomFields(_ text: String, to record: inout Record) throws {
        var custom: [(key: String, value: Bytes)] = []
        for line in text.bytes.lines {
            if let (key, value) = line.keyAndValue {
                custom.append((key.string, Bytes(value)))
            } else if custom.isEmpty {
                custom.append(("fields", Bytes(line)))
            } else {
                custom[custom.count - 1].value += [.lineFeed] + line
            }
        }
        for (key, value) in custom { try record.add(key, value.string) }
    }

    /// What may have happened to a password before it reached us. It is kept as it is all the same.
    private func doubt(about password: String?) -> String? {
        guard let text = password?.utf8 else { return "the row ends before its password, so the value is empty" }
        if origin == .lastPass, ["&amp;", "&lt;", "&gt;", "&quot;", "&#39;"].contains(where: text.holds) {
            return "the password holds an HTML entity, which LastPass may have put there; it was kept as it is"
        }
        let isRounded =
            text.first?.isDigit == true && text.holds("E+")
            && text.allSatisfy { $0.isDigit || ".,E+".utf8.contains($0) }
        if isRounded || password == "#NAME?" {
            return "the password looks as if a spreadsheet took it for a number or a formula; it was kept as it is"
        }
        if text.first == .space || text.last == .space {
            return "the password starts or ends with a space, which was kept"
        }
        return nil
    }
}

extension ArraySlice<UInt8> {
    /// The two sides of a `key: value` line. The colon in a URL has no space after it, and does not count.
    var keyAndValue: (key: Self, value: Self)? {
        let colon = indices.first { self[$0] == .colon && ($0 + 1 == endIndex || self[$0 + 1].isWhitespace) }
        return colon.map { (self[..<$0], self[$0...].dropFirst(2)) }
    }
}
