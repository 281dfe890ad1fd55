import VaultBasics
import VaultItems
import VaultModel

/// Where things are in a backup's tar, and how its manifests are written.
///
/// Every path follows from a name, and no two names give the same path, so a reader knows what must come next.
enum BackupLayout {
    /// Format 1 has no signature.
    static let format = 2
    static let manifest = "manifest.json"
    /// The most that a manifest may hold. A writer ends one at `manifestTarget`, and one entry can add 6 MiB more.
    static let manifestLimit = 8 << 20
    static let manifestTarget = 1 << 20
    static let entriesPerManifest = 1000
    /// A segment is cut into pieces of this size, which leaves room for a suffix within a file name's 255 bytes.
    private static let pieceSize = 224

    static func accountFile(_ account: Label) -> String { "accounts/\(account)/account.json" }
    static func manifest(_ account: Label, part: Int) -> String {
        "accounts/\(account)/manifest/\(part.padded(to: 6)).jsonl"
    }

    /// The file of a current value. If the name is also a directory, the file's name ends in `%value`.
    static func value(_ name: ItemName, in account: Label, hasChildren: Bool) -> String {
        "accounts/\(account)/values/\(escape(name))\(hasChildren ? "%value" : "")"
    }

    static func olderValue(_ name: ItemName, number: Int, in account: Label) -> String {
        "accounts/\(account)/history/\(escape(name))%v\(number)"
    }

    /// Writes `%` as `%25`, and breaks a long segment with `%+/%+`.
    private static func escape(_ name: ItemName) -> String {
        var path = Bytes()
        var length = 0
        for byte in name.bytes {
            if byte == ItemName.separator {
                length = -1
            } else if length >= pieceSize, !UTF8.isContinuation(byte) {
                path += "%+/%+".utf8
                length = 0
            }
            path.append(byte)
            length += 1
            if byte == UInt8(ascii: "%") {
                path += "25".utf8
                length += 2
            }
        }
        return String(decoding: path, as: UTF8.self)
    }
}

/// What a backup says of an account.
package struct BackupAccount: Equatable {
    package let name: Label
    let protection: Protection
    let keep: Int
    let isDefault: Bool

    var json: JSON {
        [
            "name": JSON(name.description), "protection": JSON(protection.description), "keep": JSON(keep),
            "default": JSON(isDefault),
        ]
    }
}

extension BackupAccount {
    init?(_ json: JSON) {
        guard let name = json["name"]?.string.flatMap({ try? Label($0, as: "account") }),
            let protection = json["protection"]?.string.flatMap(Protection.init(name:)),
            let keep = json["keep"]?.int, SettingsTable.keepRange.contains(keep), let isDefault = json["default"]?.bool
        else { return nil }
        self.init(name: name, protection: protection, keep: keep, isDefault: isDefault)
    }
}

/// One line of a manifest: a version without its keys, and the file that holds its value.
package struct BackupEntry {
    package let version: Version
    let fields: Fields
    let path: String
    /// Whether it is one of the versions of an item in conflict.
    var isRival = false
    /// Whether it is the item's current version. Only a reader sets this.
    package internal(set) var isCurrent = false

    var json: JSON {
        let facts: JSON = [
            "name": JSON(version.name.description), "version": JSON(version.number), "path": JSON(path),
            "size": JSON(version.size), "fields": fields.json, "created": JSON(version.created),
            "expires": JSON(version.expires), "id": JSON(version.id.description),
            "parents": JSON(version.parents.map(\.description)),
        ]
        return isRival ? facts.adding(["conflict": JSON(true)]) : facts
    }
}

extension BackupEntry {
    init?(_ json: JSON) {
        guard let text = json["name"]?.string, let name = try? ItemName(text), name.bytes == text.bytes,
            let number = json["version"]?.int, (1...Version.numberLimit / 2).contains(number),
            let path = json["path"]?.string, let size = json["size"]?.int, (0..<1 << 62).contains(size),
            let created = json["created"]?.string.flatMap(Timestamp.init(rfc3339:)),
            let id = json["id"]?.string.flatMap(ID<Version>.init(hex:)),
            let listed = json["parents"]?.elements, listed.count <= Version.parentLimit,
            let members = json["fields"]?.members, members.count <= Fields.countLimit
        else { return nil }
        let parents = listed.compactMap { $0.string.flatMap(ID<Version>.init(hex:)) }
        let expires = json["expires"]?.string.flatMap(Timestamp.init(rfc3339:))
        guard parents.count == listed.count, expires != nil || json["expires"] == .null else { return nil }
        var fields = Fields()
        for member in members {
            guard let value = member.value.string, (try? fields.set(member.key, to: value)) != nil else { return nil }
        }
        let version = Version(
            name, number: number, id: id, parents: parents, created: created, expires: expires, size: size)
        self.init(version: version, fields: fields, path: path, isRival: json["conflict"]?.bool == true)
    }
}
