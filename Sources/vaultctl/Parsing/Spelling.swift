import VaultBasics

/// Guesses what a mistyped word was meant to be.
enum Spelling {
    /// What other tools call the same things.
    private static let synonyms = [
        "add": "put", "insert": "put", "store": "put", "generate": "put", "show": "get", "cat": "get", "read": "get",
        "ls": "list", "remove": "rm", "delete": "rm", "del": "rm", "rm": "remove", "rename": "mv", "move": "mv",
        "backup": "export", "passwd": "passcode", "password": "passcode", "check": "verify", "create": "add",
        "new": "add", "switch": "use", "destroy": "wipe", "exec": "run", "search": "find", "grep": "find", "copy": "cp",
        "totp": "otp",
    ]

    static func nearest(to word: String, among choices: [String]) -> String? {
        guard word.utf8.count <= 64 else { return nil }
        let word = word.lowercased()
        if let synonym = synonyms[word], choices.contains(synonym) { return synonym }
        if word.count >= 3, let completion = choices.first(where: { $0.hasPrefix(word) }) { return completion }
        return word.count > 1 ? closest(to: word.bytes, among: choices, spelling: \.bytes).first : nil
    }

    /// The choices that the fewest slips would turn into `word`. A longer word may hold more, up to three.
    static func closest<Choice>(to word: Bytes, among choices: [Choice], spelling: (Choice) -> Bytes) -> [Choice] {
        for slips in 1...min(3, max(1, word.count / 3)) {
            let near = choices.filter { differ(word[...], spelling($0)[...], byAtMost: slips) }
            if !near.isEmpty { return near }
        }
        return []
    }

    /// A slip is an insertion, a deletion, a replacement or a swap of neighbours.
    private static func differ(_ left: ArraySlice<UInt8>, _ right: ArraySlice<UInt8>, byAtMost slips: Int) -> Bool {
        guard abs(left.count - right.count) <= slips else { return false }
        var (left, right) = (left, right)
        while let first = left.first, first == right.first { (left, right) = (left.dropFirst(), right.dropFirst()) }
        guard !left.isEmpty, !right.isEmpty else { return true }
        guard slips > 0 else { return false }
        let rest = { differ(left.dropFirst($0), right.dropFirst($1), byAtMost: slips - 1) }
        return rest(1, 1) || rest(1, 0) || rest(0, 1)
            || left.prefix(2).elementsEqual(right.prefix(2).reversed()) && rest(2, 2)
    }
}
