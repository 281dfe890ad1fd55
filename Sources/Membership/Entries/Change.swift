import VaultBasics
import VaultCrypto

/// What a device may do. Each role includes the ones before it.
package enum Role: Int, Comparable, CaseIterable, Sendable {
    case reader = 1
    case writer, admin

    package static func < (first: Self, second: Self) -> Bool { first.rawValue < second.rawValue }
}

extension Role: CustomStringConvertible {
    package var description: String {
        switch self {
        case .reader: "reader"
        case .writer: "writer"
        case .admin: "admin"
        }
    }

    package var withArticle: String { self == .admin ? "an admin" : "a \(self)" }
}

/// A device's public keys.
package struct Device: Equatable, Sendable {
    package let id: ID<Device>
    package let membershipKey: VerifyingKey
    package let signingKey: VerifyingKey
    package let boxKey: PublicKey

    package init(id: ID<Device>, membershipKey: VerifyingKey, signingKey: VerifyingKey, boxKey: PublicKey) {
        (self.id, self.membershipKey, self.signingKey, self.boxKey) = (id, membershipKey, signingKey, boxKey)
    }

    /// The id of these keys when `sponsor` brings them in. Nobody can claim it for other keys.
    package func id(under sponsor: Bytes) -> ID<Device> { ID(naming: sponsor + keyBytes) }

    var keyBytes: Bytes { membershipKey.bytes + signingKey.bytes + boxKey.bytes }
}

/// Permission for one device to join. Its id has a device's type, as either can be an entry's author.
package struct Invitation: Equatable, Sendable {
    package static let lifetimeLimit = Period(seconds: 30 * 86400)
    /// Seconds by which the clock of whoever made an invitation of the longest lifetime may be fast.
    private static let clockAllowance = 3600

    package let id: ID<Device>
    package let signingKey: VerifyingKey
    package let boxKey: PublicKey
    /// What a relay checks before it enrols the joiner.
    package let ticketKey: VerifyingKey
    package let expires: Timestamp
    package let checkpoint: Digest
    package let role: Role

    package init(
        id: ID<Device>, signingKey: VerifyingKey, boxKey: PublicKey, ticketKey: VerifyingKey, expires: Timestamp,
        checkpoint: Digest, role: Role = .admin
    ) {
        (self.id, self.signingKey, self.boxKey, self.ticketKey) = (id, signingKey, boxKey, ticketKey)
        (self.expires, self.checkpoint, self.role) = (expires, checkpoint, role)
    }

    /// Whether it may be used at `now`. One that has more time left than the limit was made by a wrong clock.
    package func isUsable(at now: Timestamp) -> Bool {
        now < expires && expires <= now + (Self.lifetimeLimit.seconds + Self.clockAllowance)
    }
}

/// Where a device's feeds end. One that is left out ends before its first segment.
package struct Cut: Equatable, Sendable {
    package let device: ID<Device>
    package let ends: [ID<Feed>: Head]
    /// Whether the device is to destroy its copy of the account. Only a revocation can order that.
    package let wipes: Bool

    package init(device: ID<Device>, ends: [ID<Feed>: Head], wipes: Bool = false) {
        (self.device, self.ends, self.wipes) = (device, ends.filter { $1 != .none }, wipes)
    }
}

/// An admin's checkpoint, which takes the place of the segments that it covers.
package struct Compaction: Equatable, Sendable {
    package enum Kind: Int, Sendable {
        case plain = 0
        /// Some covered segments could not be read, so each writer sends whatever the checkpoint lacks.
        case resend
        /// The checkpoint is in another store, whose address is the entry's label.
        case move
    }

    package let index: Head
    package let kind: Kind
    package let covers: [ID<Feed>: Head]

    package init(index: Head, kind: Kind, covers: [ID<Feed>: Head]) {
        (self.index, self.kind, self.covers) = (index, kind, covers.filter { $1 != .none })
    }
}

