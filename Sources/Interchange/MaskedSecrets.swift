import VaultBasics

/// What a `Masker` looks for, as an Aho-Corasick automaton: a search takes one pass, however many secrets there are.
package struct MaskedSecrets {
    /// The most that the values may add up to. The automaton takes up to 40 bytes for each byte of a value.
    package static let sizeLimit = 4 << 20
    /// Shorter lines of a value, such as a closing brace, are not masked alone: ordinary output has them too.
    package static let shortestLine = 8
    /// Shorter values, such as `1`, `8080` and `false`, are masked, but are likely to occur in ordinary output.
    package static let shortestDistinctValue = 6

    static let start: Int32 = 0

    /// A prefix of one or more secrets. Index 0 is the root, and as a child or sibling means none.
    private struct Node {
        let byte: UInt8
        let length: Int32
        var child: Int32 = 0
        var sibling: Int32 = 0
        /// The node for the longest proper suffix of this prefix.
        var fallback: Int32 = 0
        /// The length of the longest secret that these bytes end in.
        var match: Int32 = 0
    }

    private var nodes = [Node(byte: 0, length: 0)]
    /// The children of the root by their byte, since that is where a search spends most of its time.
    private var first = [Int32](repeating: 0, count: 256)

    /// Looks for each value without its final line endings, which shells drop, and for each of its longer lines, since
    /// programs indent text, prefix it and change its line endings.
    package init(values: [Bytes]) {
        for value in Set(values) {
            for secret in Self.secrets(in: value) { insert(secret) }
        }
        link()
    }

    /// Whether `value` is so short that masking it would hide ordinary output too. An empty one hides nothing.
    package static func garblesOutput(_ value: Bytes) -> Bool {
        secrets(in: value).contains { (1..<shortestDistinctValue).contains($0.count) }
    }

    private static func secrets(in value: Bytes) -> [ArraySlice<UInt8>] {
        let last = value.lastIndex { $0 != .lineFeed && $0 != .carriageReturn } ?? -1
        let whole = value.prefix(last + 1)
        let lines = whole.contains(.lineFeed) ? whole.lines.map(\.trimmed).filter { $0.count >= shortestLine } : []
        return [whole] + (whole.trimmed.count < whole.count ? [whole.trimmed] : []) + lines
    }

    /// Reports the longest secret that ends at each position in `bytes`, and returns the state for the next call.
    func scan(_ bytes: ArraySlice<UInt8>, from state: Int32, found: (_ end: Int, _ length: Int) -> Void) -> Int32 {
        var state = state
        var end = 0
        for byte in bytes {
            end += 1
            state = step(from: state, by: byte)
            if state != 0, case let length = nodes[Int(state)].match, length > 0 { found(end, Int(length)) }
        }
        return state
    }

    /// How many of the last bytes could still grow into a secret.
    func openLength(at state: Int32) -> Int {
        var node = nodes[Int(state)]
        while node.length > 0 && node.child == 0 { node = nodes[Int(node.fallback)] }
        return Int(node.length)
    }

    @inline(__always) private func step(from state: Int32, by byte: UInt8) -> Int32 {
        var state = state
        while state != 0 {
            if let child = child(of: state, by: byte) { return child }
            state = nodes[Int(state)].fallback
        }
        return first[Int(byte)]
    }

    @inline(__always) private func child(of parent: Int32, by byte: UInt8) -> Int32? {
        var child = nodes[Int(parent)].child
        while child != 0 && nodes[Int(child)].byte != byte { child = nodes[Int(child)].sibling }
        return child == 0 ? nil : child
    }

    private mutating func insert(_ secret: ArraySlice<UInt8>) {
        var state = Self.start
        for byte in secret {
            if let child = child(of: state, by: byte) {
                state = child
                continue
            }
            let (parent, index) = (nodes[Int(state)], Int32(nodes.count))
            nodes.append(Node(byte: byte, length: parent.length + 1, sibling: parent.child))
            nodes[Int(state)].child = index
            if state == 0 { first[Int(byte)] = index }
            state = index
        }
        nodes[Int(state)].match = Int32(secret.count)
    }

    /// Fills in the fallbacks, shortest nodes first, since each is computed from shorter ones.
    private mutating func link() {
        var level = [Self.start]
        var next: [Int32] = []
        while !level.isEmpty {
            for parent in level {
                var child = Int(nodes[Int(parent)].child)
                while child != 0 {
                    let fallback = parent == 0 ? 0 : step(from: nodes[Int(parent)].fallback, by: nodes[child].byte)
                    nodes[child].fallback = fallback
                    nodes[child].match = max(nodes[child].match, nodes[Int(fallback)].match)
                    next.append(Int32(child))
                    child = Int(nodes[child].sibling)
                }
            }
            swap(&level, &next)
            next.removeAll(keepingCapacity: true)
        }
    }
}
