import VaultBasics

/// A failure that stops one device's changes or one item. The rest of the sync goes on.
package struct PartialFailure: Error {
    package let error: VaultError
    /// Whether the cause is a segment from an epoch that this device's chain lacks.
    package let isUnknownEpoch: Bool

    package init(_ error: VaultError, isUnknownEpoch: Bool = false) {
        (self.error, self.isUnknownEpoch) = (error, isUnknownEpoch)
    }
}
