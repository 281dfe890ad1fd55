import Basics
import System
import TestSupport
import VaultKit

/// All that a user can learn from a vault, as named facts. Where there is no vault there are none.
struct VaultState: Equatable {
    var facts: [String: String] = [:]

    var exists: Bool { !facts.isEmpty }
    /// The facts that a rotation leaves alone.
    var withoutKeys: VaultState { filter { !$0.hasPrefix("keys ") } }
    var items: VaultState { filter { $0.hasPrefix("item ") } }

    func filter(_ isKept: (String) -> Bool) -> VaultState { VaultState(facts: facts.filter { isKept($0.key) }) }

    static func key(_ account: Label, _ name: ItemName, _ number: Int) -> String { "item \(account):\(name)#\(number)" }

    static func fact(_ value: Bytes, _ fields: Fields) -> String {
        var hasher = Hasher()
        value.withUnsafeBytes { hasher.combine(bytes: $0) }
        return "\(value.count) bytes \(hasher.finalize()) " + fields.sorted.map { "\($0)=\($1)" }.joined(separator: " ")
    }

    func difference(from other: VaultState) -> String {
        Set(facts.keys).union(other.facts.keys).sorted().filter { facts[$0] != other.facts[$0] }.prefix(4)
            .map { "\($0) is \(facts[$0] ?? "absent"), not \(other.facts[$0] ?? "absent")" }.joined(separator: "; ")
    }

    func require(_ expected: VaultState) throws { try VaultTests.require(self == expected, difference(from: expected)) }
}

extension VaultState {
    /// Reads everything on a copy of `disk`, and throws unless `verify` passes.
    init(of disk: SimulatedDisk, environment: Environment = .test) throws {
        let disk = disk.copy()
        var opened: Vault?
        for (name, key) in Keys.all {
            do {
                let vault = try disk.vault(key, environment: environment)
                facts["credential \(name)"] = try vault.authenticate().label.description
                opened = opened ?? vault
            } catch let error as VaultError where error.kind == .noVault {
                return
            } catch let error as VaultError where error.kind == .wrongCredential {}
        }
        guard let vault = opened else { throw Finding("no credential opens the vault") }
        if let damage = try vault.verify().damage.first { throw Finding("verify reports \(damage)") }

        let keystore = try vault.keystore()
        facts["slots"] = keystore.slots.map(\.label.description).joined(separator: " ")
        facts["keys of the vault"] = String(keystore.generation)
        for record in keystore.accounts {
            let account = try vault.account(record.name)
            facts["account \(record.name)"] = "\(record.protection) \(try account.keep()) \(record.isDefault)"
            facts["keys of account \(record.name)"] = String(record.generation)
            try account.forEachName(.everything) { name in
                for (version, _) in try account.history(of: name) {
                    let found = try account.get(name, version: version.number)
                    let bytes = try found.content.read(upTo: .max)
                    facts[Self.key(record.name, name, version.number)] = Self.fact(bytes, found.fields)
                }
            }
        }
    }
}

extension SimulatedDisk {
    /// Equal for disks that hold the same names and bytes.
    func fingerprint() throws -> Int {
        var hasher = Hasher()
        for (path, bytes) in try tree() {
            hasher.combine(path)
            bytes.withUnsafeBytes { hasher.combine(bytes: $0) }
        }
        return hasher.finalize()
    }

    /// Equal for disks that leave a later process the same kinds of thing to clear up.
    func shape() throws -> String {
        let names = try tree().map { path, bytes in
            // A journal counts once it has a header.
            let isHot = path.hasSuffix("-journal") && bytes.prefix(16).contains { $0 != 0 }
            return path.withoutIDs + (isHot ? " hot" : "")
        }
        return "\(secrets.count) \(names.sorted().joined(separator: " "))"
    }

    /// Every file and directory.
    private func tree() throws -> [(path: String, bytes: Bytes)] {
        func walk(_ directory: any Directory, _ prefix: String) throws -> [(path: String, bytes: Bytes)] {
            try directory.entries().flatMap { name in
                try directory.kind(of: name) == .directory
                    ? [(prefix + name, [])] + walk(directory.openDirectory(name), "\(prefix)\(name)/")
                    : [(prefix + name, contents(of: prefix + name))]
            }
        }
        return try walk(copy().root, "")
    }
}

extension String {
    /// A path with its random names made alike. Only those are 32 bytes or longer.
    var withoutIDs: String {
        split(separator: "/" as Character).map { $0.utf8.count < 32 ? $0 : $0.dropLast(32) + "ID" }.joined(
            separator: "/")
    }
}
