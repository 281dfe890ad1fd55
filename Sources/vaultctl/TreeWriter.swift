import Grants
import VaultBasics
import VaultCore
import VaultItems
import VaultModel
import VaultSystem

/// What `get --recursive` does: writes each item below a prefix to the file of that name below a directory.
final class TreeWriter {
    private static let countLimit = 1_000_000

    private let root: String
    private let replacing: Bool
    private let context: Context
    private var paths: [ItemName: String] = [:]
    /// What to take away again after a failure. Directories are listed with the deepest last.
    private var (madeFiles, madeDirectories) = ([String](), [String]())
    private var (bytes, withFields) = (0, 0)

    init(to root: String, replacing: Bool, in context: Context) throws {
        guard root != "-", FileStatus(path: root)?.kind ?? .directory == .directory else {
            throw VaultError(.usage, "\(root.quoted) is not a directory", remedy: "name one with -o DIR")
        }
        guard try context.usesGrant || !Path.isInside(root, context.vaultPath()) else {
            throw VaultError(
                .usage, "\(root.quoted) is inside the vault's directory", remedy: "choose a path outside it")
        }
        (self.root, self.replacing, self.context) = (root, replacing, context)
    }

    func write(_ prefix: Prefix, from values: Values) throws {
        do {
            if let grant = try values.grant() {
                for name in try plan(grant.names(prefix, limit: Self.countLimit + 1), prefix) {
                    try write(grant.get(name))
                }
            } else {
                let account = try context.openAccount()
                let names = try account.read(for: .read) { try $0.names(prefix, limit: Self.countLimit + 1) }
                try account.items.open(plan(names, prefix).map { ($0, nil) }, write)
            }
        } catch {
            for (parent, name) in madeFiles.map(Path.split) { try? DiskDirectory(path: parent).remove(name) }
            DiskDirectory.removeEmpty(madeDirectories.reversed())
            throw error
        }
        if withFields > 0 { context.console.warn("the fields of \(withFields.counting("item")) were left out") }
        context.console.note("wrote \(paths.count.counting("file")) to \(root.quoted), unencrypted")
        try context.console.result([
            "path": JSON(root), "items": JSON(paths.count), "bytes": JSON(bytes), "items_with_fields": JSON(withFields),
        ])
    }

    /// Gives each name a path, and throws if anything stands in the way of one.
    private func plan(_ names: [ItemName], _ prefix: Prefix) throws -> [ItemName] {
        guard let stem = prefix.stem, !names.isEmpty else { throw VaultError.noItems(prefix) }
        guard names.count <= Self.countLimit else {
            throw VaultError(.usage, "that covers more than 1,000,000 items", remedy: "choose a narrower prefix")
        }
        var owners: [Bytes: ItemName] = [:]
        // A name sorts before those below it, so a file is known by the time that something needs it as a directory.
        for name in names {
            let parts = name.segments.dropFirst(stem.segments.count - (name == stem ? 1 : 0))
            for depth in 1...parts.count {
                let relative = Bytes(parts.prefix(depth).joined(separator: [ItemName.separator]))
                let path = Path.join(root, String(decoding: relative, as: UTF8.self))
                if let owner = owners[relative] {
                    throw VaultError(
                        .conflict, "\(owner.quoted) and \(name.quoted) would both need the path \(path.quoted)",
                        remedy: "choose a narrower prefix, or rename one with `vaultctl mv`")
                }
                try checkFree(path, for: depth == parts.count ? .file : .directory)
                if depth == parts.count { (owners[relative], paths[name]) = (name, path) }
            }
        }
        return names
    }

    /// No link is followed, so that a name, which another device may have chosen, cannot lead out of the directory.
    private func checkFree(_ path: String, for wanted: FileKind) throws {
        let (parent, name) = Path.split(path)
        guard FileStatus(path: parent) != nil, let found = try DiskDirectory(path: parent).kind(of: name) else {
            return
        }
        guard found == wanted else {
            throw VaultError(
                .conflict, "\(path.quoted) exists, and is not a plain \(wanted)",
                remedy: "move it, or choose another directory")
        }
        guard found == .directory || replacing else {
            throw VaultError(.conflict, "\(path.quoted) exists already", remedy: .advice(.replaceOutput))
        }
    }

    private func write(_ item: Item) throws {
        guard let path = paths[item.version.name] else { return }
        madeDirectories += try DiskDirectory.makePath(Path.split(path).parent).reversed()
        let isNew = FileStatus(path: path) == nil
        let file = try context.output(path, replacing: replacing && !isNew)
        bytes += try item.content.copy(to: file)
        try file.commit()
        if isNew { madeFiles.append(path) }
        if item.fields != Fields() { withFields += 1 }
    }
}
