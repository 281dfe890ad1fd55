import VaultBasics
import VaultCrypto

/// A valid entry, in its place in a graph.
package final class Link: Sendable {
    package let head: Head
    package let entry: Entry
    package let bytes: Bytes
    let index: Int
    /// This link and its past.
    let reach: LinkSet
    /// Which links gave the author its keys and its role. They are indices, so that no long chain is freed by recursion.
    let key: Int?
    let appointment: Int?
    /// The role that it gives a device.
    let appointed: (device: ID<Device>, role: Role)?
    /// Whether a device signed it, and not an invitation or a paper key.
    package let isByDevice: Bool
    /// The id under which a relay knows the keys that this entry gives a device.
    package let keyID: ID<Device>?

    init(_ entry: Entry, head: Head, bytes: Bytes, index: Int, past: LinkSet, key: Link?, appointment: Link?) {
        (self.head, self.entry, self.bytes, self.index) = (head, entry, bytes, index)
        (self.key, self.appointment, isByDevice) = (
            key?.index, appointment?.index, key.map { $0.change.device != nil } ?? true
        )
        appointed =
            switch entry.change {
            case .found(let device): (device.id, .admin)
            case .join(let device): key?.change.invitation.map { (device.id, $0.role) }
            case .role(let role, let cut): (cut.device, role)
            case .recover(let settlement): (settlement.admin, .admin)
            default: nil
            }
        var reach = past
        reach.insert(at: index)
        self.reach = reach
        let isAdmission = appointed != nil
        keyID = entry.change.device.map { isAdmission ? $0.id : $0.id(under: $0.id.bytes) }
    }

    package var change: Change { entry.change }

    /// Whether `other` is this link, or lies in its past.
    package func reaches(_ other: Link) -> Bool { reach.contains(other) }
    func isBeside(_ other: Link) -> Bool { !reaches(other) && !other.reaches(self) }

    /// Whether it is the last thing that its key may sign.
    var retiresKey: Bool {
        switch change {
        case .join, .rekey: true
        case .recoveryKey: !isByDevice
        default: false
        }
    }

    /// Whether it takes an admin or the paper key to make it.
    var isAuthoritative: Bool { change.need == .admin || change.settlement != nil }
}
