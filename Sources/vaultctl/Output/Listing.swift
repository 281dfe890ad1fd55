import VaultBasics
import VaultModel
import VaultSystem

/// Prints a list of items as it comes, as lines or as one JSON document, so that a long one takes little memory.
final class Listing {
    private let output = BufferedSink(Channel.standardOutput)
    private let isTerminal = Channel.standardOutput.isTerminal
    private let isJSON: Bool
    private var isEmpty = true
    private var openFolders: [ArraySlice<UInt8>] = []

    init(isJSON: Bool) { self.isJSON = isJSON }

    /// A name exactly as it is, unless that could steer a terminal.
    func shown(_ name: ItemName) -> Bytes { isTerminal ? name.description.printable.bytes : name.bytes }

    /// The last part of a name, indented, below a line for each of its folders that the name before it was not in.
    func branch(to name: ItemName) -> Bytes {
        let parts = name.segments
        let kept = zip(openFolders, parts.dropLast()).prefix { $0 == $1 }.count
        openFolders = parts.dropLast()
        var lines = Bytes()
        for depth in kept..<parts.count {
            lines += Bytes(repeating: .space, count: 2 * depth)
            lines += shown(ItemName(stored: Bytes(parts[depth])))
            if depth < parts.count - 1 { lines += "/\n".utf8 }
        }
        return lines
    }

    func add(_ json: @autoclosure () -> JSON, line: () -> Bytes) throws {
        try output.write(isJSON ? (isEmpty ? #"{"items":["# : ",").bytes + json().encoded : line() + [10])
        isEmpty = false
    }

    func finish() throws {
        if isJSON { try output.write(isEmpty ? #"{"items":[]}"# + "\n" : "]}\n") }
        try output.flush()
    }
}
