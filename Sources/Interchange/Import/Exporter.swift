/// A program whose table needs special handling. Each is recognized by its headings.
enum Exporter {
    case keePass1
    case keePassXC
    case bitwarden
    case lastPass
    case enpass
    case protonPass
    case dashlane
    /// Dashlane's files of notes, payments, ids and personal details, which have no passwords.
    case dashlaneWithoutPasswords
    case roboForm
    case olderRoboForm
    /// `vaultctl export`, whose cells are taken exactly as they are.
    case vaultctl
    case other

    /// The headings that each writes and no later one does, as `ColumnRole.simplified` leaves them.
    private static let signs: [(Self, [String])] = [
        (.vaultctl, ["group", "title", "password", OwnExport.simplifiedFieldsHeading]),
        (.keePass1, ["account", "loginname", "website"]), (.bitwarden, ["loginpassword"]),
        (.keePassXC, ["group", "title", "username", "url", "notes"]), (.lastPass, ["grouping", "extra"]),
        (.protonPass, ["type", "name", "password", "totp", "createtime", "vault"]),
        (.dashlane, ["username2", "username3", "password", "category"]),
        (.roboForm, ["pwd", "rffieldsv2"]), (.olderRoboForm, ["pwd", "rffields"]),
    ]
    private static let signsWithoutPasswords = [
        ["type", "ccnumber", "routingnumber"], ["type", "issuedate", "placeofissue"],
        ["type", "itemname", "placeofbirth"],
    ]

    init(simplified headings: [String]) {
        let named = headings.filter { !$0.isEmpty }
        if headings.starts(with: ["title", "field", "value", "field", "value"]),
            named.dropFirst().allSatisfy(["field", "value", "note", "notes"].contains)
        {
            self = .enpass
        } else if !named.contains(where: ColumnRole.password.spellings.contains),
            [["note", "title"], ["category", "note", "title"]].contains(named.sorted())
                || Self.signsWithoutPasswords.contains(where: { $0.allSatisfy(named.contains) })
        {
            self = .dashlaneWithoutPasswords
        } else {
            self = Self.signs.first { $1.allSatisfy(named.contains) }?.0 ?? .other
        }
    }

    /// Whether a row may have more cells than the header.
    var hasRaggedRows: Bool { self == .enpass || self == .roboForm || self == .olderRoboForm }

    /// The column of folders that is only a field, unless the user names the format.
    ///
    /// Such a table has always been imported as plain CSV, and a second import must yield the same names.
    var optionalFolders: (heading: String, format: ImportFormat)? {
        self == .protonPass ? ("vault", .protonPass) : self == .dashlane ? ("category", .dashlane) : nil
    }

    /// A warning if the exporter or a spreadsheet may have altered the password. It is stored unchanged.
    func warning(aboutPassword password: String?) -> String? {
        guard let text = password?.utf8 else { return "the row ends before its password, so the value is empty" }
        if self == .lastPass, ["&amp;", "&lt;", "&gt;", "&quot;", "&#39;"].contains(where: text.holds) {
            return "the password holds an HTML entity, which LastPass may have put there; it was kept as it is"
        }
        let isRounded =
            text.first?.isDigit == true && text.holds("E+")
            && text.allSatisfy { $0.isDigit || ".,E+".utf8.contains($0) }
        if isRounded || password == "#NAME?" {
            return "the password looks as if a spreadsheet took it for a number or a formula; it was kept as it is"
        }
        if self != .vaultctl, text.first == .space || text.last == .space {
            return "the password starts or ends with a space, which was kept"
        }
        return nil
    }
}
