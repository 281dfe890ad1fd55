import Membership
import Store
import SyncFormats
import TestSupport
import VaultBackup
import VaultBasics
import VaultCore
import VaultCrypto
import VaultItems
import VaultKeystore
import VaultModel
import VaultSystem

@testable import Sync

func item(_ text: String) throws -> ItemName { try ItemName(text) }

func failure<Result>(_ body: () throws -> Result) throws -> VaultError? {
    do { _ = try body() } catch let error as VaultError { return error }
    return nil
}

/// A machine with a vault on a simulated disk. Each use of it is as by a new process.
final class Machine: DeviceSecretStore {
    let name: String
    let cloud: Cloud
    let view: Cloud.View
    /// Its ways to other stores, by their addresses.
    var elsewhere: [String: Cloud.View] = [:]
    var disk: SimulatedDisk
    var time = 1_800_000_000
    /// How far `time` has been moved, as opposed to having passed.
    private var drift = 0
    private var boot = 0
    private(set) var warnings: [String] = []
    private let key: Credential
    private let deviceKey: Box<Key<DeviceSecretRole>>

    init(_ name: String, on cloud: Cloud) throws {
        (self.name, self.cloud, view, disk) = (name, cloud, Cloud.View(cloud), SimulatedDisk())
        (key, deviceKey) = try (Credential.generateKey(), Box(.random()))
        let slot = try NewSlot(Label("key", as: "label"), credential: key, created: environment.now())
        _ = try VaultCreation(slots: [slot], environment: environment).create(in: disk.root)
    }

    /// A copy of the vault, with its credential.
    init(copying other: Machine) {
        (name, cloud, view, disk) = (other.name, other.cloud, Cloud.View(other.cloud), other.disk.copy())
        (key, deviceKey, time) = (other.key, other.deviceKey, other.time)
    }

    /// Machines that share an account, and have all synced.
    static func group(_ names: String..., on cloud: Cloud = Cloud()) throws -> [Machine] {
        let machines = try names.map { try Machine($0, on: cloud) }
        try machines[0].found()
        for machine in machines.dropFirst() { try machine.join(machines[0].invite()) }
        for machine in machines { try machine.sync() }
        return machines
    }

    func secret(creating: Bool) -> Box<Key<DeviceSecretRole>>? { deviceKey }

    private var environment: Environment {
        var environment = Environment()
        environment.now = { [time] in Timestamp(seconds: time) }
        environment.bootID = { [boot] in BinaryWriter.encode { $0.i64(boot) } }
        environment.uptime = { [time, drift] in .seconds(time - drift - 1_700_000_000) }
        environment.deviceSecret = self
        environment.reserveSize = 16
        environment.warn = { self.warnings.append($0) }
        return environment
    }

    /// Sets the wall clock forward or back, while the uptime goes on as before.
    func leap(by seconds: Int) { (time, drift) = (time + seconds, drift + seconds) }

    func losePower(_ cut: PowerCut) { (disk, boot) = (disk.after(cut), boot + 1) }

    func vault(withCredential: Bool = true) throws -> OpenVault {
        try OpenVault(
            in: disk.root, credentials: CredentialSource(withCredential ? key : nil), environment: environment)
    }
    func account() throws -> OpenAccount { try vault().account() }
    func shared() throws -> SharedAccount { try SharedAccount(account(), connect: connect) }
    var connect: Connector { { [view, elsewhere] address, _, _ in elsewhere[address.description] ?? view } }

    /// All of its keys and sync state, as altered code would have them.
    func device() throws -> LocalDevice {
        guard let device = try LocalDevice(of: Replica(account()), connect: connect) else {
            throw HarnessError("no remote")
        }
        return device
    }

    func settings(_ path: String = "/cloud") throws -> RemoteSettings {
        RemoteSettings(try StoreAddress(path, endpoint: nil, region: nil), deviceName: name)
    }

    /// A machine with this one's backup.
    func restored() throws -> Machine {
        let (machine, backup) = (Machine(copying: self), MemorySink())
        try vault().export(to: backup)
        machine.disk = SimulatedDisk()
        var restore = try Restore(BackupReader(MemorySource(backup.bytes), credentials: [key]))
        let slot = try NewSlot(Label("key", as: "label"), credential: key, created: environment.now())
        _ = try restore.create(in: machine.disk.root, slots: [slot], environment: environment)
        return machine
    }

