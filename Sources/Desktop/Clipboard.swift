import VaultBasics
import VaultSystem

/// A clipboard, and the programs that reach it. The value always goes to them through a pipe.
package enum Clipboard: String {
    case wayland
    /// `wl-copy` before 2.3 keeps its input in a file in `/tmp`, so it runs where that is a file system in memory.
    case waylandWithOwnTmp
    case xclip
    case xsel
    /// tmux passes the value on to the terminal around it.
    case tmux
    /// The terminal itself, by the escape sequence OSC 52. It cannot be read back.
    case terminal

    /// Terminals drop a longer sequence.
    package static let sizeLimit = 64 << 10

    private static let buffer = ["-b", "vaultctl"]
    /// The socket is reached through the working directory, since the new `/tmp` may hide its path.
    private static let ownTmp = [
        "unshare", "--map-root-user", "--mount", "sh", "-c",
        #"cd "${XDG_RUNTIME_DIR:-/}" && mount -t tmpfs tmpfs /tmp && XDG_RUNTIME_DIR=/proc/self/cwd exec "$@""#, "sh",
    ]

    /// The clipboard of the desktop, or else that of a terminal that is likely to have one.
    package static func find(environment: [Bytes]) throws -> Clipboard {
        let tools = Tools(environment: environment)
        let (isWayland, isX11) = (Process.variable("WAYLAND_DISPLAY") != nil, Process.variable("DISPLAY") != nil)
        let hasWaylandTools = isWayland && ["wl-copy", "wl-paste"].allSatisfy { Process.locate($0) != nil }
        if hasWaylandTools {
            if MemoryDirectory.isInMemory("/tmp") || tools.isNewWlCopy && MemoryDirectory.place != nil {
                return .wayland
            }
            if tools.send([], to: ownTmp + ["true"]) { return .waylandWithOwnTmp }
        }
        if isX11, let tool = [Self.xclip, .xsel].first(where: { Process.locate($0.rawValue) != nil }) { return tool }
        if Process.variable("TMUX") != nil, Process.locate("tmux") != nil { return .tmux }
        // Linux's console would print the sequence, and the value in it.
        let isAble = !["linux", "dumb"].contains(Process.variable("TERM") ?? "dumb") && Terminal() != nil
        if Process.variable("SSH_CONNECTION") ?? Process.variable("SSH_TTY") != nil, isAble { return .terminal }

        guard !hasWaylandTools else {
            throw VaultError(
                .unsupported, "this wl-copy would write the value to a file in /tmp, which is on a disk",
                remedy: "install wl-clipboard 2.3 or later, or xclip")
        }
        throw VaultError(
            .unsupported, "there is no clipboard within reach",
            remedy: isWayland || isX11
                ? "install the package \(isWayland ? "wl-clipboard" : "xclip")"
                : "use a desktop session, tmux, or a terminal over SSH")
    }

    /// What tells this clipboard from others of its kind.
    var address: String {
        let variables =
            switch self {
            case .wayland, .waylandWithOwnTmp: ["XDG_RUNTIME_DIR", "WAYLAND_DISPLAY"]
            case .xclip, .xsel: ["DISPLAY"]
            case .tmux: ["TMUX"]
            case .terminal: ["SSH_CONNECTION", "SSH_TTY"]
            }
        return variables.compactMap(Process.variable).joined(separator: " ")
    }

    /// Whether the value is sure to go only if it is still there.
    package var isReadable: Bool { self != .terminal }

    func copy(_ value: Bytes, with tools: Tools) -> Bool {
        let wlCopy = ["wl-copy", "--type", "text/plain"]
        return switch self {
        case .wayland:
            tools.send(
                value,
                to: ["env", "TMPDIR=\(MemoryDirectory.place ?? "/tmp")"] + wlCopy
                    + (tools.isNewWlCopy ? ["--sensitive"] : []))
        case .waylandWithOwnTmp: tools.send(value, to: Self.ownTmp + ["env", "TMPDIR=/tmp"] + wlCopy)
        case .xclip: tools.send(value, to: ["xclip", "-selection", "clipboard", "-in"])
        case .xsel: tools.send(value, to: ["xsel", "--clipboard", "--input"])
        case .tmux: tools.send(value, to: ["tmux", "load-buffer", "-w"] + Self.buffer + ["-"])
        case .terminal: tools.sendToTerminal(value)
        }
    }

    /// Takes `value` off the clipboard, and leaves anything else that is known to have replaced it.
    func clear(_ value: Bytes, with tools: Tools) {
        let holds = { (paste: [String]) in tools.output(of: paste, upTo: value.count + 1) == value }
        switch self {
        case .wayland, .waylandWithOwnTmp:
            if holds(["wl-paste", "--no-newline"]) { tools.send([], to: ["wl-copy", "--clear"]) }
        case .xclip: if holds(["xclip", "-selection", "clipboard", "-out"]) { _ = copy([], with: tools) }
        case .xsel:
            if holds(["xsel", "--clipboard", "--output"]) { tools.send([], to: ["xsel", "--clipboard", "--clear"]) }
        case .tmux:
            guard holds(["tmux", "save-buffer"] + Self.buffer + ["-"]) else { return }
            // The newest buffer comes first, and is the one that tmux last sent to the terminal.
            let newest = tools.output(of: ["tmux", "list-buffers", "-F", "#{buffer_name}"], upTo: 9)
            if newest == "vaultctl\n".bytes { _ = copy([.space], with: tools) }
            tools.send([], to: ["tmux", "delete-buffer"] + Self.buffer)
        // Some terminals ignore an empty value, so a space takes its place.
        case .terminal: _ = copy([.space], with: tools)
        }
    }
}
