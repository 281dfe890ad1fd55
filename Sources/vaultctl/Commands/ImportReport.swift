import Interchange
import VaultBasics
import VaultCore
import VaultSystem

/// What an import did, or would do. It names items and places, and never shows a value.
struct ImportReport {
    private static let conflictsShown = 10

    var notes = ImportNotices()
    private let format: ImportFormat
    private let isDryRun: Bool
    private let console: Console
    private var counts: [Importer.Outcome: Int] = [:]
    private var conflicts: [String] = []
    /// A dry run's entry for each item, ready to print. It is held back in case the run fails.
    private let listing: Spool

    init(_ format: ImportFormat, isDryRun: Bool, console: Console, listing: Spool) {
        self.format = format
        self.isDryRun = isDryRun
        self.console = console
        self.listing = listing
    }

    var hasConflicts: Bool { !conflicts.isEmpty }

    /// How much memory `print` may take. By then it is too late to fail.
    var footprint: Int {
        guard console.isJSON else { return 0 }
        return [notes.renamed, notes.skipped, notes.warnings].lazy.flatMap(\.kept)
            .reduce(0) { $0 + 512 + 6 * $1.description.utf8.count }
    }

    mutating func count(_ outcome: Importer.Outcome, of name: String) throws {
        counts[outcome, default: 0] += 1
        if outcome == .conflict, conflicts.count < Self.conflictsShown { conflicts.append(name) }
        guard isDryRun else { return }
        if console.isJSON {
            if listing.count > 0 { try listing.write(",") }
            try listing.write((["name": JSON(name), "outcome": JSON(outcome.rawValue)] as JSON).encoded)
        } else {
            try listing.write("\(outcome.rawValue.padded(to: 11))\(name.printable)\n")
        }
    }

    func conflict() -> VaultError {
        let names = conflicts.map(\.quoted).joined(separator: ", ")
        let more = self[.conflict] > conflicts.count ? " and \(self[.conflict] - conflicts.count) more" : ""
        return VaultError(
            .conflict,
            "\(names)\(more) \(conflicts.count == 1 ? "exists" : "exist") already, with another value or other fields, so nothing is imported",
            remedy: "add --overwrite to store new versions, or choose a --prefix; --dry-run lists them all")
    }

    /// Prints it all. `plaintextSource` is the path of the input, if that is lying on a disk unencrypted.
    func print(plaintextSource: String?) throws {
        console.clearProgress()
        if console.isJSON {
            let summary = json(isPlaintext: plaintextSource != nil && !notes.holdsCiphertext).encoded
            try Channel.standardOutput.write(summary.dropLast() + (isDryRun ? #","items":["# : "").utf8)
            try listing.open().copy(to: Channel.standardOutput)
            return try Channel.standardOutput.write(isDryRun ? "]}\n" : "}\n")
        }
        try listing.open().copy(to: Channel.standardOutput)
        // Not even --quiet may hide that something was in doubt, or left behind.
        tell(notes.warnings, through: console.detail, noun: "warnings") { "warning: \($0)" }
        tell(notes.renamed, through: console.note, noun: "renamed") { "\($0.place): named \($0.text.quoted)" }

        tell(notes.skipped, through: console.detail, noun: "not imported") {
            if case .whole = $0.place { "not imported: \($0.text)" } else { "\($0.place): not imported: \($0.text)" }
        }
        let total = counts.values.reduce(0, +)
        let parts = [Importer.Outcome.added, .replaced, .unchanged, .conflict].filter { self[$0] > 0 }
            .map { "\(self[$0]) \($0 == .conflict ? "in conflict" : $0.rawValue)" }
        let verb = isDryRun ? "would import" : "imported"
        console.note("\(verb) \(total.counting("item")) as \(format): \(parts.joined(separator: ", "))")
        if notes.withoutPassword > 0 {
            console.note(
                "\(notes.withoutPassword.counting("item")) had fields but no password; `vaultctl get NAME --field K` reads one"
            )
        }
        if let path = plaintextSource, !isDryRun {
            let source = path == "-" ? "the source" : path.quoted
            console.warn(
                notes.holdsCiphertext
                    ? "keep \(source): some of it seems to be encrypted; the rest is still readable there"
                    : "\(source) is still plaintext; check the items, then delete it")
        }
    }

    private subscript(outcome: Importer.Outcome) -> Int { counts[outcome] ?? 0 }

    private func tell(
        _ list: ImportNotices.List, through say: (String) -> Void, noun: String, _ line: (Notice) -> String
    ) {
        for notice in list.kept { say(line(notice)) }
        if list.count > list.kept.count { say("and \(list.count - list.kept.count) more \(noun)") }
    }

    private func json(isPlaintext: Bool) -> JSON {
        let lists = [notes.renamed, notes.skipped, notes.warnings]
        return [
            "format": JSON(format.rawValue), "dry_run": JSON(isDryRun), "added": JSON(self[.added]),
            "replaced": JSON(self[.replaced]), "unchanged": JSON(self[.unchanged]), "conflicts": JSON(self[.conflict]),
            "renamed": Self.json(notes.renamed, key: "name"), "skipped": Self.json(notes.skipped, key: "reason"),
            "warnings": Self.json(notes.warnings, key: "message"),
            "unlisted": JSON(lists.reduce(0) { $0 + $1.count - $1.kept.count }),
            "source_is_plaintext": JSON(isPlaintext),
        ]
    }

    private static func json(_ list: ImportNotices.List, key: String) -> JSON {
        .array(
            list.kept.map { notice in
                let place: JSON =
                    switch notice.place {
                    case .whole: [:]
                    case .line(let number): ["line": JSON(number)]
                    case .entry(let number): ["entry": JSON(number)]
                    case .file(let path): ["path": JSON(path)]
                    }
                return place.adding([key: JSON(notice.text)])
            })
    }
}
