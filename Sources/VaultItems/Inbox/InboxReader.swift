import VaultBasics
import VaultCrypto
import VaultInbox
import VaultModel

/// Opens the entries of an account's inbox, and files them in its database, each exactly once.
///
/// The transaction that files an entry also records its id, and the entry's file is removed only after that.
package struct InboxReader {
    /// Starts the key of each setting that records a filed entry. A rotation drops them, as it does the inbox's key.
    static let settingPrefix = "filed/".bytes

    package let inbox: Inbox
    /// The entries that waited when this was made, oldest first.
    package let tickets: [InboxTicket]

    /// Returns nil if the account has no inbox.
    package init?(_ account: AccountContext) throws {
        guard account.protection == .unlessOpen, let inbox = try Inbox(in: account.directory) else { return nil }
        (self.inbox, tickets) = (inbox, try inbox.tickets())
    }

    /// Whether `ticket` is an authentic entry for the keys that `account` has.
    package func isAuthentic(_ ticket: InboxTicket, for account: AccountContext) throws -> Bool {
        try open(ticket, for: account) != nil
    }

    package static func damage(to ticket: InboxTicket, in account: Label) -> Damage {
        Damage(account: account, problem: "the file inbox/\(ticket) is not authentic")
    }

    /// Whether the database holds that entry already. After a repair it may, though the entry no longer opens.
    package func isFiled(_ ticket: InboxTicket, in settings: SettingsTable) throws -> Bool {
        try settings.value(Self.settingPrefix + ticket.id.bytes) != nil
    }

    /// Files those of `tickets` that are authentic, and returns all that the database now holds.
    ///
    /// They are opened with the keys of `sealedFor`, if those are not the transaction's own.
    package func file(_ tickets: [InboxTicket], in transaction: WriteTransaction, sealedFor: AccountContext? = nil)
        throws -> [InboxTicket]
    {
        let account = sealedFor ?? transaction.tables.account
        return try tickets.filter { ticket in
            guard try !isFiled(ticket, in: transaction.settings) else { return true }
            guard let (entry, key) = try open(ticket, for: account) else { return false }
            do {
                try transaction.file(entry, key: key, blob: entry.isLarge ? ticket.id : nil)
            } catch let error as VaultError where error.cause == .tpmFailure {
                // The entry stays queued. It must not end up on top of a later write, so every write has to wait too.
                throw error.about("a write to \(entry.name.quoted) waits in account \(account.name.quoted)").advising(
                    "reads work, but writes to that account and changes of keys need the TPM; if it is gone for good, "
                        + "remove \(account.device.path?.quoted ?? "the device secret"), which loses every item for this device only"
                )
            }
            try transaction.settings.set(Self.settingPrefix + ticket.id.bytes, to: [])
            return true
        }
    }

    private func open(_ ticket: InboxTicket, for account: AccountContext) throws -> (
        entry: InboxEntry, key: Box<Key<Sealing>>
    )? {
        guard let mac = account.keys.inboxMAC else { return nil }
        do {
            let file = try inbox.directory.open(ticket.description, .read)
            return try InboxEntry.open(
                file.read(min(file.size(), InboxEntry.sizeLimit), at: 0), with: account.keys.inboxKey(), mac: mac.value,
                context: InboxEntry.context(of: ticket, account: account.id, generation: account.generation))
        } catch let error as VaultError where error.kind == .damaged || error.isAbsence || error.isWrongKind {
            return nil
        }
    }
}
