import VaultBasics

/// The name of an account or a slot: one short word or phrase, in NFC, that is also safe as a file's name.
package struct Label: Hashable, Sendable, CustomStringConvertible {
    package static let sizeLimit = 64
    package static let defaultAccount = Label(valid: "default")
    package static let passcodeSlot = Label(valid: "passcode")
    package static let securityKeySlot = Label(valid: "security-key")
    package static let recoverySlot = Label(valid: "recovery")

    package let description: String

    private init(valid text: String) { description = text }

    /// Checks `text`, which messages call a `noun`.
    package init(_ text: String, as noun: String) throws {
        description = text.utf8.count <= 4 * Self.sizeLimit ? text.nfc : text
        let scalars = description.unicodeScalars
        guard let first = scalars.first, description.utf8.count <= Self.sizeLimit,
            first != "-", first != ".", first != " ", scalars.last != " ",
            !scalars.contains(where: { $0.steersTerminal || $0 == "/" })
        else {
            throw VaultError(
                .usage, "\(text.quoted) is not a valid \(noun)",
                remedy: "use 1 to 64 bytes of text with no slash, starting with a letter or digit")
        }
    }

    package var quoted: String { description.quoted }

    /// Throws if this, as a new name, could pass for another. One that exists already must go on working.
    package func checkVisible() throws {
        try description.checkVisible { $0 != " " && $0.properties.isWhitespace }
    }
}

extension BinaryReader {
    package mutating func label() throws -> Label {
        let text = try text()
        guard let label = try? Label(text, as: "name"), label.description.bytes == text.bytes else { throw malformed }
        return label
    }
}
