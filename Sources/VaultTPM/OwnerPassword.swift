import Synchronization
import VaultBasics
import VaultCrypto
import VaultSystem

/// The password of the TPM's owner hierarchy. It is read only once the TPM has asked for one.
enum OwnerPassword {
    /// No program that vaultctl starts inherits a variable with this prefix.
    private static let prefix = "VAULTCTL_PASSCODE"
    private static let fileVariable = prefix + "_TPM_OWNER_FILE"
    private static let commandVariable = prefix + "_TPM_OWNER_COMMAND"
    /// The size of a `TPM2B_AUTH`.
    private static let sizeLimit = 64
    /// A pipe can be read only once, and a command may prompt.
    private static let cache = Mutex<Box<Secret>?>(nil)

    static let wrong = failure("the TPM refuses the owner password that it was given")

    static func read() throws -> Box<Secret> {
        try cache.withLock { cached in
            let password = try cached ?? readSource()
            cached = password
            return password
        }
    }

    private static func readSource() throws -> Box<Secret> {
        let (path, command) = (Process.variable(fileVariable), Process.variable(commandVariable))
        do {
            if let path { return try parse(Channel.reading(path).read(into:)) }
            if let command {
                let output = try CommandOutput(
                    ["/bin/sh", "-c", command].map(\.bytes), name: "its command",
                    environment: Process.environment(without: prefix, "VAULTCTL_GRANT"), sharingInput: false)
                return try parse(output.read(into:))
            }
        } catch let error as VaultError {
            throw failure("the TPM's owner password could not be read: \(error.problem)")
        }
        throw failure("the TPM has an owner password, and none was given")
    }

    private static func parse(_ read: (UnsafeMutableRawBufferPointer) throws -> Int) throws -> Box<Secret> {
        let text = try Secret(upTo: 2 * sizeLimit, read: read)
        let range = text.withUnsafeBytes { $0.asTyped.indices }
        guard (1...sizeLimit).contains(range.count) else { throw failure("it must be 1 to \(sizeLimit) bytes long") }
        return Box(try text.part(range))
    }

    /// The reason marks it as a failure of the TPM, so that it never counts as a wrong passcode.
    private static func failure(_ problem: String) -> VaultError {
        VaultError(
            .failed, problem,
            remedy: "name a file that holds it in \(fileVariable), or a command that prints it in \(commandVariable)",
            reason: "tpm-owner-password", cause: .tpmFailure)
    }
}
