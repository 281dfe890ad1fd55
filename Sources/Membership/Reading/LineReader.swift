import VaultBasics

/// Reads a chain of format 1, which is one line, and refuses a view of it that has forked or has a gap.
struct LineReader {
    private static let series = ChainReader.series

    let reader: ChainReader
    /// The valid entries that have been fetched already.
    let checked: EntryGraph
    private var folder: RemoteFolder { reader.folder }

    /// `accepted`, and every entry that follows it.
    func chain(continuing accepted: Chain, listed: Set<Head>) throws -> Chain {
        var chain = accepted
        var rest = Dictionary(grouping: listed.filter { accepted[$0] == nil }, by: \.number)
        guard rest.values.reduce(0, { $0 + $1.count - 1 }) <= RemoteFolder.strayLimit else {
            throw folder.tooManyStrays(Self.series)
        }

        var strays: [Head] = []
        while let candidates = rest.removeValue(forKey: chain.head.number + 1) {
            let longer = try candidates.compactMap { try extend(chain, with: $0) }
            guard longer.count <= 1 else { throw forked(by: longer.map(\.head)) }
            strays += candidates.filter { $0 != longer.first?.head }
            guard let next = longer.first else { break }
            chain = next
        }
        strays += rest.values.joined()
        guard strays.count <= RemoteFolder.strayLimit else { throw folder.tooManyStrays(Self.series) }

        // A gap in the numbers may hide a revocation, so sync must wait for the missing entry.
        let numbers = Set(listed.map(\.number))
        if let later = strays.first(where: { $0.number > chain.head.number && !numbers.contains($0.number - 1) }) {
            throw folder.incomplete("\(Self.series)/\(Head(number: later.number - 1, digest: .zero).stem)-*")
        }
        let rivals = try strays.filter { head in
            try folder.get(head, in: Self.series, limit: Entry.sizeLimit).map {
                chain.isForked(by: $0, for: reader.viewer)
            }
                == true
        }
        guard rivals.isEmpty else { throw forked(by: rivals) }
        return chain
    }

    private func extend(_ chain: Chain, with head: Head) throws -> Chain? {
        let bytes = try checked[head]?.bytes ?? reader.fetch(head)
        do {
            let longer = try chain.adding(bytes)
            return longer.format == 1 && longer.head == head ? longer : nil
        } catch let error as VaultError where error.kind == .damaged || error.kind == .usage {
            return nil
        }
    }

    private func forked(by heads: [Head]) -> VaultError {
        let names = heads.map { folder.path("\(Self.series)/\($0)") }.sorted().joined(separator: " and ")
        return VaultError(
            .conflict, "the list of devices has forked, as two changed it at once or one is a thief's: see \(names)",
            remedy: "if both changes were meant, `vaultctl remote upgrade` joins them; otherwise " + Remedy.afresh)
    }
}
