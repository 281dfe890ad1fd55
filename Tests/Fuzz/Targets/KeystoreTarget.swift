import Basics
import Crypto
import System

@testable import VaultKit

/// The keystore's file and its contents. Anyone who can read `effaceable` can forge either.
struct KeystoreTarget: FuzzTarget {
    private enum Input: UInt8, Mode { case file, contents }

    private let secret: Shared<Key<EffaceableSecret>>

    init() throws { secret = Shared(try .fixed()) }

    func seeds() throws -> [Bytes] {
        let keystore = try withSampleVault { vault, _ in try vault.keystore() }
        return [
            Input.file.seed(try Envelope.seal(keystore, under: secret.value)), Input.contents.seed(keystore.encoded),
        ]
    }

    func run(_ input: Bytes) throws {
        let (mode, bytes) = Input.split(input)
        switch mode {
        case .file:
            let envelope = try Envelope(bytes)
            guard let keystore = try envelope.open(with: secret.value) else { throw Envelope.damage }
            require(keystore.id == envelope.vault, "the clear header is authenticated")
        case .contents:
            let keystore = try Keystore(decoding: bytes)
            let again = must("what was read can be written and read again") {
                try Envelope(Envelope.seal(keystore, under: secret.value)).open(with: secret.value)
            }
            require(again == keystore, "a roll changes nothing by itself")
        }
    }
}
