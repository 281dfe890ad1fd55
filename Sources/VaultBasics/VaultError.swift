/// A failure, with what went wrong and what to do about it. It never holds a stored value or a credential.
public struct VaultError: Error, Equatable, CustomStringConvertible {
    /// The class of a failure. The raw value is the exit code that `vaultctl` gives for it.
    public enum Kind: Int32, Sendable, CaseIterable {
        case failed = 1
        case usage = 2
        case notFound = 3
        case locked = 4
        case wrongCredential = 5
        case damaged = 6
        case busy = 7
        case conflict = 8
        case denied = 9
        case noVault = 10
        case unsupported = 11
    }

    /// The failures that code must tell apart from others of their kind.
    package enum Cause: Equatable, Sendable {
        /// The keystore opens only with a TPM, and the caller has none.
        case needsTPM
        /// The directory holds the remains of a wiped vault.
        case wiped
        /// A TPM answered, and is not the one that holds the secret.
        case otherTPM
        /// The TPM could not be used. That says nothing about whether a passcode is right or a secret exists.
        case tpmFailure
        /// An empty input would have replaced a value.
        case emptyInput
        /// The account was destroyed on another device's order.
        case remoteWipe
        /// An account has files of newer keys than the keystore has.
        case olderKeystore
        /// There is no item with this name.
        case noItem(Bytes)
    }

    /// The class of the failure.
    public let kind: Kind
    /// What failed, as one line in lower case with no full stop.
    public let problem: String
    /// What to do about it.
    public let remedy: String
    /// The `errno` behind the failure, where a system call caused it.
    package let systemCode: Int32?
    /// The word that tells scripts why something was denied.
    package let reason: String?
    package let cause: Cause?

    package init(
        _ kind: Kind, _ problem: String, remedy: String, systemCode: Int32? = nil, reason: String? = nil,
        cause: Cause? = nil
    ) {
        self.kind = kind
        self.problem = problem
        self.remedy = remedy
        self.systemCode = systemCode
        self.reason = reason
        self.cause = cause
    }

    /// The problem and its remedy on one line.
    public var description: String { "\(problem) (\(remedy))" }

    package var isTPMFailure: Bool { cause == .tpmFailure || cause == .otherTPM }

    /// The error for damaged data in the vault.
    package static func damaged(_ problem: String) -> Self {
        Self(.damaged, problem, remedy: .advice(.repair))
    }

    /// The error for a format that only a later version can read.
    package static func newer(_ subject: String, format: Int) -> Self {
        Self(
            .unsupported, "\(subject) has format \(format), which this vaultctl does not know",
            remedy: "upgrade vaultctl; nothing was changed")
    }

    /// The same error, with `subject` in front of its problem.
    package func about(_ subject: String) -> Self {
        Self(kind, "\(subject): \(problem)", remedy: remedy, systemCode: systemCode, reason: reason, cause: cause)
    }

    /// The same error, with another remedy.
    package func advising(_ remedy: String) -> Self {
        Self(kind, problem, remedy: remedy, systemCode: systemCode, reason: reason, cause: cause)
    }
}

/// The result of `body`, or nil if it fails with an error of that kind.
@discardableResult package func unless<Value>(_ kind: VaultError.Kind, _ body: () throws -> Value) throws -> Value? {
    do { return try body() } catch let error as VaultError where error.kind == kind { return nil }
}
