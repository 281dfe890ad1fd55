/// What a column, or a key in a `pass` entry, stands for.
enum ColumnRole: String, CaseIterable {
    case title
    case password
    case folder
    case username
    case url
    case notes
    case totp

    /// The roles that become fields under their own name.
    static let fields: [ColumnRole] = [.username, .url, .notes, .totp]
    /// Headings that name an entry where neither a title nor a URL does.
    static let labels = ["label", "displayname", "entryname", "secretname", "sitename", "servicename", "nickname"]
    private static let bySpelling = Dictionary(
        uniqueKeysWithValues: allCases.flatMap { role in role.spellings.map { ($0, role) } })

    /// Its place in `allCases`.
    var position: Int {
        switch self {
        case .title: 0
        case .password: 1
        case .folder: 2
        case .username: 3
        case .url: 4
        case .notes: 5
        case .totp: 6
        }
    }

    init?(heading: String) {
        guard let role = Self.bySpelling[Self.simplified(heading)] else { return nil }
        self = role
    }

    /// The spellings of each, best first, as `simplified` leaves them.
    var spellings: [String] {
        switch self {
        case .title: ["title", "name", "account", "accountname", "itemname", "entry", "service", "key", "variable"]
        case .password: ["password", "loginpassword", "passwd", "pass", "pwd", "secret", "value"]
        case .folder: ["folder", "group", "grouping", "collections"]
        case .username: ["username", "loginusername", "loginname", "login", "user", "userid"]
        case .url: ["url", "loginuri", "website", "uri", "hostname", "site"]
        case .notes: ["notes", "note", "comments", "comment", "extra"]
        case .totp: ["totp", "logintotp", "otpauth", "otp", "otpsecret", "otpurl"]
        }
    }

    /// The field in which to store what the source calls `heading`.
    static func fieldKey(for heading: String) -> String {
        ColumnRole(heading: heading).flatMap { fields.contains($0) ? $0.rawValue : nil } ?? heading
    }

    /// A heading in lower case, without blanks, punctuation or invisible marks.
    static func simplified(_ heading: String) -> String {
        guard heading.hasByte(where: { $0 >= 0x80 }) else {
            // One bit makes a letter lower case, and digits have it already.
            return heading.utf8.prefix(64).compactMap { $0.isAlphanumeric ? $0 | 0x20 : nil }.string
        }
        return String(
            heading.unicodeScalars.prefix(64).filter { $0.properties.isAlphabetic || "0"..."9" ~= $0 }.map(
                Character.init)
        )
        .lowercased()
    }
}
