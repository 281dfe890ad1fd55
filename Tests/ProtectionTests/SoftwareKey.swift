import TestSupport
import VaultBasics

extension Sandbox {
    /// Plugs in a software key, for as long as the sandbox lives. Commands find the one with the default name.
    @discardableResult func plugIn(_ name: String = "security-key", _ options: String...) throws -> PipedChild {
        let key = try start([Project.path("Tests/Tools/security_key.py"), name] + options, program: "/usr/bin/python3")
        try key.expect("ready")
        return key
    }

    /// A locked vault with a secret in the account `presence`, and a slot `touch` for a key that is plugged in.
    static func withSecurityKey() throws -> Sandbox {
        let sandbox = try withVault(classes: [.presence])
        try sandbox.plugIn()
        try sandbox.shell(
            """
            set -e; echo hunter2 | vaultctl $KEY -a presence put a
            vaultctl $KEY slot add touch --fido2; rm security-key.log
            """
        ).succeeded()
        return sandbox
    }
}
