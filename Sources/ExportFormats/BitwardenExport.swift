import Interchange
import VaultBasics

/// The unencrypted JSON that Bitwarden exports and imports.
struct BitwardenExport {
    private var folderIDs: [String: String] = [:]
    private var folders = Bytes()
    private var count = 0

    /// The size of the list of folders so far.
    var foldersSize: Int { folders.count }

    /// `items` are the encoded items, with commas between them.
    func document(items: Bytes) -> Bytes {
        "{\n  \"encrypted\": false,\n  \"\(OwnExport.bitwardenMark.key)\": ".bytes
            + OwnExport.bitwardenMark.value.encoded
            + ",\n  \"folders\": [".utf8 + folders + "\n  ],\n  \"items\": [".utf8 + items + "\n  ]\n}\n".utf8
    }

    /// Makes a login, or a secure note of what was imported as one. Adds to `doubts` what Bitwarden will refuse.
    mutating func item(_ item: ExportedItem, doubts: inout [String]) -> JSON {
        var item = item
        var tooLong: [String] = []
        // Bitwarden's server limits the size of each text once it is encrypted, in characters.
        func checked(_ text: String?, _ what: String, limit: Int) -> JSON {
            if Self.encryptedSize(of: text ?? "") > limit { tooLong.append(what) }
            return JSON(text)
        }
        let isNote =
            item.value.isEmpty && !["username", "url", "totp"].contains(where: item.has)
            && item.take("type") { $0 == "note" } != nil
        var uris: [JSON] = []
        while let url = item.take(uris.isEmpty ? "url" : "url-\(uris.count + 1)") {
            uris.append(["match": .null, "uri": checked(url, "URL", limit: 10_000)])
        }
        var login: JSON = [
            "uris": .array(uris), "username": checked(item.take("username"), "user name", limit: 1000),
            "password": checked(item.value.isEmpty ? nil : item.value, "value", limit: 5000),
        ]
        // KeePassXC takes even a null here for a seed.
        if let seed = item.take("totp") { login = login.adding(["totp": checked(seed, "seed", limit: 1000)]) }
        let notes = checked(item.take("notes"), "notes", limit: 10_000)
        // Type 1 is a hidden field, since any may be a secret.
        let fields: [JSON] = item.fields.map {
            ["name": JSON($0.key), "value": checked($0.value, "field \($0.key.quoted)", limit: 5000), "type": JSON(1)]
        }
        _ = checked(item.folder, "folder", limit: 1000)
        let json: JSON = [
            "id": JSON(nextID()), "organizationId": .null, "folderId": JSON(id(ofFolder: item.folder)),
            "type": JSON(isNote ? 2 : 1), "reprompt": JSON(0), "name": checked(item.title, "name", limit: 1000),
            "notes": notes, "favorite": JSON(false), "fields": .array(fields), "collectionIds": .null,
        ]
        doubts += tooLong.map { "Bitwarden will refuse the file over the length of its \($0)" }
        return json.adding(isNote ? ["secureNote": ["type": JSON(0)]] : ["login": login])
    }

    /// Bitwarden nests a folder only below one that is listed too, so this lists each one on the way.
    private mutating func id(ofFolder path: String) -> String? {
        if path.isEmpty || folderIDs[path] != nil { return folderIDs[path] }
        _ = id(ofFolder: path.utf8.lastIndex(of: .slash).map { path.utf8[..<$0].string } ?? "")
        let id = nextID()
        folders += (folders.isEmpty ? "\n    " : ",\n    ").utf8
        folders += (["id": JSON(id), "name": JSON(path)] as JSON).encoded
        folderIDs[path] = id
        return id
    }

    /// An id has the form of a UUID, and need only be unique in the file.
    private mutating func nextID() -> String {
        count += 1
        return "00000000-0000-4000-8000-" + count.padded(to: 12)
    }

    /// The text is padded to blocks of 16 bytes and put in Base64. Its type, IV and MAC take 72 more characters.
    private static func encryptedSize(of text: String) -> Int { ((text.utf8.count / 16 + 1) * 16 + 2) / 3 * 4 + 72 }
}
