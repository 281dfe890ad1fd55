import Desktop
import VaultBasics

/// What `--clip` does.
struct Clip {
    private let clipboard: Clipboard
    private let console: Console

    /// Finds the clipboard, if the option was given. That comes first, so that nothing is read or stored in vain.
    init?(_ arguments: Arguments, in context: Context) throws {
        guard arguments.has(.clip) else { return nil }
        (clipboard, console) = (try Clipboard.find(environment: Credentials.childEnvironment), context.console)
    }

    /// Copies `source`, which messages call `subject`, and returns the facts for a JSON result.
    func copy(_ source: any ByteSource, as subject: String) throws -> JSON {
        var value = try source.read(upTo: Clipboard.sizeLimit + 1)
        let isText = value.count <= Clipboard.sizeLimit && value.suitsTerminal
        // Pasted with its newline, a password would submit the form or run the command.
        if value.isOneEndedLine { value = Bytes(value.withoutFinalLineEnding) }
        guard isText, !value.isEmpty else {
            throw VaultError(
                .usage, "\(subject) is \(isText ? "empty" : "not plain text of at most 64 KiB"), so it was not copied",
                remedy: isText ? "`vaultctl show NAME` lists its fields" : "write it to a file with -o PATH")
        }
        try ClipboardKeeper.start(with: value, on: clipboard, environment: Credentials.childEnvironment)
        let seconds = ClipboardKeeper.seconds
        console.note(
            clipboard.isReadable
                ? "copied \(subject); it is cleared in \(seconds) seconds"
                : "sent \(subject) to the terminal's clipboard, which is cleared in \(seconds) seconds, whatever it holds then"
        )
        return ["cleared_in": JSON(seconds)]
    }
}
