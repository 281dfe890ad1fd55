import Store
import Sync
import VaultBasics
import VaultCrypto
import VaultSystem

/// The operand and options that say where a store is, and how to get in.
struct StoreOptions {
    static let endpoint = Option("endpoint", value: "URL", "the server of an S3 store that is not Amazon's")
    static let region = Option("region", value: "R", "the bucket's region")
    static let keep = Option("keep-credentials", "store the AWS_* credentials, for this machine only")
    static let forget = Option("forget-credentials", "drop the stored credentials")
    static let tokenFile = Option("token-file", value: "PATH", "enrol at a relay with its operator's token")

    static let all = [endpoint, region, keep, forget] + TrustOptions.all
    static let exclusive = [[keep, forget]] + TrustOptions.exclusive

    private let arguments: Arguments
    private let trust: TrustOptions
    private let address: StoreAddress
    private let token: Box<Secret>?

    /// The address is `url`, or else the operand.
    init(_ arguments: Arguments, url: String? = nil) throws {
        (self.arguments, trust) = (arguments, try TrustOptions(arguments))
        address = try StoreAddress(
            url ?? arguments.operands[0], endpoint: arguments[Self.endpoint], region: arguments[Self.region])
        let unsuited =
            (address.kind == .s3 ? [] : [Self.keep, Self.forget]) + (address.kind == .relay ? [] : [Self.tokenFile])
            + (address.kind == .directory ? TrustOptions.all : [])
        if let option = unsuited.first(where: arguments.has) {
            throw VaultError(.usage, "\(option.flag) is not for that kind of store", remedy: "leave it out")
        }
        token = try arguments[Self.tokenFile].map { try Box(Secret(upTo: 4097, read: Channel.reading($0).read(into:))) }
    }

    /// What the options leave out stays as it is in the `old` address.
    func settings(in context: Context, continuing old: StoreAddress? = nil, makingDirectory: Bool = false) throws
        -> RemoteSettings
    {
        var address = address
        if let old, old.kind == .s3, old.description == address.description {
            address = try StoreAddress(
                old.description, endpoint: arguments[Self.endpoint] ?? old.endpoint,
                region: arguments[Self.region] ?? old.region)
        }
        if let old, old.kind == address.kind { address.trust = old.trust }
        trust.apply(to: &address.trust)
        if address.kind == .directory {
            guard try !Path.isInside(address.description, context.vaultPath()) else {
                throw VaultError(.usage, "that is inside the vault's directory", remedy: "choose a path outside it")
            }
            if makingDirectory { _ = try DiskDirectory.makePath(address.description) }
        }
        var settings = RemoteSettings(address, deviceName: arguments.deviceName)
        settings.keepsCredentials = arguments.has(Self.keep) ? true : arguments.has(Self.forget) ? false : nil
        settings.token = token
        return settings
    }
}
