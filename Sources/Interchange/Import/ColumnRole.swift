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

    init?(heading: String) {
        let simple = Self.simplified(heading)
        guard let role = Self.allCases.first(where: { $0.spellings.contains(simple) }) else { return nil }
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
        String(
            heading.unicodeScalars.prefix(64).filter { $0.properties.isAlphabetic || "0"..."9" ~= $0 }.map(
                Character.init)
        )
        .lowercased()
    }
}
