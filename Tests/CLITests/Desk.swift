import Glibc
import TestSupport
import Testing
import VaultBasics
import VaultSystem

/// A vault with the item `a`, beside a real clipboard of its own.
final class Desk {
    enum Kind: CaseIterable { case wayland, xclip, xsel, tmux }

    /// Makes the clock of the command that follows run twenty times as fast. `faketime` itself would wait for the keeper.
    static let hurried = "env LD_PRELOAD=$(faketime -f +0 printenv LD_PRELOAD) FAKETIME='+0 x20'"

    let sandbox: Sandbox
    private let kind: Kind

    init(_ kind: Kind) throws {
        // sway will not run as root.
        let sandbox = try Sandbox.withVault(unprivileged: kind == .wayland)
        (self.sandbox, self.kind) = (sandbox, kind)
        try sandbox.run(["put", "a", "--field", "pin=1"], input: "zq7 Märker\n").succeeded()
        switch kind {
        case .wayland:
            try sandbox.write("sway.conf", "xwayland disable\nswaybg_command -\n")
            _ = try sandbox.start(shell: "WLR_BACKENDS=headless WLR_RENDERER=pixman exec sway -c sway.conf")
            sandbox.environment["WAYLAND_DISPLAY"] = "wayland-1"
            try sandbox.wait(for: "sway") { try sandbox.shell("wl-copy --clear").status == 0 }
        case .xclip, .xsel:
            let server = try sandbox.start(
                shell: "exec Xvfb -displayfd 1 -nolisten tcp -noreset -screen 0 64x64x8 2>/dev/null")
            try server.expect("\n")
            sandbox.environment["DISPLAY"] = ":" + server.stdout.dropLast()
            guard kind == .xsel else { break }
            try sandbox.shell("for tool in xsel timeout bash; do ln -s $(command -v $tool) .bin/; done").succeeded()
            sandbox.environment["PATH"] = sandbox.path(".bin")
        case .tmux:
            // The outer tmux stands for the user's terminal: it keeps what OSC 52 brings as a buffer.
            try sandbox.write("outer.conf", "set -s set-clipboard on\n")
            sandbox.environment["TMUX_TMPDIR"] = sandbox.root
            let inner = "env -u TMUX TERM=xterm tmux -L inner -f /dev/null new-session 'sleep 600'"
            try sandbox.run(["-L", "outer", "-f", "outer.conf", "new-session", "-d", inner], program: "tmux")
                .succeeded()
            try sandbox.wait(for: "tmux") { try sandbox.shell("tmux -L inner list-clients").stdout != "" }
            sandbox.environment["TMUX"] = sandbox.path("tmux-\(Process.userID)/inner") + ",0,0"
        }
    }

    deinit {
        for keeper in (try? keepers()) ?? [] { kill(keeper, SIGKILL) }
        if kind == .tmux { _ = try? sandbox.shell("tmux -L inner kill-server; tmux -L outer kill-server") }
    }

    func paste() throws -> String {
        let commands: [Kind: String] = [
            .wayland: "wl-paste -n", .xclip: "xclip -selection clipboard -o", .xsel: "xsel -bo",
            .tmux: "tmux -L outer show-buffer",
        ]
        return try sandbox.shell(#require(commands[kind])).stdout
    }

    /// Copies as another program would.
    func copy(_ text: String) throws {
        let commands: [Kind: String] = [
            .wayland: "wl-copy -t text/plain", .xclip: "xclip -selection clipboard", .xsel: "xsel -bi",
            .tmux: "tmux load-buffer -w -",
        ]
        try sandbox.shell(#require(commands[kind]) + " >/dev/null 2>&1", input: text.bytes).succeeded()
        try waitUntilHolding(text)
    }

    func waitUntilHolding(_ text: String) throws {
        try sandbox.wait(for: "the clipboard to hold \(text.quoted)") { try paste() == text }
    }

    /// The processes that wait to clear this clipboard, and no other.
    func keepers() throws -> [Int32] {
        let address = sandbox.environment["DISPLAY"].map { "\0\($0)\0" } ?? sandbox.root
        return Process.find(["vaultctl-clipboard"], ofUsers: [Process.userID, 65534]).filter {
            (try? sandbox.read("/proc/\($0)/cmdline"))?.holds(address) == true
        }
    }

    /// Tells them to clear now, as a logout does.
    func endKeepers() throws {
        let keepers = try keepers()
        try #require(!keepers.isEmpty)
        for keeper in keepers {
            for signal in [SIGTERM, SIGHUP] { kill(keeper, signal) }
            try sandbox.waitForEnd(of: keeper)
        }
    }
}
