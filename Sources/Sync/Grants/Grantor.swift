import Grants
import Membership
import Store
import SyncFormats
import VaultBasics
import VaultCrypto
import VaultModel

/// A grant, as `grant list` shows it.
package struct GrantSummary {
    package let id: ID<Device>
    package let label: Label
    package let prefixes: [Prefix]
    package let added: Timestamp
    package let author: DeviceSummary?
    package let expires: Timestamp?
}

/// Makes, lists and removes an account's grants.
package struct Grantor {
    private let account: SharedAccount

    package init(_ account: SharedAccount) { self.account = account }

    /// Makes a grant, hands its key to `save`, and syncs, which publishes the first snapshot. It takes a credential.
    package func add(_ label: Label, prefixes: [Prefix], for lifetime: Period?, save: (GrantKey) throws -> Void) throws
        -> (grant: GrantSummary, items: Int)
    {
        try account.managing { local in
            try local.requireAdmin()
            try local.replica.check(.export)
            try SyncRun(local: local).run()
            let seed = try GrantSeed()
            let (grant, terms) = try (
                seed.grant(until: lifetime.map { local.now + $0.seconds }),
                GrantTerms(label: label, prefixes: prefixes, secret: seed.sharedSecret())
            )
            let heads =
                try local.replica.readToSend { try $0.sharedHeads(below: prefixes, limit: GrantSnapshot.itemLimit + 1) }
                ?? []
            guard heads.count <= GrantSnapshot.itemLimit,
                heads.reduce(0, { $0 + 64 + $1.name.bytes.count + ($1.value?.bodySize ?? 0) })
                    <= GrantSnapshot.sizeLimit
            else { throw GrantSnapshot.tooLarge }
            let link = try EntryWriter(local: local).append(label: terms.encoded) {
                try Relocation(local: local).check()
                guard !summaries(local).contains(where: { $0.label == label }) else {
                    throw VaultError(
                        .conflict, "there is a grant \(label.quoted) already",
                        remedy: "choose another label, or run `vaultctl grant remove \(label)`")
                }
                return .grant(grant)
            }
            let address = local.remote.address
            if address.kind == .relay {
                let store = try local.connect(address, S3Credentials.required) {
                    try seed.relayKey(in: local.folder().name)
                }
                try (store as? RelayStore)?.enrol(invitation: grant.id.description, ticket: seed.signer())
            }
            try save(
                GrantKey(
                    seed, origin: local.remote.origin, entry: link.head, pin: local.chain.recovery?.head ?? .none,
                    address: address,
                    authorities: address.trust.authorityFile.flatMap(Authorities.init(file:))))
            try SyncRun(local: local).run()
            if let failure = local.report.partialFailures.first(where: { $0.reason == GrantPublisher.reason }) {
                throw failure
            }
            return (summary(link, grant, terms, local), heads.count)
        }
    }

    /// The grants that have not been ended, as of the last sync.
    package func list() throws -> [GrantSummary] { summaries(try account.loadDevice()) }

    /// Ends the grants with that label, and returns the items that they could have read. It takes a credential.
    package func remove(_ label: Label) throws -> [(name: ItemName, exists: Bool)] {
        try account.managing { local in
            try local.requireAdmin()
            let chosen = summaries(local).filter { $0.label == label }
            guard !chosen.isEmpty else {
                throw VaultError(
                    .notFound, "there is no grant \(label.quoted)", remedy: "`vaultctl grant list` shows them")
            }
            try Relocation(local: local).check()
            try EntryWriter(local: local).append(closing: { chosen.map(\.id) }) { .close }
            for grant in chosen { try GrantPublisher(local: local, after: Receiver(local: local)).discard(grant.id) }
            // A segment of the new epoch stops a writer from which the store hides the entry.
            do { try SyncRun(local: local).run(announcing: true) } catch let error as VaultError
                where error.cause != .remoteWipe
            {
                local.replica.environment.warn(error.problem)
            }
            return try local.replica.sharedItems().filter { item in
                chosen.flatMap(\.prefixes).contains { $0.covers(item.name) }
            }
        }
    }

    private func summaries(_ local: LocalDevice) -> [GrantSummary] {
        local.chain.grants.compactMap { grant, link in local.terms(of: link).map { summary(link, grant, $0, local) } }
    }

    private func summary(_ link: Link, _ grant: Grant, _ terms: GrantTerms, _ local: LocalDevice) -> GrantSummary {
        GrantSummary(
            id: grant.id, label: terms.label, prefixes: terms.prefixes, added: link.entry.time,
            author: DeviceListing(local: local).devices().first { $0.id == link.entry.author }, expires: grant.expires)
    }
}
