import VaultBasics
import VaultCore
import VaultModel

/// Reads from the accounts that references name, and opens no other. A nil account is the one in use, or the grant.
///
/// All accounts come from one open vault, so a credential is asked for at most once. Each is read in a transaction of
/// its own, which checks its policy and writes its log. One ends before the next begins, so two commands that name the
/// same accounts in opposite orders cannot wait for each other.
final class AccountReader {
    /// A reference, and its position in the list that it came from.
    typealias Entry = (index: Int, reference: ItemReference)
    typealias Group = (account: Label?, entries: [Entry])

    private let values: Values
    private let context: Context
    private var vault: OpenVault?
    /// The name of the account in use, once it is known. It stays the same even if `account use` runs meanwhile.
    private var current: Label?

    init(_ arguments: Arguments, in context: Context) throws {
        (values, self.context) = (try Values(arguments, in: context), context)
    }

    /// Sorts references by account, in the order in which the accounts first appear.
    func groups(of references: [ItemReference]) throws -> [Group] {
        try grouping(
            references.enumerated().map { index, reference in
                var reference = reference
                reference.account = try normalized(reference.account)
                return (reference.account, (index, reference))
            })
    }

    /// Does the same for anything else that belongs to an account.
    func grouping<Member>(_ members: [(Label?, Member)]) throws -> [(account: Label?, entries: [Member])] {
        var groups: [(account: Label?, entries: [Member])] = []
        var positions: [Label?: Int] = [:]
        for (spelling, member) in members {
            let account = try normalized(spelling)
            let position = positions[account] ?? groups.count
            if position == groups.count { groups.append((account, [])) }
            positions[account] = position
            groups[position].entries.append(member)
        }
        return groups
    }

    /// Calls `body` for each reference, with one moment of its account.
    func forEach(in groups: [Group], _ body: (Entry, any ValueSource) throws -> Void) throws {
        for (account, entries) in groups {
            try read(account, askedForAt: entries.first?.reference.place) { source in
                for entry in entries { try body(entry, source) }
            }
        }
    }

    /// Runs `body` on one moment of `account`. It must not read another.
    func read<Result>(_ account: Label?, askedForAt place: String? = nil, _ body: (any ValueSource) throws -> Result)
        throws -> Result
    {
        guard !context.usesGrant else {
            guard let account else { return try values.read(body) }
            let error = VaultError(
                .usage, "a grant has no accounts, so it cannot read from \("//\(account)/".quoted)",
                remedy: "write the name without the account, or use a vault in place of the grant")
            throw place.map(error.about) ?? error
        }
        let name = try account ?? current ?? context.chosenAccount()
        let opened: OpenAccount
        do { opened = try openVault().account(name) } catch let error as VaultError
            where error.kind == .notFound && account != nil
        {
            throw place.map(error.about) ?? error
        }
        if account == nil { current = opened.record.name }
        return try values.read(opened, body)
    }

    /// Gives nil for the name of the account in use, so that both spellings of it are read at one moment.
    private func normalized(_ account: Label?) throws -> Label? {
        guard let account, !context.usesGrant else { return account }
        if current == nil { current = try context.chosenAccount() ?? openVault().keystore().defaultAccount }
        return account == current ? nil : account
    }

    private func openVault() throws -> OpenVault {
        let opened = try vault ?? context.openVault()
        vault = opened
        return opened
    }
}
