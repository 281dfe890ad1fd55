import Grants
import Sync
import VaultBasics
import VaultCore
import VaultCrypto
import VaultItems
import VaultModel
import VaultSystem

/// Where `get`, `run` and `inject` find values: an account at one moment, or a grant's snapshot.
protocol ValueSource {
    func get(_ name: ItemName, version: Int?) throws -> Item
    func field(_ key: String, of name: ItemName, version: Int?) throws -> Item
    func names(_ prefix: Prefix, limit: Int) throws -> [ItemName]
}

extension ReadTransaction: ValueSource {
    func names(_ prefix: Prefix, limit: Int) throws -> [ItemName] { try names(prefix, after: nil, limit: limit) }
}

extension GrantReader: ValueSource {
    func get(_ name: ItemName, version: Int?) throws -> Item { try get(current(name, version)) }
    func field(_ key: String, of name: ItemName, version: Int?) throws -> Item {
        try field(key, of: current(name, version))
    }
    func names(_ prefix: Prefix, limit: Int) -> [ItemName] { versions(prefix).prefix(limit).map(\.name) }

    private func current(_ name: ItemName, _ version: Int?) throws -> ItemName {
        guard version != nil else { return name }
        throw VaultError(.notFound, "a grant has only current values", remedy: "leave out --version")
    }
}

extension Option {
    static let base = Option("base", value: "PREFIX", "what a name that starts with ./ is below")
    static let maxAge = Option("max-age", value: "DURATION", "with a grant: fail if its snapshot is older")
}

/// Chooses between a grant and the vault.
struct Values {
    static let variablePrefix = "VAULTCTL_GRANT"

    private let arguments: Arguments
    private let context: Context

    init(_ arguments: Arguments, in context: Context) throws {
        (self.arguments, self.context) = (arguments, context)
        guard arguments.has(.maxAge), !Self.usesGrant(arguments) else { return }
        throw VaultError(
            .usage, "--max-age needs a grant", remedy: "add --grant-file PATH, or set \(Self.variablePrefix)")
    }

    /// An option wins over a variable. A variable that is set but empty counts, since a missing CI secret leaves one so.
    static func usesGrant(_ arguments: Arguments) -> Bool {
        arguments.has(.grantFile)
            || !arguments.has(.vault)
                && ["", "_FILE"].contains { Process.withVariable(variablePrefix + $0) { _ in } != nil }
    }

    static func grantFile(_ arguments: Arguments) -> String? {
        arguments[.grantFile] ?? Process.variable(variablePrefix + "_FILE")
    }

    /// Runs `body` on one moment of the grant, or else of the account in use.
    func read<Result>(_ body: (any ValueSource) throws -> Result) throws -> Result {
        if let grant = try grant() { return try body(grant) }
        return try read(context.openAccount(), body)
    }

    /// Runs `body` on one moment of `account`. One that is long unsynced says so on a terminal, once.
    func read<Result>(_ account: OpenAccount, _ body: (any ValueSource) throws -> Result) throws -> Result {
        if Channel.standardError.isTerminal, let time = try? SyncStatus.staleSince(account) {
            let text = "account \(account.record.name.quoted) has not synced since \(time); run `vaultctl sync`"
            if !context.console.warnings.contains(text) { context.console.alert(text) }
        }
        return try NearMiss.advising(in: account) { try account.read(for: .read, body) }
    }

    /// Reads the snapshot of the grant that was given, if one was.
    func grant() throws -> GrantReader? {
        guard Self.usesGrant(arguments) else { return nil }
        if let option = [Option.vault, .account].first(where: arguments.has) {
            throw VaultError(.usage, "a grant takes the place of \(option.flag)", remedy: "leave one of them out")
        }
        return try GrantReader(key(), maxAge: arguments.period(.maxAge))
    }

    private func key() throws -> GrantKey {
        if let path = Self.grantFile(arguments) {
            guard !path.uppercased().bytes.holds("VAULTCTL-GRANT-".bytes) else {
                throw VaultError(
                    .usage, "a grant was given where the path of its file belongs",
                    remedy: "put it in \(Self.variablePrefix)")
            }
            let text = try Channel.reading(path).readSecret(upTo: GrantKey.sizeLimit + 1)
            do { return try GrantKey(in: text) } catch let error as VaultError { throw error.about(path.quoted) }
        }
        let key = try concerning(Self.variablePrefix) {
            try Process.withVariable(Self.variablePrefix) { $0.isEmpty ? nil : try GrantKey(in: Secret(copying: $0)) }
                ?? nil
        }
        guard let key else {
            throw VaultError(
                .usage, "\(Self.variablePrefix) or \(Self.variablePrefix)_FILE is empty",
                remedy: "check that the job gets the secret")
        }
        return key
    }
}
