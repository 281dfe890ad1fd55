import VaultBasics

extension Record {
    /// How gopass, 1Password, Keeper and vals start a value that points to a secret kept elsewhere.
    private static let referenceSchemes = ["gopass://", "op://", "keeper://", "ref+"].map(\.bytes)
    private static let keePassPlaceholders = ["{REF:", "{S:", "{PASSWORD}", "{USERNAME}", "{TITLE}", "{URL}"]

    /// Warns if the entry, once stored as `name`, will not give its owner what the source did.
    func warn(as name: String, from format: ImportFormat, noting notes: ImportNotices) {
        if format == .dotenv || isMixedCaseVariable, case let variable = VariableName(item: title, below: nil),
            variable.description != title
        {
            let differsOnlyInCase = variable.description == title.uppercased()
            let remedy = differsOnlyInCase ? "add --keep-case" : "use `run --env \(title.printable)=\(name.printable)`"
            notes.warnings.add(
                place,
                "`run --prefix` will rename \(title.quoted) to \(variable.description.quoted); "
                    + "to keep its spelling, \(remedy)")
        }
        if name.hasInvisible { notes.warnings.add(place, "the name \(name.quoted) holds an invisible character") }
        guard case .bytes(let value) = content else { return }
        if Encryption.ofValue(value) != nil {
            notes.holdsCiphertext = true
            notes.warnings.add(place, "the value looks encrypted by another tool, and was not decrypted")
        }
        if Self.referenceSchemes.contains(where: { value.starts(with: $0) }) {
            notes.warnings.add(place, "the value is a reference to a secret that is kept elsewhere, not the secret")
        } else if Self.holdsPlaceholder(value, of: Self.keePassPlaceholders[...]) {
            notes.warnings.add(place, "the password holds a KeePass reference, which was stored as it is, unresolved")
        }
        guard title.hasByte(where: isBrace) || fields.values.contains(where: { $0.hasByte(where: isBrace) }) else {
            return
        }
        let referring = fields.filter { Self.holdsPlaceholder($0.value.utf8, of: Self.keePassPlaceholders[..<2]) }
        for key in referring.keys.sorted() {
            notes.warnings.add(
                place, "the field \(key.quoted) holds a KeePass reference, which was stored as it is, unresolved")
        }
        if Self.holdsPlaceholder(title.utf8, of: Self.keePassPlaceholders[..<1]) {
            notes.warnings.add(place, "the title holds a KeePass reference, which was stored as it is, unresolved")
        }
    }

    private func isBrace(_ byte: UInt8) -> Bool { byte == UInt8(ascii: "{") }

    /// Whether the title is spelled as only a variable is, such as `TF_VAR_db_password`.
    private var isMixedCaseVariable: Bool {
        let capitals = title.utf8.prefix { $0.isLetter && $0 & 0x20 == 0 }.count
        return capitals >= 2 && title.utf8.dropFirst(capitals).first == .underscore
            && title.utf8.allSatisfy { $0.isAlphanumeric || $0 == .underscore }
    }

    /// KeePass reads placeholders in either case.
    private static func holdsPlaceholder(_ text: some Collection<UInt8>, of placeholders: ArraySlice<String>) -> Bool {
        guard text.contains(UInt8(ascii: "{")), let end = Array(text).lastIndex(of: UInt8(ascii: "}")) else {
            return false
        }
        return placeholders.contains(where: text.prefix(end + 1).map { $0.isLetter ? $0 & ~0x20 : $0 }.holds)
    }
}
