import VaultBasics
import VaultModel

/// Where a vault gets a credential when it needs one.
package struct CredentialSource {
    /// A credential that was supplied without being asked for.
    package var given: () throws -> Credential?
    /// The last resort, which throws if nobody can be asked. It is told the class of the account that is to open, if any.
    package var ask: (Protection?) throws -> Credential

    package init(given: @escaping () throws -> Credential?, ask: @escaping (Protection?) throws -> Credential) {
        self.given = given
        self.ask = ask
    }

    package init(_ credential: Credential?) {
        self.init(given: { credential }) {
            let problem = $0 == .presence ? "an account of class presence needs a credential" : "the vault is locked"
            throw VaultError(.locked, problem, remedy: "open it with a credential")
        }
    }
}
