import Basics
import HTTP
import System

/// The server's offer to sign this device in once a person approves it elsewhere (RFC 8628).
package struct DeviceOffer {
    package let userCode: String
    package let address: String
    /// An address that has the code in it.
    package let completeAddress: String?
    /// Seconds until the code expires.
    package let lifetime: Int
    let deviceCode: String
    let interval: Int

    package init?(_ reply: Reply) {
        func shown(_ name: String) -> String? { reply.text(name).flatMap { $0.utf8.count <= URL.sizeLimit ? $0 : nil } }
        // Google spells it `verification_url`.
        guard reply.verdict == .success, let deviceCode = reply.text("device_code"), Grant.isToken(deviceCode),
            let userCode = shown("user_code"), let address = shown("verification_uri") ?? shown("verification_url")
        else { return nil }
        self.deviceCode = deviceCode
        self.userCode = userCode
        self.address = address
        completeAddress = shown("verification_uri_complete")
        lifetime = min(reply.seconds("expires_in") ?? 900, 3600)
        interval = reply.seconds("interval") ?? 5
    }
}

extension Provider {
    /// Asks for a code, has it shown, and polls until the server grants or refuses a token.
    func deviceGrant(show: (DeviceOffer) -> Void, warn: (String) -> Void) throws -> Grant {
        let reply = try post(scopeField, to: deviceEndpoint, namingClient: true)
        guard let offer = DeviceOffer(reply) else { throw failure(reply, to: "start a sign-in", atLogin: true) }
        show(offer)

        let deadline = Clock.uptime() + .seconds(offer.lifetime)
        var interval = offer.interval
        var setbacks = 0
        while true {
            // RFC 8628 asks for ever longer pauses while the server cannot be reached.
            let pause = max(interval, min(interval << min(setbacks, 6), 60))
            try wait(until: min(Clock.uptime() + .seconds(pause), deadline))
            guard Clock.uptime() < deadline else { throw Self.expired }
            do {
                let reply = try poll(offer)
                if let grant = Grant(reply, expected: scopes, clientID: clientID) { return grant }
                switch reply.verdict {
                case .pending: setbacks = 0
                case .slowDown: interval += 5
                case .refused where reply.code == "expired_token": throw Self.expired
                case .refused where reply.code == "access_denied": throw Self.declined
                case .refused, .disabled, .success: throw failure(reply, to: "issue a token")
                case .trouble: throw Unanswered(failure(reply, to: "issue a token"))
                }
            } catch let failure as Unanswered {
                if setbacks == 0 { warn("\(failure.error.problem); still trying") }
                setbacks += 1
            }
        }
    }

    private func poll(_ offer: DeviceOffer) throws -> Reply {
        try post(
            [("grant_type", "urn:ietf:params:oauth:grant-type:device_code"), ("device_code", offer.deviceCode)],
            to: tokenEndpoint, namingClient: true)
    }

    private func wait(until moment: Duration) throws {
        while case let left = moment - Clock.uptime(), left > .zero {
            try Interruption.check()
            Clock.sleep(left)
        }
    }

    private static let expired = VaultError(
        .denied, "the code expired before the sign-in was approved", remedy: "run `vaultctl login` for a new code")
    private static let declined = VaultError(
        .denied, "the sign-in was declined", remedy: "run `vaultctl login` again, and approve it")
}
