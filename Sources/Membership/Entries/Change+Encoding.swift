import VaultBasics
import VaultCrypto

extension Change {
    func encode(to writer: inout BinaryWriter, format: Int) {
        writer.u8(tag)
        switch self {
        case .close, .upgrade, .merge: break
        case .found(let device), .join(let device): writer.raw(device.id.bytes + device.keyBytes)
        case .invite(let invitation):
            writer.raw(invitation.id.bytes + invitation.signingKey.bytes)
            writer.raw(invitation.boxKey.bytes + invitation.ticketKey.bytes)
            writer.time(invitation.expires)
            writer.raw(invitation.checkpoint.bytes)
            if format > 1 { writer.u8(invitation.role.rawValue) }
        case .revoke(let cuts) where format == 1:
            writer.raw(cuts[0].device.bytes)
            writer.head(cuts[0].ends.values.first ?? .none)
            writer.flag(cuts[0].wipes)
        case .revoke(let cuts):
            writer.list(cuts) {
                $0.cut($1)
                $0.flag($1.wipes)
            }
        case .role(let role, let cut):
            writer.u8(role.rawValue)
            writer.cut(cut)
        case .rekey(let device, let cut):
            writer.raw(device.id.bytes + device.keyBytes)
            writer.heads(cut.ends)
        case .checkpoint(let compaction):
            writer.head(compaction.index)
            writer.u8(compaction.kind.rawValue)
            writer.heads(compaction.covers)
        case .recoveryKey(let key):
            writer.raw(key.signingKey.bytes + key.boxKey.bytes)
            writer.counted(key.sealedSecret)
        case .recover(let settlement):
            writer.flag(settlement.newDevice != nil)
            writer.raw(settlement.admin.bytes + (settlement.newDevice?.keyBytes ?? []))
            writer.list(settlement.cuts) { $0.cut($1) }
            writer.list(settlement.dismissed) { $0.head($1) }
        case .grant(let grant):
            writer.raw(grant.signingKey.bytes + grant.boxKey.bytes)
            writer.flag(grant.expires != nil)
            grant.expires.map { writer.time($0) }
        }
    }

    init(from reader: inout BinaryReader, format: Int) throws {
        let tag = try reader.u8()
        guard format > 1 || tag <= 5 else { throw reader.malformed }
        switch tag {
        case 1: self = .found(try reader.device())
        case 2:
            self = try .invite(
                Invitation(
                    id: reader.id(), signingKey: reader.verifyingKey(), boxKey: reader.publicKey(),
                    ticketKey: reader.verifyingKey(), expires: reader.time(), checkpoint: reader.digest(),
                    role: format == 1 ? .admin : reader.choice()))
        case 3: self = .join(try reader.device())
        case 4 where format == 1:
            let device: ID<Device> = try reader.id()
            self = try .revoke([Cut(device: device, ends: [device.firstFeed: reader.head()], wipes: reader.flag())])
        case 4:
            self = try .revoke(
                reader.list(limit: Entry.listLimit) { try Cut(device: $0.id(), ends: $0.heads(), wipes: $0.flag()) })
        case 5: self = .close
        case 6: self = .upgrade
        case 7: self = .merge
        case 8: self = try .role(reader.choice(), reader.cut())
        case 9:
            let device = try reader.device()
            self = .rekey(device, Cut(device: device.id, ends: try reader.heads()))
        case 10: self = try .checkpoint(Compaction(index: reader.head(), kind: reader.choice(), covers: reader.heads()))
        case 11:
            self = try .recoveryKey(
                RecoveryKey(
                    signingKey: reader.verifyingKey(), boxKey: reader.publicKey(), sealedSecret: reader.counted()))
        case 12:
            let device = try reader.flag() ? reader.device() : nil
            var settlement = Settlement(admin: try device?.id ?? reader.id(), newDevice: device)
            settlement.cuts = try reader.list(limit: Entry.listLimit) { try $0.cut() }
            settlement.dismissed = try reader.list(limit: Entry.listLimit) { try $0.head() }
            self = .recover(settlement)
        case 13:
            self = try .grant(
                Grant(
                    signingKey: reader.verifyingKey(), boxKey: reader.publicKey(),
                    expires: reader.flag() ? reader.time() : nil))
        default: throw reader.malformed
        }
    }

    private var tag: Int {
        switch self {
        case .found: 1
        case .invite: 2
        case .join: 3
        case .revoke: 4
        case .close: 5
        case .upgrade: 6
        case .merge: 7
        case .role: 8
        case .rekey: 9
        case .checkpoint: 10
        case .recoveryKey: 11
        case .recover: 12
        case .grant: 13
        }
    }
}

extension BinaryReader {
    package mutating func heads() throws -> [ID<Feed>: Head] {
        let pairs: [(ID<Feed>, Head)] = try list(limit: Chain.feedLimit) { try ($0.id(), $0.head()) }
        guard pairs.allSatisfy({ $1 != .none }),
            zip(pairs, pairs.dropFirst()).allSatisfy({ $0.0.bytes.lexicographicallyPrecedes($1.0.bytes) })
        else { throw malformed }
        return Dictionary(uniqueKeysWithValues: pairs)
    }

    fileprivate mutating func cut() throws -> Cut { try Cut(device: id(), ends: heads()) }

    fileprivate mutating func device() throws -> Device {
        try Device(id: id(), membershipKey: verifyingKey(), signingKey: verifyingKey(), boxKey: publicKey())
    }
}
