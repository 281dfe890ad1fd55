import Membership
import SyncFormats
import VaultBasics
import VaultModel

/// Finds the values that revoked devices could read, and that have not changed since.
struct Exposure {
    let local: LocalDevice

    /// With no `reference`, it takes every revoked device.
    func items(of reference: String?) throws -> (devices: [DeviceSummary], items: [ItemName]) {
        guard local.chain.format > 1 else { throw VaultError.needsUpgrade }
        let listing = DeviceListing(local: local)
        let devices = try reference.map { [try listing.find($0, preferringActive: false)] } ?? listing.devices()
        let revoked = devices.compactMap { local.chain.member($0.id) }.filter { !$0.drops.isEmpty }
        guard reference == nil || !revoked.isEmpty else {
            throw VaultError(
                .usage, "\(reference?.quoted ?? "") is not revoked, so nothing is kept from it",
                remedy: "`vaultctl device list` shows which devices are")
        }
        guard !revoked.isEmpty else { return ([], []) }
        let safe = local.chain.links.filter { epoch in
            revoked.allSatisfy { $0.drops.contains { epoch.reaches($0) && local.chain.counts($0) } }
        }
        let tags = Set(safe.map(\.tag))
        return (
            devices.filter { device in revoked.contains { $0.id == device.id } },
            try local.replica.items { Origin($0).map { tags.contains($0.epoch) } != true }
        )
    }
}
