import VaultBasics
import VaultModel
import VaultSystem

/// The directory where an `unless-open` account's entries wait to be filed.
package struct Inbox {
    package static let countLimit = 100_000
    package let directory: any Directory

    /// The inbox in an account's directory, or nil if nothing was ever put in it.
    package init?(in home: any Directory) throws {
        do {
            directory = try home.openDirectory(Layout.inbox)
        } catch let error as VaultError where error.isAbsence {
            return nil
        } catch let error as VaultError where error.isWrongKind {
            throw VaultError.damaged("the inbox is not a directory")
        }
    }

    /// The entries that wait, oldest first.
    package func tickets() throws -> [InboxTicket] { try directory.entries().compactMap(InboxTicket.init).sorted() }

    /// Makes an entry durable, whole or not at all. The caller holds the account's writer lock.
    package static func add(id: BlobID, in home: any Directory, contents: (InboxTicket) throws -> Bytes) throws {
        let directory = try Inbox(in: home)?.directory ?? home.makeDirectory(Layout.inbox)
        // Whoever made the directory may have been killed before syncing it.
        try home.sync()
        let waiting = try directory.entries().compactMap(InboxTicket.init)
        let ticket = InboxTicket(position: (waiting.max()?.position ?? 0) + 1, id: id)
        guard waiting.count < countLimit, InboxTicket(ticket.description) != nil else {
            throw VaultError(.busy, "the inbox is full", remedy: .advice(.fileInbox))
        }
        do {
            try ifPresent { try directory.remove(Layout.inboxDraft) }
            let file = try directory.open(Layout.inboxDraft, .create)
            try file.write(contents(ticket), at: 0)
            try file.sync()
            try Interruption.check()
            try directory.rename(Layout.inboxDraft, to: ticket.description)
        } catch {
            try? directory.remove(Layout.inboxDraft)
            throw error
        }
        try directory.sync()
    }

}
