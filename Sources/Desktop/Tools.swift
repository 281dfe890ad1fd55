import VaultBasics
import VaultCrypto
import VaultSystem

/// Runs the programs that reach a clipboard.
struct Tools {
    /// A program waits for ever if whatever owns the clipboard is frozen.
    private static let limit = ["timeout", "20"]

    let environment: [Bytes]

    /// Whether `wl-copy` is 2.3 or later, which can mark a password and heeds `TMPDIR`.
    var isNewWlCopy: Bool {
        output(of: ["wl-copy", "--help"], upTo: 16 << 10)?.split { $0 <= .space }.contains("--sensitive".bytes[...])
            == true
    }

    /// Feeds `input` to a command, and returns whether that succeeded.
    @discardableResult func send(_ input: Bytes, to command: [String]) -> Bool {
        // The command leaves a process behind to serve the clipboard, which must not keep our pipes open.
        let quiet = ["/bin/sh", "-c", #""$@" >/dev/null 2>&1; exit"#, "sh"]
        do {
            let filter = try Filter(quiet + Self.limit + command, files: [], environment: environment, mayPrompt: false)
            var pending = input[...]
            repeat { if pending.isEmpty { filter.endInput() } } while try filter.exchange(&pending) != nil
            return true
        } catch {
            return false
        }
    }

    func output(of command: [String], upTo count: Int) -> Bytes? {
        try? CommandOutput(
            (Self.limit + command).map(\.bytes), name: command[0], environment: environment, sharingInput: false
        )
        .read(upTo: count)
    }

    /// Sets the clipboard of the terminal that is this process's standard error.
    func sendToTerminal(_ value: Bytes) -> Bool {
        let sequence = "\u{1b}]52;c;".bytes + Base64.encode(value[...], padded: true) + [7]
        return Channel.standardError.isTerminal && (try? Channel.standardError.write(sequence)) != nil
    }
}