    func found() throws {
        var settings = try settings()
        settings.format = cloud.format
        try shared().setRemote(settings)
        try sync()
    }

    func invite(as role: Role = .admin, days: Int = 30) throws -> InvitationCode {
        try InvitationCode(in: shared().invite(as: role, for: Period(seconds: days * 86400)).code.text())
    }

    @discardableResult func join(_ code: InvitationCode, merging: Bool = false) throws -> SyncReport {
        try shared().join(with: code, as: name, merging: merging)
    }

    @discardableResult func sync(vouching: Bool = false) throws -> SyncReport { try shared().sync(vouching: vouching) }

    /// The kind of the gravest thing that a sync throws or reports.
    func verdict() throws -> VaultError.Kind? {
        do { return try sync().problems.first?.kind } catch let error as VaultError { return error.kind }
    }

    @discardableResult func revoke(_ other: Machine, wiping: Bool = false, discarding: Bool = false) throws
        -> RevocationReport
    {
        try shared().revoke(other.name, on: RevocationTerms(wipes: wiping, discards: discarding))
    }

    /// A new machine that has joined by this one's invitation.
    func admit(_ name: String, as role: Role = .admin) throws -> Machine {
        let machine = try Machine(name, on: cloud)
        try machine.join(invite(as: role))
        return machine
    }

    func makePaperKey(replacing old: PaperKey? = nil) throws -> PaperKey {
        var key: PaperKey?
        try shared().makeRecoveryKey(replacing: old) { key = try PaperKey(in: $0) }
        guard let key else { throw HarnessError("no key was saved") }
        return key
    }

    /// Returns the names of the devices that it revoked.
    @discardableResult func recover(with key: PaperKey) throws -> [String] {
        try shared().recover(at: settings(), with: key, merging: false).revoked.compactMap(\.name).sorted()
    }

    /// The name and role of each device that is in, as of the last sync.
    func team() throws -> [String] {
        try DeviceListing(local: device()).devices().filter { $0.state == .active }.map {
            "\($0.name ?? "?") \($0.role)"
        }.sorted()
    }

    /// Hides from this machine every object that `body` puts, until `catchUp`.
    func missing(_ body: () throws -> Void) rethrows {
        let known = cloud.order.count
        try body()
        for name in cloud.order[known...] { view.late[name] = .some(nil) }
    }

    @discardableResult func catchUp() throws -> VaultError.Kind? {
        view.late = [:]
        return try verdict()
    }

    func put(_ name: String, _ value: String, _ adjust: (inout PutOptions) throws -> Void = { _ in }) throws {
        var options = PutOptions()
        try adjust(&options)
        try account().items.put(item(name), from: MemorySource(value.bytes), options: options)
    }

    func remove(_ name: String) throws { try account().items.remove([item(name)]) }
    func get(_ name: String) throws -> String { try Self.text(of: account().items.get(item(name))) }

    /// The current value of `name`, or those in conflict with the current one last, by their numbers.
    func heads(_ name: String, in account: OpenAccount? = nil) throws -> [(number: Int, value: String)] {
        let (account, name) = try (account ?? self.account(), item(name))
        do {
            let rivals: [Int?] = try account.items.history(of: name).filter(\.isRival).map(\.version.number)
            return try (rivals.isEmpty ? [nil] : rivals).map {
                let item = try account.items.get(name, version: $0)
                return (item.version.number, try Self.text(of: item))
            }
        } catch let error as VaultError where error.kind == .notFound {
            return []
        }
    }

    /// The heads of every item, in order of value.
    func state() throws -> [String: [String]] {
        let account = try account()
        var names: [String] = []
        try account.items.forEachName(.everything) { names.append($0.description) }
        return Dictionary(
            uniqueKeysWithValues: try names.map { ($0, try heads($0, in: account).map(\.value).sorted()) })
    }

    /// A value without the padding that makes it large.
    private static func text(of item: Item) throws -> String {
        let bytes = try item.content.read(upTo: item.version.size)
        return String(decoding: bytes.prefix { $0 != 32 }, as: UTF8.self)
    }
}

extension String {
    /// The text, padded until it needs a blob.
    var large: String { self + String(repeating: " ", count: Value.inlineLimit) }
}
