import VaultBasics

extension Chain {
    /// The checkpoints that count, in order.
    package var compactions: [Link] {
        links.filter { $0.change.compaction != nil && counts($0) }.sorted { $0.head < $1.head }
    }

    /// Those that no other follows.
    package var latestCompactions: [Link] {
        let all = compactions
        return all.filter { link in !all.contains { $0 !== link && $0.reaches(link) } }
    }

    /// The number of the last segment of `feed` that some admin may have deleted.
    package func lastDeleted(of feed: ID<Feed>) -> Int { lastCovered(of: feed, by: links) }

    /// The same for void checkpoints, which take the place of nothing, until the writers have been asked to resend.
    package func lastLost(of feed: ID<Feed>) -> Int {
        let resends = compactions.filter { $0.change.compaction?.kind != .plain }
        return lastCovered(
            of: feed, by: links.filter { link in isVoid(link) && !resends.contains { $0.reaches(link) } })
    }

    private func lastCovered(of feed: ID<Feed>, by links: [Link]) -> Int {
        links.compactMap { $0.change.compaction?.covers[feed]?.number }.max() ?? 0
    }
}
