import VaultBasics
import VaultSystem

/// Counts the text that a reader keeps until the end of its input, such as the names of folders.
package struct RetainedText {
    private static let limit = 128 << 20
    private var size = 0

    package init() {}

    package mutating func add(_ texts: String?...) throws {
        let more = texts.reduce(0) { $0 + ($1?.utf8.count ?? 0) }
        size += more
        guard size <= Self.limit else {
            throw VaultError(
                .usage, "the names and ids around the entries can be at most \(Self.limit.asSize) together",
                remedy: "split it")
        }
        try Memory.require(more)
    }
}
