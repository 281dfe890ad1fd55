import Membership
import Store
import VaultBasics
import VaultSystem

/// An account's membership chain. The relay keeps its own copy, so no store can undo a revocation.
final class StoredChain {
    private struct State {
        var chain = Chain()
        /// Whether `chain` holds all of the relay's own copy, and any other entries that the store had then.
        var isLoaded = false
        /// Whether the store is known to have had the last entries.
        var isPublished = false
    }

    private let account: String
    private let folder: String
    private let records: any ObjectStore
    private let store: any ObjectStore
    private let warn: (VaultError) -> Void
    private let state = Monitor(State())

    init(of account: String, records: any ObjectStore, store: any ObjectStore, warn: @escaping (VaultError) -> Void) {
        (self.account, folder, self.records, self.store) = (account, "\(account)/members", records, store)
        self.warn = warn
    }

    /// The chain. With `refreshing`, it first adds any entries that were put in the store without this relay.
    func chain(refreshing: Bool = false) throws -> Chain {
        try state.tryUpdate { state in
            if refreshing || !state.isLoaded { try update(&state) }
            return state.chain
        }
    }

    /// Puts the last entries in the store if they are not known to be there. Until they are, devices may miss a revocation.
    func publish() throws { try state.tryUpdate { try publish(&$0) } }

    /// The relay's own copy of an entry, if the chain has it.
    func entry(at route: Route, in chain: Chain) throws -> Bytes? {
        try route.head.flatMap { chain[$0] == nil ? nil : try read($0, from: records) }
    }

    /// Adds an entry for the key `id`, or puts one that the chain already has in the store again.
    func put(_ bytes: Bytes, at route: Route, by id: ID<Device>, as roleIn: (Chain) throws -> KeyRole) throws {
        guard let head = route.head else { throw Refusal.malformed }
        try state.tryUpdate { state in
            if try !state.isLoaded || roleIn(state.chain).isActive { try update(&state) }
            let role = try roleIn(state.chain)
            // Whoever brings a whole chain may bring branches of format 1, and entries that later ones make void.
            let isLoading = if case .founder = role { true } else { false }
            if !isLoading { try pin(&state) }
            let chain = state.chain
            try role.check(route, in: chain)
            if chain[head] != nil {
                guard role.isActive else { throw role.refusal }
                return try store.put(route.name, bytes)
            }
            if role.isActive, !isLoading, (try? Signed(.membership, reading: bytes))?.format != 2,
                chain.format > 1 || head.number <= chain.head.number
            {
                throw Refusal.conflict
            }
            guard let (next, added) = try extending(chain, by: bytes, as: head, keepingLine: !isLoading),
                next[head].map({ role.mayAdd($0, to: next, by: id) }) == true
            else { throw role.refusal }
            try publish(&state)
            // The relay's copy is written first. Otherwise a put that seemed to fail could reach the store later, after
            // another entry of the same number had been accepted, and fork the chain.
            state.isPublished = false
            try keep(added, giving: next, in: &state)
            try store.put(route.name, bytes)
            state.isPublished = true
        }
    }

    private func update(_ state: inout State) throws {
        if !state.isLoaded { state.chain = try load() }
        do { try publish(&state) } catch let error as VaultError { warn(error) }
        var refused = 0
        for head in try heads(in: store) where state.chain[head] == nil && refused <= RemoteFolder.strayLimit {
            if let bytes = try read(head, from: store),
                let (next, added) = try extending(state.chain, by: bytes, as: head)
            {
                try keep(added, giving: next, in: &state)
            } else {
                refused += 1
            }
        }
        state.isLoaded = true
    }

    /// Pins the paper key that counts now, so that no rival in a later entry can unseat it.
    private func pin(_ state: inout State) throws {
        guard let pin = state.chain.recovery?.head, pin != state.chain.pin else { return }
        try records.put("\(account)/pins/\(pin)", [])
        state.chain = Chain(state.chain.graph, pin: pin)
    }

    /// Writes entries to the relay's own copy.
    private func keep(_ entries: [(Head, Bytes)], giving next: Chain, in state: inout State) throws {
        // A put that fails may still have been stored, so the copy must then be read again.
        state.isLoaded = false
        for (head, bytes) in entries { try records.put(name(head), bytes) }
        (state.chain, state.isLoaded) = (next, true)
    }

