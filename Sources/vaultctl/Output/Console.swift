import VaultBasics
import VaultSystem

/// Everything that the program says. Standard output carries data only; the rest goes to standard error.
final class Console {
    private enum Tone: String {
        case warning, error, hint

        var colour: Int? { self == .hint ? nil : self == .error ? 31 : 33 }
    }

    let isJSON: Bool
    var isQuiet = false
    private(set) var warnings: [String] = []
    /// The alerts that no JSON document has carried yet.
    private var alerts: [String] = []
    private lazy var bar = ProgressBar()

    init(isJSON: Bool) { self.isJSON = isJSON }

    /// Something to draw progress on, if anyone is watching.
    var progress: ProgressBar? { isQuiet || !Channel.standardError.isTerminal ? nil : bar }

    func clearProgress() { bar.clear() }

    /// Prints a command's result: `json` if that was asked for, or else `lines`.
    func result(_ json: @autoclosure () -> JSON, lines: () -> [String] = { [] }) throws {
        clearProgress()
        guard isJSON else { return try Channel.standardOutput.write(lines().map { $0.printable + "\n" }.joined()) }
        let json = json()
        try Channel.standardOutput.write(json.encoded + [10])
        if json["warnings"] == JSON(warnings) { alerts = [] }
    }

    /// Says what was done, to a person. A script that asked for JSON has that in the result.
    func note(_ text: String) {
        if !isQuiet && !isJSON { say(text) }
    }

    /// Says something of the command's own result that matters even though it works. With `--json` the result
    /// carries it instead.
    func warn(_ text: String) {
        warnings.append(text)
        if !isQuiet && !isJSON { say(text, as: .warning) }
    }

    /// Warns of something that the vault came upon, such as wrong passcodes. It may never be known again, so no
    /// option hides it.
    func alert(_ text: String) {
        warnings.append(text)
        if isJSON { alerts.append(text) } else { say(text, as: .warning) }
    }

    /// Ends the command's output, with any alerts that are left as one JSON document on standard error.
    func finish() {
        clearProgress()
        if !alerts.isEmpty { sayWithAlerts([:]) }
    }

    /// Names one of several things that are wrong, ahead of the error that sums them up.
    func detail(_ text: String) {
        if !isJSON { say(text) }
    }

    func report(_ error: VaultError) {
        guard isJSON else {
            say(error.problem, as: .error)
            return say(error.remedy, as: .hint)
        }
        sayWithAlerts(["error": error.json])
    }

    private func sayWithAlerts(_ json: JSON) {
        let whole = alerts.isEmpty ? json : json.adding(["warnings": JSON(alerts)])
        alerts = []
        Channel.standardError.say(String(decoding: whole.encoded + [10], as: UTF8.self))
    }

    /// A message is one line for a script or a log. A terminal would break that within a word.
    private func say(_ text: String, as tone: Tone? = nil) {
        clearProgress()
        let label = tone.map { "\($0): " } ?? ""
        let lead = "vaultctl: " + label
        let lines = Channel.standardError.columns.map { wrap(text.printable, after: lead, indent: 2, width: $0) }
        let rest =
            lines.map { String($0.joined(separator: "\n").unicodeScalars.dropFirst(lead.count)) } ?? text.printable
        Channel.standardError.say("vaultctl: \(paint(label, colour: tone?.colour))\(rest)\n")
    }

    private func paint(_ label: String, colour: Int?) -> String {
        guard let colour, Channel.standardError.isTerminal, Process.variable("NO_COLOR") == nil,
            Process.variable("TERM") != "dumb"
        else { return label }
        return "\u{1b}[1;\(colour)m\(label.dropLast())\u{1b}[0m "
    }
}

extension VaultError {
    var json: JSON {
        let facts: JSON = ["code": JSON(Int(kind.rawValue)), "message": JSON(problem), "hint": JSON(remedy)]
        return reason.map { facts.adding(["reason": JSON($0)]) } ?? facts
    }
}

extension Bytes {
    /// Whether this is a line of text, and its line ending.
    var isOneEndedLine: Bool { count > 1 && firstIndex(of: .lineFeed) == count - 1 && String(utf8: self) != nil }

    /// Whether this is text with no control character but tabs and line endings.
    var suitsTerminal: Bool {
        guard let text = String(utf8: self), !zip(self, dropFirst() + [0]).contains(where: { $0 == 13 && $1 != 10 })
        else { return false }
        return !text.unicodeScalars.contains { $0.isControl && $0 != "\n" && $0 != "\t" && $0 != "\r" }
    }
}
