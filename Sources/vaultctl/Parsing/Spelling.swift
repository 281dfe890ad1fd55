/// Guesses what a mistyped word was meant to be.
enum Spelling {
    /// What other tools call the same things.
    private static let synonyms = [
        "add": "put", "set": "put", "insert": "put", "store": "put", "show": "get", "cat": "get", "read": "get",
        "ls": "list", "remove": "rm", "delete": "rm", "del": "rm", "rm": "remove", "rename": "mv", "move": "mv",
        "backup": "export", "passwd": "passcode", "password": "passcode", "check": "verify", "create": "add",
        "new": "add", "switch": "use", "destroy": "wipe", "exec": "run",
    ]

    static func nearest(to word: String, among choices: [String]) -> String? {
        guard word.utf8.count <= 64 else { return nil }
        let word = word.lowercased()
        if let synonym = synonyms[word], choices.contains(synonym) { return synonym }
        if word.count >= 3, let completion = choices.first(where: { $0.hasPrefix(word) }) { return completion }
        let scored = choices.map { (choice: $0, distance: distance(Array(word), Array($0))) }
        return scored.filter { $0.distance <= max(1, word.count / 3) && word.count > 1 }.min {
            $0.distance < $1.distance
        }?.choice
    }

    /// The fewest insertions, deletions, replacements and swaps of neighbours that turn one word into the other.
    private static func distance(_ left: [Character], _ right: [Character]) -> Int {
        var table = (0...left.count).map { row in (0...right.count).map { row + $0 } }
        for row in left.indices {
            for column in right.indices {
                var best = min(table[row][column + 1], table[row + 1][column]) + 1
                best = min(best, table[row][column] + (left[row] == right[column] ? 0 : 1))
                if row > 0, column > 0, left[row] == right[column - 1], left[row - 1] == right[column] {
                    best = min(best, table[row - 1][column - 1] + 1)
                }
                table[row + 1][column + 1] = best
            }
        }
        return table[left.count][right.count]
    }
}
