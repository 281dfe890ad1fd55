import HTTP
import SignIn
import VaultBasics
import VaultPolicy
import VaultSystem

struct Login: Command {
    let name = "login"

    private let issuer = Option("issuer", value: "URL", "the authorization server")
    private let clientID = Option("client-id", value: "ID", "the client that is registered there")
    private let scope = Option("scope", value: "S", repeats: true, "a scope to ask for")
    private let audience = Option("audience", value: "API", "the API that tokens are for, as Auth0 asks")
    private let resource = Option("resource", value: "URI", repeats: true, "an API that tokens are for (RFC 8707)")
    private let secretFile = Option("client-secret-file", value: "PATH", "read the client's secret from a file")
    private let clientAuth = Option(
        "client-auth", value: "HOW", choices: ["basic", "post"], "send the secret by basic or post")
    private let clientCredentials = Option("client-credentials", "sign in as the client, with no person")
    private let refreshFile = Option("refresh-token-file", value: "PATH", "adopt a refresh token got elsewhere")
    private let tokenEndpoint = Option("token-endpoint", value: "URL", "use this endpoint, and no discovery")
    private let deviceEndpoint = Option("device-endpoint", value: "URL", "the device authorization endpoint")
    private let revocationEndpoint = Option("revocation-endpoint", value: "URL", "the endpoint that `logout` tells")
    private let updateTLS = Option("update-tls", "only change the pins or CA file")

    /// The options that describe a new server or client.
    private var settings: [Option] {
        [
            clientID, scope, audience, resource, secretFile, clientAuth, clientCredentials, tokenEndpoint,
            deviceEndpoint, revocationEndpoint,
        ]
    }

