import VaultBasics
import VaultSystem

/// The background process that puts a value on a clipboard, and later takes it off.
///
/// One process does both, so that a value never gets there with nothing left to clear it.
package enum ClipboardKeeper {
    package static let processName = "vaultctl-clipboard"
    package static let seconds = 45
    private static let success = "copied"

    /// Starts a keeper, and returns once the value is on the clipboard.
    package static func start(with value: Bytes, on clipboard: Clipboard, environment: [Bytes]) throws {
        let reply = try Daemon.ask(
            words(for: clipboard), value, environment: environment, terminal: clipboard == .terminal ? Terminal() : nil)
        guard reply == success.bytes else {
            let tool = clipboard == .waylandWithOwnTmp || clipboard == .wayland ? "wl-copy" : clipboard.rawValue
            throw VaultError(
                .failed, "\(tool) could not set the clipboard",
                remedy: clipboard == .tmux
                    ? "check that TMUX names a running tmux, 3.2 or later"
                    : "check that WAYLAND_DISPLAY or DISPLAY names a display that you may use")
        }
    }

    /// The keeper's whole life. A signal that asks it to stop, as at logout, makes it clear at once.
    package static func run(_ words: [Bytes], environment: [Bytes]) -> Never {
        Daemon.detach(name: processName)
        // At logout, systemd sends SIGTERM and then SIGHUP.
        Interruption.tolerateRepeats()
        guard words.count == 3, let clipboard = String(utf8: words[1]).flatMap(Clipboard.init),
            let value = try? Channel.standardInput.read(upTo: Clipboard.sizeLimit)
        else { Process.exit(VaultError.Kind.usage.rawValue) }
        let tools = Tools(environment: environment)
        let keepers = { Set(Process.find(Self.words(for: clipboard), ofUsers: [Process.userID])) }
        let earlier = keepers()
        let isCopied = Interruption.postponed { clipboard.copy(value, with: tools) }
        guard isCopied else { Process.exit(VaultError.Kind.failed.rawValue) }
        Daemon.reply(success)

        // A later copy may be of the same value, or to a clipboard that cannot be read, and must get its full time too.
        let end = Clock.uptime() + .seconds(seconds)
        while (try? Interruption.check()) != nil, Clock.uptime() < end || !keepers().isSubset(of: earlier) {
            Clock.sleep(.milliseconds(250))
        }
        Interruption.postponed { clipboard.clear(value, with: tools) }
        Process.exit(0)
    }

    private static func words(for clipboard: Clipboard) -> [String] {
        [processName, clipboard.rawValue, clipboard.address]
    }
}
