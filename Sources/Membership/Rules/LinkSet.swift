/// A set of one graph's links, with a bit for each.
struct LinkSet: Sendable {
    private var words: [UInt64] = []

    init() {}
    init(_ links: some Sequence<Link>) { for link in links { insert(link) } }

    func contains(_ link: Link) -> Bool { word(link.index / 64) >> (link.index % 64) & 1 == 1 }

    mutating func insert(_ link: Link) { insert(at: link.index) }

    mutating func insert(at index: Int) {
        grow(to: index / 64 + 1)
        words[index / 64] |= 1 << (index % 64)
    }

    mutating func formUnion(_ other: Self) {
        grow(to: other.words.count)
        for index in other.words.indices { words[index] |= other.words[index] }
    }

    func isSubset(of other: Self) -> Bool { words.indices.allSatisfy { words[$0] & ~other.word($0) == 0 } }
    func intersects(_ other: Self) -> Bool { words.indices.contains { words[$0] & other.word($0) != 0 } }

    private func word(_ index: Int) -> UInt64 { index < words.count ? words[index] : 0 }
    private mutating func grow(to count: Int) { words += repeatElement(0, count: max(0, count - words.count)) }
}
