import VaultBasics
import VaultModel

/// Where each shared version came from, and which ones only a revoked device vouches for. Sync decides both.
struct Provenance {
    /// Not below `sync/`, since losing one of these rows is no reason to stop syncing.
    static let originPrefix = "origin/".bytes
    static let disputePrefix = ReplicaReader.statePrefix + "disputed/".bytes

    let tables: Tables

    func origin(of id: ID<Version>, in name: ItemName) throws -> Bytes? { try tables.settings.value(key(id, name)) }

    /// The same, but empty for a version that was sent or received with no record, and nil only if it never was.
    func origin(of version: Version) throws -> Bytes? {
        try origin(of: version.id, in: version.name)
            ?? (tables.queue.contains(QueuedVersion(version.name, number: version.number, isRemoval: false)) ? nil : [])
    }

    func setOrigin(_ origin: Bytes?, of id: ID<Version>, in name: ItemName) throws {
        try tables.settings.set(key(id, name), to: origin)
    }

    /// Whoever could read a value can read its copy.
    func inherit(from original: Version, to copy: Version) throws {
        if try tables.queue.isShared(), !copy.isDeviceOnly {
            try setOrigin(origin(of: original), of: copy.id, in: copy.name)
        }
    }

    /// The first release did not record the versions, so an item may be disputed with none.
    func disputed(in name: ItemName) throws -> [ID<Version>] {
        ID.list(try tables.settings.value(Self.disputePrefix + name.bytes) ?? [])
    }

    func setDisputed(_ ids: some Collection<ID<Version>>, in name: ItemName) throws {
        try tables.settings.set(Self.disputePrefix + name.bytes, to: ids.isEmpty ? nil : ids.flatMap(\.bytes))
    }

    /// Throws if `version` is disputed, or with `anyOfItem` another of its item. Damage must not hide a whole item.
    func refuse(_ version: Version, anyOfItem: Bool = false) throws {
        var ids: [ID<Version>] = []
        _ = try damage { ids = try disputed(in: version.name) }
        guard anyOfItem ? !ids.isEmpty : ids.contains(version.id) else { return }
        throw VaultError(
            .conflict, "\(version.name.quoted) was changed by a device whose change the others refuse",
            remedy: .advice(.settleDispute))
    }

    private func key(_ id: ID<Version>, _ name: ItemName) -> Bytes { Self.originPrefix + name.bytes + id.bytes }
}
