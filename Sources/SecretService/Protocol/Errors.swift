import DBus
import VaultBasics

extension BusError {
    static let isLocked = BusError(
        name: "org.freedesktop.Secret.Error.IsLocked", message: "the vault is locked; run `vaultctl unlock`")
    static let noSession = BusError(name: "org.freedesktop.Secret.Error.NoSession", message: "there is no such session")
    static let noSuchObject = BusError(
        name: "org.freedesktop.Secret.Error.NoSuchObject", message: "there is no such item, collection or prompt")

    /// No failure of the vault becomes `noSuchObject`: a client that hears that may make a new key in place of its old one.
    init(_ error: VaultError) {
        switch error.kind {
        case .locked: self = .isLocked
        case .denied: self = .accessDenied(error.description)
        case .usage: self = .invalidArguments(error.description)
        default: self = .failed(error.description)
        }
    }
}
