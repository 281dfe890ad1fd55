import VaultBasics
import VaultSystem

/// The user's text editor, working on one file in memory.
package final class Editor {
    package static let sizeLimit = 16 << 20

    /// The options that keep an editor from writing the text, or what was typed, anywhere but beside the file.
    private static let safeOptions = [
        "vim": vimOptions, "gvim": ["-f"] + vimOptions, "nvim": vimOptions, "nano": ["--ignorercfiles"],
    ]
    /// No swap file, no registers or searches in `viminfo`, and no backup or undo file, whatever the vimrc says.
    private static let vimOptions = ["-n", "-i", "NONE", "-c", "set noswapfile nobackup nowritebackup noundofile"]

    /// The editor as the user names it, which may include options.
    package let command: String
    private let options: [String]?
    private let directory: MemoryDirectory
    private let file: String

    /// Whether this knows how to keep the editor's own files off the disk.
    package var isKnown: Bool { options != nil }

    /// Finds the editor, and makes a place for the file. Its name ends in `suffix`, for the sake of highlighting.
    package init(suffix: String?, hasTerminal: Bool) throws {
        let usual = hasTerminal ? ["editor", "nano", "vi"].first { Process.locate($0) != nil } : nil
        guard let command = Process.variable("VISUAL") ?? Process.variable("EDITOR") ?? usual else {
            throw VaultError(
                .usage, hasTerminal ? "no editor was found" : "there is no terminal for an editor",
                remedy: "name one in the variable EDITOR")
        }
        // `editor` and `vi` are links, to a program such as `vim.basic`.
        let path = command.split(separator: " ").first.flatMap { Process.locate(String($0)) }
        let names = [path, path.map(Path.resolved)].compactMap { $0.map { Path.split($0).name.prefix { $0 != "." } } }
        options = names.compactMap { Self.safeOptions[String($0)] }.first
        self.command = command
        directory = try MemoryDirectory()
        file = Path.join(directory.path, "secret" + (suffix.map { "." + $0 } ?? ""))
    }

    package func load(_ text: Bytes) throws {
        let output = try OutputFile(path: file, replacing: false)
        try output.write(text)
        try output.commit()
    }

    /// Waits until the user leaves the editor, and throws if it failed or was told to give up.
    package func run(on terminal: Terminal?, environment: [Bytes]) throws {
        // The shell reads the user's options, as it does for git. A core dump would hold the text.
        let script = "ulimit -c 0; export TMPDIR=\"$0\"; exec \(command) \"$@\""
        try Process.interact(
            ["/bin/sh", "-c", script, directory.path] + (options ?? []) + [file], name: "the editor",
            environment: environment, on: terminal)
    }

    /// The text as it was last saved.
    package func text() throws -> Bytes {
        let text = try Channel.reading(file).read(upTo: Self.sizeLimit + 1)
        guard text.count <= Self.sizeLimit else {
            throw VaultError(.usage, "the text is over \(Self.sizeLimit.asSize)", remedy: "shorten it")
        }
        return text
    }
}
