import Basics
import Glibc

/// The controlling terminal, where prompts appear whatever the standard streams are.
package final class Terminal {
    package let channel: Channel

    /// Opens the terminal, or returns nil if the process has none.
    package init?() {
        let descriptor = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC)
        guard descriptor >= 0 else { return nil }
        channel = Channel(descriptor, name: "the terminal")
    }

    /// Asks a question and returns the line typed, or nil for Ctrl-D.
    package func ask(_ prompt: String) throws -> String? {
        try channel.write(prompt)
        var line = Bytes(zeros: 4096)
        let count = try channel.read(into: &line, line.indices)
        if line[..<count].last != 10 { channel.say("\n") }
        return count == 0 ? nil : String(decoding: line[..<count].prefix { $0 != 10 }, as: UTF8.self)
    }

    /// Reads a line without echo straight into `buffer`, and returns its length, or nil for Ctrl-D.
    ///
    /// The line is edited here, since the kernel's editor would silently cut one of more than 4,095 bytes.
    package func askHidden(_ prompt: String, into buffer: UnsafeMutableRawBufferPointer) throws -> Int? {
        var original = termios()
        try call("read the terminal's settings") { tcgetattr(channel.descriptor, &original) }
        var hidden = original
        hidden.c_lflag &= ~tcflag_t(ECHO | ECHONL | ICANON)
        withUnsafeMutableBytes(of: &hidden.c_cc) { ($0[Int(VMIN)], $0[Int(VTIME)]) = (1, 0) }

        activePrompt = (channel.descriptor, original, hidden)
        var onStop = Signal.handle(SIGTSTP) { _ in Terminal.suspend() }
        defer {
            // Flushing drops the rest of a paste, which the shell would otherwise run and show.
            tcsetattr(channel.descriptor, TCSAFLUSH, &original)
            sigaction(SIGTSTP, &onStop, nil)
            activePrompt = nil
            channel.say("\n")
        }
        try blockingCall("hide typing") { tcsetattr(channel.descriptor, TCSANOW, &hidden) }
        try channel.write(prompt)
        return try editLine(in: buffer, keys: withUnsafeBytes(of: original.c_cc) { Bytes($0) })
    }

    private func editLine(in buffer: UnsafeMutableRawBufferPointer, keys: Bytes) throws -> Int? {
        var count = 0
        while count < buffer.count {
            guard try channel.read(into: UnsafeMutableRawBufferPointer(rebasing: buffer[count...count])) == 1 else {
                return nil
            }
            switch buffer[count] {
            case 10, 13:
                guard !hasFurtherLine() else {
                    throw VaultError(
                        .usage, "more than one line was pasted", remedy: "give it in a file or through a pipe")
                }
                return count
            case keys[Int(VEOF)]:
                if count == 0 { return nil }
            case keys[Int(VKILL)]:
                count = 0
            case keys[Int(VWERASE)]:
                while count > 0 && buffer[count - 1] == 32 { count -= 1 }
                while count > 0 && buffer[count - 1] != 32 { count -= 1 }
            case keys[Int(VERASE)], 8, 127:
                while count > 0 && UTF8.isContinuation(buffer[count - 1]) { count -= 1 }
                count = max(0, count - 1)
            default:
                count += 1
            }
        }
        throw VaultError(
            .usage, "the line is longer than \((buffer.count - 1).counting("byte"))",
            remedy: "give it in a file or through a pipe")
    }

    /// Whether more than line endings came with the line, which would leave a pasted key cut to its first line.
    private func hasFurtherLine() -> Bool {
        var request = pollfd(fd: channel.descriptor, events: Int16(POLLIN), revents: 0)
        var byte: UInt8 = 10
        while byte == 10 || byte == 13 {
            guard poll(&request, 1, 10) == 1, read(channel.descriptor, &byte, 1) == 1 else { return false }
        }
        return true
    }

    /// Puts echo back. It is safe in a signal handler.
    static func restoreInEmergency() {
        guard var prompt = activePrompt else { return }
        tcsetattr(prompt.descriptor, TCSAFLUSH, &prompt.original)
    }

    /// Gives the shell its echo for as long as Ctrl-Z keeps the process stopped.
    private static func suspend() {
        restoreInEmergency()
        raise(SIGSTOP)
        guard var prompt = activePrompt else { return }
        tcsetattr(prompt.descriptor, TCSANOW, &prompt.hidden)
    }
}

/// Written only by the one thread that prompts, and read by its signal handlers.
nonisolated(unsafe) private var activePrompt: (descriptor: Int32, original: termios, hidden: termios)?