    var usage: Usage {
        Usage(
            summary: "Sign the account in to an OAuth 2.0 server",
            options: [issuer] + settings + [refreshFile] + TrustOptions.all + [updateTLS],
            exclusive: [[clientCredentials, refreshFile, updateTLS], [issuer, updateTLS]] + TrustOptions.exclusive,
            details: """
                This shows a code, and waits while you approve it in a browser on any device. The endpoints come from
                the server's metadata unless you name them. Without `--issuer` it repeats the account's last sign-in.
                The tokens open on this device only, and are in no listing or backup.

                The certificate and host name are always checked. With pins, the server's key must also match one, so
                give the current key and the next. Pins and the CA file stay until you replace them, which
                `--update-tls` does without a new sign-in.
                """,
            examples: [
                "vaultctl login --issuer https://id.example.com --client-id field-app",
                "vaultctl login --update-tls --pin \"$CURRENT\" --pin \"$NEXT\"",
            ],
            exits: [
                .notFound: "no such account", .busy: "the server could not be reached, or not trusted",
                .denied: "the sign-in was refused, or the code expired",
                .unsupported: "needs libcurl, or a newer vaultctl",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        for option in settings { try arguments.require(issuer, for: option) }
        try arguments.require(clientID, for: issuer)
        for option in [clientCredentials, clientAuth] { try arguments.require(secretFile, for: option) }
        let trust = try TrustOptions(arguments)
        let given = try provider(from: arguments)
        let adopted = try arguments[refreshFile].map(Self.secret)
        if arguments.has(updateTLS) { return try update(trust, in: context) }

        let session = try context.openSession()
        let last = try session.provider()
        guard var provider = given ?? last else {
            throw VaultError(.usage, "there is no earlier sign-in to repeat", remedy: "add --issuer URL --client-id ID")
        }
        // Forgetting to repeat a pin must not remove it.
        if let last, last.hasIssuer(provider.issuer) { provider.trust = last.trust }
        trust.apply(to: &provider.trust)
        let method: Session.Method =
            adopted.map { .adopting($0) }
            ?? (provider.usesClientCredentials ? .clientCredentials : .device { show($0, on: context.console) })
        let grant = try session.login(to: provider, by: method)

        context.console.note("signed in to \(provider.issuer)")
        try context.console.result([
            "issuer": JSON(provider.issuer.description), "scopes": JSON(grant.scopes), "roles": JSON(grant.roles),
            "warnings": JSON(context.console.warnings),
        ])
    }

    private func update(_ options: TrustOptions, in context: Context) throws {
        guard !options.isEmpty else {
            throw VaultError(
                .usage, "--update-tls needs something to change",
                remedy: "add --pin, --no-pins, --ca-file or --no-ca-file")
        }
        let trust = try context.openSession().changeTrust(options.apply)
        let authorities = trust.authorityFile?.quoted ?? "the system's authorities"
        context.console.note("now trusting \(authorities), with \(trust.pins.count.counting("pin"))")
        try context.console.result(["ca_file": JSON(trust.authorityFile), "pins": JSON(trust.pins.map(\.description))])
    }

    private func provider(from arguments: Arguments) throws -> Provider? {
        guard let address = arguments[issuer], let id = arguments[clientID] else { return nil }
        var provider = try Provider(issuer: URL(address), clientID: id)
        guard !provider.issuer.target.contains("?") else {
            throw Arguments.invalid(address, for: issuer, remedy: "an issuer has no query")
        }
        guard Grant.isToken(id) else { throw Arguments.invalid(id, for: clientID, remedy: "use printable ASCII") }
        provider.scopes = arguments.all(scope).flatMap { $0.split(separator: " ") }.map(String.init)
        let limit = Grant.nameLimit
        guard provider.scopes.count <= limit.count,
            provider.scopes.allSatisfy({ Grant.isToken($0) && $0.utf8.count <= limit.size })
        else {
            throw VaultError(
                .usage, "the scopes are not valid",
                remedy: "give up to \(limit.count), each of up to \(limit.size) printable ASCII characters")
        }
        for option in [audience, resource] {
            guard let bad = arguments.all(option).first(where: { !Grant.isToken($0) }) else { continue }
            throw Arguments.invalid(bad, for: option, remedy: "use printable ASCII")
        }
        (provider.audience, provider.resources) = (arguments[audience], arguments.all(resource))
        provider.usesClientCredentials = arguments.has(clientCredentials)
        provider.authentication = try arguments.choice(clientAuth, of: Provider.Authentication.allCases) {
            $0 == .basic ? "basic" : "post"
        }
        provider.tokenEndpoint = try arguments[tokenEndpoint].map(URL.init)
        provider.deviceEndpoint = try arguments[deviceEndpoint].map(URL.init)
        provider.revocationEndpoint = try arguments[revocationEndpoint].map(URL.init)
        provider.clientSecret = try arguments[secretFile].map(Self.secret)
        return provider
    }

    /// Nobody can sign in without this, so `--quiet` does not hide it.
    private func show(_ offer: DeviceAuthorization, on console: Console) {
        if console.isJSON {
            let json: JSON = [
                "user_code": JSON(offer.userCode), "verification_uri": JSON(offer.address),
                "verification_uri_complete": JSON(offer.completeAddress), "expires_in": JSON(offer.lifetime),
            ]
            return Channel.standardError.say(String(decoding: json.encoded + [10], as: UTF8.self))
        }
        console.detail("open \(offer.address) and enter the code \(offer.userCode)")
        if let address = offer.completeAddress { console.detail("or open \(address)") }
        console.note("waiting up to \(Period(seconds: offer.lifetime)) for approval")
    }

    /// The one line in a file, without a byte-order mark or line ending.
    private static func secret(in path: String) throws -> String {
        let bytes = try Channel.reading(path).read(upTo: Grant.tokenLimit + 6).asTyped
        guard let text = String(utf8: bytes), Grant.isToken(text) else {
            throw VaultError(
                .usage, "\(path.quoted) does not hold a token or secret",
                remedy: "it must be one line of printable ASCII, up to \(Grant.tokenLimit.asSize)")
        }
        return text
    }
}
