import VaultBasics
import VaultSystem

extension Memory {
    /// Throws unless there is room to make an entry of `text`, in any format.
    ///
    /// Text is copied several times on its way into the vault. And any punctuation or line ending in it may start a cell,
    /// a member, a line or a folder, which takes memory of its own. That matters only in a long text.
    package static func require(toParse text: ArraySlice<UInt8>) throws {
        let parts =
            text.count < 16 << 10
            ? 0 : text.count { (UInt8.tab..<0x80).contains($0) && $0 != .space && !$0.isAlphanumeric }
        try require(8 * text.count + 192 * parts)
    }
}