    private func publish(_ state: inout State) throws {
        for head in state.chain.tips where try !state.isPublished && read(head, from: store) == nil {
            guard let bytes = try read(head, from: records) else { throw flaw("is damaged", inEntry: head.number) }
            try store.put(name(head), bytes)
        }
        state.isPublished = true
    }

    /// Loads every entry of the relay's own copy, or throws. Skipping one could let a revoked device back in.
    private func load() throws -> Chain {
        var graph = EntryGraph()
        for head in try heads(in: records) {
            guard let bytes = try read(head, from: records) else { throw flaw("is damaged", inEntry: head.number) }
            // Entries from the store may fill a gap, but are kept only if our next entry links to them.
            let borrowed = try ancestors(of: bytes, missingFrom: graph)
            guard borrowed.lacking == nil, add(borrowed.found + [(head, bytes)], to: &graph) else {
                throw borrowed.lacking.map { flaw("is missing", inEntry: $0.number) }
                    ?? flaw("does not fit", inEntry: head.number)
            }
            for (head, bytes) in borrowed.found { try records.put(name(head), bytes) }
        }
        let pins = try records.list("\(account)/pins", after: "", limit: EntryGraph.countLimit)
        return Chain(graph, pin: pins.last.flatMap(Head.init(name:)) ?? .none)
    }

    /// The chain with one more entry, and with any of its past that only the store has. Nil unless all are valid.
    private func extending(_ chain: Chain, by bytes: Bytes, as head: Head, keepingLine: Bool = true) throws
        -> (chain: Chain, added: [(Head, Bytes)])?
    {
        if keepingLine, chain.format == 1, (try? Signed(.membership, reading: bytes))?.format == 1 {
            guard let next = try? chain.adding(bytes, keepingBytes: false), next[head] != nil, next.folder == account
            else { return nil }
            return (next, [(head, bytes)])
        }
        var graph = chain.graph
        let added = try ancestors(of: bytes, missingFrom: graph).found + [(head, bytes)]
        return add(added, to: &graph) ? (Chain(graph, pin: chain.pin), added) : nil
    }

    private func add(_ entries: [(Head, Bytes)], to graph: inout EntryGraph) -> Bool {
        entries.allSatisfy { (try? graph.add($1, keepingBytes: false))?.head == $0 }
            && graph.links.first.map { Chain.folder(startingWith: $0.head.digest) } == account
    }

    /// The entries in the store that lead from `graph` to the one in `bytes`, in order, and one that the store lacks.
    private func ancestors(of bytes: Bytes, missingFrom graph: EntryGraph) throws -> (
        found: [(Head, Bytes)], lacking: Head?
    ) {
        let parents = { (bytes: Bytes) in (try? Entry(Signed(.membership, reading: bytes)))?.parents ?? [] }
        var (found, waiting) = ([Head: Bytes](), parents(bytes))
        while let head = waiting.popLast() {
            guard graph[head] == nil, found[head] == nil else { continue }
            guard found.count < Chain.lengthLimit, let bytes = try read(head, from: store) else { return ([], head) }
            found[head] = bytes
            waiting += parents(bytes)
        }
        return (found.sorted { $0.key < $1.key }, nil)
    }

    private func heads(in source: any ObjectStore) throws -> [Head] {
        try source.list(folder, after: "", limit: 2 * EntryGraph.countLimit).compactMap(Head.init(name:))
    }

    /// An entry, or nil unless it is there and matches its name.
    private func read(_ head: Head, from source: any ObjectStore) throws -> Bytes? {
        try RemoteFolder(store: source, name: account).get(head, in: ChainReader.series, limit: Entry.sizeLimit)
    }

    private func name(_ head: Head) -> String { "\(folder)/\(head)" }

    private func flaw(_ flaw: String, inEntry number: Int) -> VaultError {
        VaultError(
            .damaged, "entry \(number) in the state directory's accounts/\(folder) \(flaw)",
            remedy: "replace it with a good copy from the store or a backup; deleting an entry can undo a revocation")
    }
}
