import VaultBasics

/// A name as `run` and `inject` take it, which may say where to look. No item's own name starts with `./` or `//`.
///
/// The parts are only told apart here. Whether they are valid names is for the caller to check.
package enum ItemPath: Equatable, Sendable {
    /// `NAME`, in the account in use.
    case plain(String)
    /// `./NAME`, below a base. The name is empty for `./` and `.`.
    case relative(String)
    /// `//ACCOUNT/NAME`. Either part is empty if it is missing.
    case inAccount(String, name: String)

    package init(_ text: String) {
        let bytes = text.bytes
        if bytes.starts(with: "//".utf8) {
            let account = bytes.dropFirst(2).prefix { $0 != .slash }
            self = .inAccount(account.string, name: bytes[account.endIndex...].dropFirst().string)
        } else if bytes.starts(with: "./".utf8) || text == "." {
            self = .relative(bytes.dropFirst(2).string)
        } else {
            self = .plain(text)
        }
    }
}
