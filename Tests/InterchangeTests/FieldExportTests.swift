import ExportFormats
import Interchange
import TestSupport
import Testing
import VaultBasics

/// The two plaintext formats that keep fields.
@Suite struct FieldExportTests {
    private typealias Item = (name: String, value: String, fields: [String: String])

    private static let formats = [PlaintextFormat.csv, .bitwarden]

    private static func document(_ format: PlaintextFormat, _ items: [Item]) throws -> PlaintextDocument {
        var document = PlaintextDocument(format, below: nil)
        for item in items { try document.add(item.name, value: item.value.bytes, fields: item.fields.sorted(by: <)) }
        return document
    }

    private static func expectSame(_ items: [Item], in format: PlaintextFormat) throws {
        let imported = try Imported(document(format, items).bytes)
        #expect(imported.names == items.map(\.name) && imported.renamed.isEmpty && imported.skipped.isEmpty)
        for item in items {
            #expect(imported.values[item.name] == item.value.bytes, "\(item.name)")
            #expect(imported.fields[item.name]?.mapValues(\.bytes) == item.fields.mapValues(\.bytes), "\(item.name)")
        }
    }

    @Test(arguments: formats) func awkwardItemsComeBack(format: PlaintextFormat) throws {
        try Self.expectSame(
            [
                ("bare", "", [:]), ("a", "x", [:]), ("a/b", "\r\n", [:]), (" a / b ", " \"q\" \r", [:]),
                (" ", "=1", [:]),
                ("Root/Root", "\u{feff}", [:]), ("-", "", [:]), ("Total", "", [:]), ("x:/y\\z", "\\\"", [:]),
                ("one/Login", "Password", [:]), ("two/Login", "Password", [:]),
                ("password", "secret", ["username": "user", "url": "site"]),
                ("keys", "v", ["password": "1", "name": "2", "type": "3", "Notes": "4", "notes": "5", "title": "6"]),
                ("empty", "", ["username": "", "url": "", "notes": "", "totp": "", "k": "", " ": " "]),
                ("urls", "v", ["url": "a", "url-2": "a", "url-4": "b", "totp": "\0", "notes": " a\r\nb: c\n"]),
                ("note", "", ["type": "note", "notes": "n"]), ("login", "v", ["type": "login"]),
                ("not a note", "v", ["type": "note", "url-2": "u"]),
            ], in: format)
    }

    @Test(arguments: formats) func arbitraryItemsComeBack(format: PlaintextFormat) throws {
        var generator = SeededGenerator(seed: 1)
        let words = [
            "password", "url", "url-2", "notes", "type", "note", "username", "Root", " ", "\"", ",", "\\", "-",
        ]
        func text(_ more: [String], least: Int) -> String {
            (0..<generator.number(least...2)).map { _ in generator.pick(words + more) }.joined()
        }
        var seen: Set<String> = []
        let items: [Item] = (0..<200).map { _ in
            let name = (0..<generator.number(1...3)).map { _ in text([], least: 1) }.joined(separator: "/")
            let pairs = (0..<generator.number(0...5)).map { _ in (text([], least: 1), text(["\r", "\n"], least: 0)) }
            return (name, text(["\r", "\n", "\u{301}"], least: 0), Dictionary(pairs) { first, _ in first })
        }
        try Self.expectSame(items.filter { seen.insert($0.name).inserted }, in: format)
    }

    @Test(arguments: formats) func namesWhatWillNotComeBack(format: PlaintextFormat) throws {
        let key = String(repeating: "k", count: 241)
        let many = Dictionary(uniqueKeysWithValues: (0...1000).map { ("k\($0)", "") })
        let warnings = try Self.document(format, [("long", "", [key: "v"]), ("many", "", many)]).warnings
        try #require(warnings.count == 2)
        #expect(warnings[0].hasPrefix("'long': `vaultctl import` will cut the key"))
        #expect(warnings[1].hasPrefix("'many': `vaultctl import` will refuse the file"))
    }

    @Test func namesWhatOtherReadersOfCSVWouldChange() throws {
        let items: [Item] = [("@a", " -1", ["pin": "=1"]), ("b", "x\r\n", ["notes": "+"]), ("c", "a=b", [:])]
        #expect(
            try Self.document(.csv, items).warnings == [
                "'@a': a spreadsheet would run its Title and Password as a formula",
                "'b': a spreadsheet would run its Notes as a formula",
                "'b': its value holds a carriage return, which KeePassXC reads as a line feed",
            ])
    }

    /// 3,695 bytes are the most that fit in 5,000 characters once Bitwarden has encrypted them.
    @Test func namesWhatIsTooLongForBitwarden() throws {
        let items: [Item] = [3695, 3696].map { ("n\($0)", String(repeating: "x", count: $0), [:]) }
        #expect(
            try Self.document(.bitwarden, items).warnings == [
                "'n3696': Bitwarden will refuse the file over the length of its value"
            ])
    }
}
