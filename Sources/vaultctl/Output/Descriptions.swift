import VaultBasics
import VaultCrypto
import VaultItems
import VaultKeystore
import VaultModel

/// How the library's values appear in results. Scripts depend on these keys.
extension Version {
    var members: [JSON.Member] {
        let json: JSON = [
            "version": JSON(number), "size": JSON(size), "created": JSON(created), "expires": JSON(expires),
            "this_device_only": JSON(isDeviceOnly),
        ]
        return json.members ?? []
    }

    var json: JSON { .object([JSON.Member("name", JSON(name.description))] + members) }
}

extension Console {
    /// Gives the result of `set` or `edit`, which make no version if nothing differs.
    func reportChange(to name: ItemName, _ version: Version?) throws {
        note(version.map { "stored \(name), version \($0.number)" } ?? "\(name) is unchanged")
        try result(["name": JSON(name.description), "changed": JSON(version != nil), "version": JSON(version?.number)])
    }
}

extension Bytes {
    /// The most of a value that is held in memory, to check it for a terminal or to put it in JSON.
    static let shownLimit = 4 << 20

    /// The bytes as the value of a result.
    var valueJSON: JSON {
        let text = String(utf8: self)
        let value = text ?? String(decoding: Base64.encode(self[...], padded: true), as: UTF8.self)
        return ["encoding": JSON(text == nil ? "base64" : "utf-8"), "value": JSON(value)]
    }
}

extension Slot {
    var json: JSON {
        [
            "label": JSON(label.description), "kind": JSON(method.name), "created": JSON(created),
            "kdf": method.cost.map {
                ["algorithm": JSON("argon2id"), "memory_mib": JSON($0.mebibytes), "passes": JSON($0.passes)]
            } ?? .null,
            "tpm": JSON(method.isBound), "pin": JSON(securityKey?.usesPIN == true),
        ]
    }

    var cells: [String] {
        [
            label.description, method.name, created.description,
            method.cost.map {
                "Argon2id, \($0.mebibytes) MiB, \($0.passes) passes\(method.isBound ? ", and the TPM" : "")"
            } ?? securityKey.map { $0.usesPIN ? "a touch and its PIN" : "a touch" } ?? "",
        ]
    }
}

extension AccountRecord {
    func json(in keystore: Keystore) -> JSON {
        [
            "name": JSON(name.description), "protection": JSON(protection.description),
            "default": JSON(name == keystore.defaultAccount), "created": JSON(created),
            "key_generation": JSON(generation), "rotated": JSON(rotated),
        ]
    }
}

extension Tally {
    var json: JSON {
        [
            "accounts": JSON(accounts.map(\.description)), "items": JSON(items), "versions": JSON(versions),
            "bytes": JSON(bytes),
        ]
    }

    var summary: String {
        "\(items.counting("item")) (\(versions.counting("version")), \(bytes.asSize)) in \(accounts.count.counting("account"))"
    }
}

extension Damage {
    var json: JSON {
        [
            "account": JSON(account?.description), "name": JSON(item?.description), "version": JSON(version),
            "problem": JSON(problem),
        ]
    }

    var line: String {
        let place = [
            account.map { "account \($0.quoted)" } ?? "the keystore", item.map { "item '\($0)'" },
            version.map { "version \($0)" },
        ]
        return "\(place.compactMap(\.self).joined(separator: ", ")): \(problem)"
    }
}

extension Int {
    /// A number of seconds, in its largest whole unit: "3 days".
    var asPeriod: String {
        let (size, unit) = [(86400, "day"), (3600, "hour"), (60, "minute")].first { self >= $0.0 } ?? (1, "second")
        return (Swift.max(0, self) / size).counting(unit)
    }
}
