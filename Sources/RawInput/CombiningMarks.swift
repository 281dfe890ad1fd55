import VaultBasics

extension String {
    /// Text of no more bytes than this cannot have too many combining marks, as each takes at least two.
    static let combiningMarksSize = 2000

    /// Refuses more than 1,000 combining marks in a row. Swift normalizes strings whenever it compares or hashes them,
    /// in time that grows with the square of such a run, so this comes before any other use of the text.
    package func checkCombiningMarks(at place: InputLocation) throws {
        guard utf8.count > Self.combiningMarksSize else { return }
        var run = 0
        for scalar in unicodeScalars {
            let category = scalar.value < 0x300 ? nil : scalar.properties.generalCategory
            run = category == .nonspacingMark || category == .spacingMark ? run + 1 : 0
            guard run <= 1000 else {
                throw VaultError.malformed(
                    place, "text can have at most 1,000 combining marks in a row",
                    remedy: "take that text out; `vaultctl put` stores any value")
            }
        }
    }
}

extension JSON {
    /// Applies the limit on combining marks to every key and string.
    package func checkCombiningMarks() throws {
        try string?.checkCombiningMarks(at: .whole)
        for element in elements ?? [] { try element.checkCombiningMarks() }
        for member in members ?? [] {
            try member.key.checkCombiningMarks(at: .whole)
            try member.value.checkCombiningMarks()
        }
    }
}
