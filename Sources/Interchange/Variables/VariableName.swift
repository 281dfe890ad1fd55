import VaultBasics

/// The name of the environment variable that stands for an item.
package struct VariableName: Hashable, Sendable, CustomStringConvertible {
    package let description: String

    /// Maps what follows `stem` in `item`: ASCII letters to upper case, and all but those and digits to `_`.
    ///
    /// - Parameters:
    ///   - item: The item's whole name.
    ///   - stem: The prefix that covers it, without a final slash, or nil for none.
    ///   - keepingCase: Whether ASCII letters stay as they are.
    package init(item: String, below stem: String?, keepingCase: Bool = false) {
        description =
            Self.rest(of: item, below: stem).unicodeScalars.map { scalar -> UInt8 in
                guard scalar.isASCII, case let byte = UInt8(ascii: scalar), byte.isAlphanumeric else {
                    return .underscore
                }
                return byte.isLetter && !keepingCase ? byte & ~0x20 : byte
            }.string
    }

    /// Whether a shell can set it, which it cannot if it starts with a digit.
    package var suitsShell: Bool { description.utf8.first?.isDigit == false }

    /// What follows `stem` and its slash. For the item that is the stem itself, that is its last part.
    package static func rest(of item: String, below stem: String?) -> String {
        guard let stem else { return item }
        let rest = item.utf8.dropFirst(stem.utf8.count + 1)
        return (rest.isEmpty ? item.utf8.split(separator: .slash).last ?? rest : rest).string
    }

    /// The error for two items that map to this one variable.
    package func collision(_ first: String, _ second: String) -> VaultError {
        VaultError(
            .usage, "\(first.quoted) and \(second.quoted) would both be the variable \(description.quoted)",
            remedy: "rename one with `vaultctl mv`, or choose a narrower prefix")
    }
}
