import VaultBasics
import VaultSystem

/// Gets the vault unlocked for clients that wait. The credential goes to another process, and never through this one.
package final class Unlocker {
    /// Clients decide how often the command runs, and each wrong passcode counts against the vault or its TPM.
    private static let wrongLimit = 2

    private let start: (() throws -> BackgroundCommand)?
    private let waitsForPerson: Bool
    private let tell: (String) -> Void
    private var running: (command: BackgroundCommand, deadline: Duration)?
    private var wrongInARow = 0

    /// - Parameters:
    ///   - waitsForPerson: Whether to wait for someone to unlock the vault, where there is no command to do it.
    ///   - tell: Receives what whoever runs the server should know.
    ///   - start: Starts a command that unlocks the vault, and exits as `vaultctl unlock` does.
    package init(waitsForPerson: Bool, tell: @escaping (String) -> Void, start: (() throws -> BackgroundCommand)?) {
        (self.waitsForPerson, self.tell, self.start) = (waitsForPerson, tell, start)
    }

    var isRunning: Bool { running != nil }

    /// Sets about unlocking for `program`, and returns whether there is anything to wait for.
    ///
    /// The vault's own count of `wrongPasscodes` outlasts this process. A third may wipe the vault, so it never comes from here.
    func request(for program: String, at now: Duration, wrongPasscodes: Int) -> Bool {
        if running == nil, let start, max(wrongInARow, wrongPasscodes) < Self.wrongLimit {
            do { running = (try start(), now + Limits.promptTime) } catch {
                tell((error as? VaultError)?.problem ?? "the passcode command did not start")
            }
        }
        if running == nil, waitsForPerson { tell("\(program) is waiting for `vaultctl unlock`") }
        return running != nil || waitsForPerson
    }

    /// Whether the command has ended since the last call. One whose minute is up is ended now.
    func hasEnded(at now: Duration) -> Bool {
        guard let (command, deadline) = running, command.status != nil || now >= deadline else { return false }
        if command.status == VaultError.Kind.wrongCredential.rawValue {
            wrongInARow += 1
            if wrongInARow == Self.wrongLimit {
                tell("the passcode command is not asked again until `vaultctl unlock`")
            }
        }
        running = nil
        return true
    }

    func cancel() { running = nil }

    func noteUnlocked() { wrongInARow = 0 }
}
