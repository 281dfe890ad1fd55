import Basics
import System

/// Everything that the program says. Standard output carries data only; the rest goes to standard error.
final class Console {
    let isJSON: Bool
    var isQuiet = false
    private(set) var warnings: [String] = []
    private lazy var bar = ProgressBar()

    init(isJSON: Bool) { self.isJSON = isJSON }

    /// Something to draw progress on, if anyone is watching.
    var progress: ProgressBar? { isQuiet || !Channel.standardError.isTerminal ? nil : bar }

    func clearProgress() { bar.clear() }

    /// Prints a command's result: `json` if that was asked for, or else `lines`.
    func result(_ json: @autoclosure () -> JSON, lines: () -> [String] = { [] }) throws {
        clearProgress()
        try Channel.standardOutput.write(
            isJSON ? json().encoded + [10] : lines().map { $0.printable + "\n" }.joined().bytes)
    }

    /// Says what was done, to a person. A script that asked for JSON has that in the result.
    func note(_ text: String) {
        if !isQuiet && !isJSON { say("", text) }
    }

    /// Says something that matters even though the command works. With `--json` the result carries it instead.
    func warn(_ text: String) {
        warnings.append(text)
        if !isQuiet && !isJSON { say(paint("warning:", colour: 33), text) }
    }

    /// Names one of several things that are wrong, ahead of the error that sums them up.
    func detail(_ text: String) {
        if !isJSON { say("", text) }
    }

    func report(_ error: VaultError) {
        guard isJSON else {
            say(paint("error:", colour: 31), error.problem)
            return say("hint: ", error.remedy)
        }
        let facts: JSON = [
            "code": JSON(Int(error.kind.rawValue)), "message": JSON(error.problem), "hint": JSON(error.remedy),
        ]
        let json: JSON = ["error": error.reason.map { facts.adding(["reason": JSON($0)]) } ?? facts]
        Channel.standardError.say(String(decoding: json.encoded + [10], as: UTF8.self))
    }

    private func say(_ label: String, _ text: String) {
        clearProgress()
        Channel.standardError.say("vaultctl: \(label)\(text.printable)\n")
    }

    private func paint(_ label: String, colour: Int) -> String {
        let isPlain =
            !Channel.standardError.isTerminal || Process.variable("NO_COLOR") != nil
            || Process.variable("TERM") == "dumb"
        return isPlain ? label + " " : "\u{1b}[1;\(colour)m\(label)\u{1b}[0m "
    }
}

/// Lines up rows of cells in columns.
func columns(_ rows: [[String]], indent: String = "") -> [String] {
    let widths = (0..<(rows.map(\.count).max() ?? 0)).map { column in
        rows.map { $0.dropFirst(column).first?.count ?? 0 }.max() ?? 0
    }
    return rows.map { row in
        let cells = row.reversed().drop(while: \.isEmpty).reversed()
        return indent + zip(cells.dropLast(), widths).map { $0.padded(to: $1 + 2) }.joined() + (cells.last ?? "")
    }
}

extension String {
    /// The text with spaces after it to fill `width`.
    func padded(to width: Int) -> String { self + String(repeating: " ", count: max(0, width - count)) }
}

extension Bytes {
    /// Whether this is text with no control character but tabs and line endings.
    var suitsTerminal: Bool {
        guard let text = String(utf8: self), !zip(self, dropFirst() + [0]).contains(where: { $0 == 13 && $1 != 10 })
        else { return false }
        return !text.unicodeScalars.contains { $0.isControl && $0 != "\n" && $0 != "\t" && $0 != "\r" }
    }
}
