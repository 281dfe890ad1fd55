import VaultBasics

/// Reads the membership chain from a store, and refuses a view of it that is rolled back or incomplete.
package struct ChainReader {
    package static let series = "members"

    let folder: RemoteFolder
    /// The device that reads.
    let viewer: ID<Device>

    package init(folder: RemoteFolder, viewer: ID<Device>) { (self.folder, self.viewer) = (folder, viewer) }

    /// The entries that lead to `head`, whatever else the store holds.
    package func chain(endingAt head: Head) throws -> Chain {
        var (entries, waiting) = ([Head: Bytes](), [head])
        while let next = waiting.popLast() {
            guard entries[next] == nil else { continue }
            let bytes = try fetch(next)
            let entry = try Entry(Signed(.membership, reading: bytes))
            guard entry.number == next.number else { throw EntryGraph.invalid("is misnumbered") }
            guard entries.count < EntryGraph.countLimit else { throw Chain.full }
            entries[next] = bytes
            waiting += entry.parents
        }
        var graph = EntryGraph()
        for (_, bytes) in entries.sorted(by: { $0.key < $1.key }) { try graph.add(bytes) }
        return Chain(graph)
    }

    /// `accepted` and every other valid entry, and those of `accepted` that the store has lost.
    ///
    /// A chain of format 1 is read as one line, unless the caller is `joiningBranches`.
    package func chain(continuing accepted: Chain, joiningBranches: Bool = false) throws -> (chain: Chain, lost: [Link])
    {
        let listed = Set(try folder.all(of: Self.series, limit: EntryGraph.countLimit))
        guard !listed.isEmpty else {
            throw VaultError(
                .busy, "the remote holds nothing of this account",
                remedy: "check that it is mounted, and the right one; if it was erased, \(Remedy.restock)")
        }
        let lost = accepted.links.filter { !listed.contains($0.head) }
        let unknown = listed.filter { accepted[$0] == nil }.sorted()
        var graph = accepted.graph
        let failure = try add(unknown, to: &graph)
        let whole = unknown.isEmpty ? accepted : Chain(graph, pin: accepted.pin)
        // An admin who has restocked the store knows that it lost objects, and the caller then puts these back.
        if let newest = lost.first(where: { accepted.tips.contains($0.head) && !accepted.isVoid($0) }),
            !whole.compactions.contains(where: { accepted[$0.head] == nil && $0.change.compaction?.kind != .plain })
        {
            throw folder.rolledBack("\(Self.series)/\(newest.head)")
        }
        guard !unknown.isEmpty else { return (accepted, lost) }
        if accepted.format == 1, !joiningBranches, whole.links.allSatisfy({ $0.entry.format == 1 || whole.isVoid($0) })
        {
            return (try LineReader(reader: self, checked: graph).chain(continuing: accepted, listed: listed), lost)
        }
        if let failure { throw failure }
        return (whole, lost)
    }

    func fetch(_ head: Head) throws -> Bytes {
        guard let bytes = try folder.get(head, in: Self.series, limit: Entry.sizeLimit) else { throw incomplete(head) }
        return bytes
    }

    /// Adds the valid entries among `heads`. Returns why some could not be judged, since one may be a revocation.
    private func add(_ heads: [Head], to graph: inout EntryGraph) throws -> VaultError? {
        var (invalid, failures) = (Set<Head>(), [VaultError]())
        for head in heads where failures.count <= RemoteFolder.strayLimit {
            guard invalid.count <= RemoteFolder.strayLimit else { break }
            guard let bytes = try folder.get(head, in: Self.series, limit: Entry.sizeLimit) else {
                failures.append(incomplete(head))
                continue
            }
            do {
                let entry = try Entry(Signed(.membership, reading: bytes))
                guard entry.number == head.number else { throw EntryGraph.invalid("is misnumbered") }
                if !entry.parents.contains(where: invalid.contains),
                    let missing = entry.parents.first(where: { graph[$0] == nil })
                {
                    failures.append(incomplete(missing))
                } else {
                    try graph.add(bytes)
                }
            } catch let error as VaultError {
                if error.kind == .damaged { invalid.insert(head) } else { failures.append(error) }
            }
        }
        return invalid.count > RemoteFolder.strayLimit ? folder.tooManyStrays(Self.series) : failures.first
    }

    private func incomplete(_ head: Head) -> VaultError { folder.incomplete("\(Self.series)/\(head)") }
}