/// The public half of a paper key, which gets every epoch and outranks the admins.
package struct RecoveryKey: Equatable, Sendable {
    package let signingKey: VerifyingKey
    package let boxKey: PublicKey
    /// The account's secret, sealed under the paper key.
    package let sealedSecret: Bytes

    package init(signingKey: VerifyingKey, boxKey: PublicKey, sealedSecret: Bytes) {
        (self.signingKey, self.boxKey, self.sealedSecret) = (signingKey, boxKey, sealedSecret)
    }

    package var id: ID<Device> { ID(naming: signingKey.bytes) }
}

/// What the paper key orders: who is an admin, who is out, and which entries are void.
package struct Settlement: Equatable, Sendable {
    package let admin: ID<Device>
    /// That device's keys, if it is new.
    package let newDevice: Device?
    package var cuts: [Cut] = []
    package var dismissed: [Head] = []

    package init(admin: ID<Device>, newDevice: Device?) { (self.admin, self.newDevice) = (admin, newDevice) }
}

/// The public half of a grant, which lets a job read snapshots of some items. It gets no epoch.
package struct Grant: Equatable, Sendable {
    package let signingKey: VerifyingKey
    package let boxKey: PublicKey
    package let expires: Timestamp?

    package init(signingKey: VerifyingKey, boxKey: PublicKey, expires: Timestamp?) {
        (self.signingKey, self.boxKey, self.expires) = (signingKey, boxKey, expires)
    }

    package var id: ID<Device> { ID(naming: signingKey.bytes) }
    package func isExpired(at now: Timestamp) -> Bool { expires.map { $0 <= now } == true }
}

/// What an entry does.
package enum Change: Equatable, Sendable {
    case found(Device)
    case invite(Invitation)
    case join(Device)
    case revoke([Cut])
    case close
    case upgrade
    /// Only starts an epoch that follows all the others.
    case merge
    /// The cut names the device, and ends its feeds if the role is `reader`.
    case role(Role, Cut)
    case rekey(Device, Cut)
    case checkpoint(Compaction)
    case recoveryKey(RecoveryKey)
    case recover(Settlement)
    case grant(Grant)

    /// The keys that it gives a device.
    package var device: Device? {
        switch self {
        case .found(let device), .join(let device), .rekey(let device, _): device
        case .recover(let settlement): settlement.newDevice
        default: nil
        }
    }

    /// The devices that it shuts out.
    package var drops: [Cut] {
        switch self {
        case .revoke(let cuts): cuts
        case .recover(let settlement): settlement.cuts
        default: []
        }
    }

    /// The devices that it shuts out or gives another role.
    package var targets: [ID<Device>] { if case .role(_, let cut) = self { [cut.device] } else { drops.map(\.device) } }

    package var invitation: Invitation? { if case .invite(let terms) = self { terms } else { nil } }
    package var compaction: Compaction? { if case .checkpoint(let terms) = self { terms } else { nil } }
    package var recoveryKey: RecoveryKey? { if case .recoveryKey(let key) = self { key } else { nil } }
    package var grant: Grant? { if case .grant(let terms) = self { terms } else { nil } }
    /// Whether it ends a feed, or takes the place of segments.
    package var settlesFeeds: Bool { if case .rekey = self { true } else { !targets.isEmpty || compaction != nil } }
    package var isJoin: Bool { if case .join = self { true } else { false } }
    var isRevocation: Bool { if case .revoke = self { true } else { false } }
    var settlement: Settlement? { if case .recover(let terms) = self { terms } else { nil } }

    /// The role that a device needs to make it, or nil if it rests on no role.
    package var need: Role? {
        switch self {
        case .found, .join, .rekey, .recover: nil
        case .merge: .writer
        case .invite, .revoke, .close, .upgrade, .role, .checkpoint, .recoveryKey, .grant: .admin
        }
    }
}
