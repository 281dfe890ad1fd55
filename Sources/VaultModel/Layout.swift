import VaultBasics

/// The name of every file that vaultctl makes in a vault. Nothing with another name is ever deleted.
package enum Layout {
    package static let effaceable = "effaceable"
    package static let keystore = "keystore"
    /// The next keystore, while it is written.
    package static let draft = "keystore.new"
    package static let forcedDraft = "keystore.wipe"
    /// The first keystore. While it has this name, the vault has not been made yet.
    package static let firstKeystore = "keystore.init"
    /// The count of wrong passcodes, while there are any.
    package static let attempts = "attempts"
    /// Room that is kept free for removing things when the disk is full.
    package static let reserve = "reserve"
    package static let accounts = "accounts"
    package static let inbox = "inbox"
    /// The inbox's next entry, while it is written.
    package static let inboxDraft = "new"
    /// What can be known of an account's policy while it is locked.
    package static let policy = "standing"
    package static let policyDraft = "standing.new"
    /// What a shared account needs to check for a wipe order while it is locked.
    package static let watch = "watch"
    package static let watchDraft = "watch.new"
    /// An empty file that says that an account may hold backup plans.
    package static let plansMark = "plans"
    package static let blobs = "blobs"
    /// See `DiscardMark`.
    package static let discardMark = "discard"
    /// Ends the name of a file that `repair` has set aside.
    private static let damagedSuffix = ".damaged"
    /// Marks work on large values that, if interrupted, may leave blobs that no row names.
    private static let markerPrefix = "work-"

    package static let drafts = [draft, forcedDraft, firstKeystore]
    package static let topFiles = drafts + [keystore, effaceable, attempts, reserve]

    package static func database(generation: Int) -> String { "\(generation).db" }
    package static func log(generation: Int) -> String { "\(generation).log" }
    /// An empty file that is there from before a generation is built until the keystore has moved on to it.
    package static func unfinished(generation: Int) -> String { "\(generation).new" }
    package static func logDraft(for log: String) -> String { log + ".new" }
    package static func newMarker() -> String { markerPrefix + ID<Layout>().description }
    /// A blob that is still arriving from another device.
    package static func download(for id: ID<some Any>) -> String { "\(id).part" }
    package static func isDownload(_ name: String) -> Bool { name.hasSuffix(".part") && isID(String(name.dropLast(5))) }
    /// The name under which `repair` keeps the file called `name`.
    package static func damaged(_ name: String) -> String { name + damagedSuffix }

    /// Whether this is a database, a journal or an inbox entry that `repair` has set aside.
    package static func isDamaged(_ name: String) -> Bool {
        guard name.hasSuffix(damagedSuffix), case let original = String(name.dropLast(damagedSuffix.count)) else {
            return false
        }
        return generation(of: original) != nil || InboxTicket(original) != nil
    }

    package static func isID(_ name: String) -> Bool { ID<Layout>(hex: name) != nil }

    package static func isMarker(_ name: String) -> Bool {
        name.utf8.starts(with: markerPrefix.utf8) && isID(String(name.dropFirst(markerPrefix.count)))
    }

    /// Every file that an account may have for one generation of its keys.
    static func files(generation: Int) -> [String] {
        let name = database(generation: generation)
        let log = log(generation: generation)
        return [name, name + "-journal", log, logDraft(for: log), unfinished(generation: generation)]
    }

    /// The key generation that a file in an account's directory belongs to, if it belongs to one.
    package static func generation(of name: String) -> Int? {
        guard let generation = Int(name.prefix { $0 != "." }), files(generation: generation).contains(name) else {
            return nil
        }
        return generation
    }
}
