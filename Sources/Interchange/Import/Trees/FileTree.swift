import VaultBasics
import VaultSystem

/// The files below a directory. Nothing outside it is ever read.
package struct FileTree {
    struct FileInfo {
        /// Its path below the root.
        let name: String
        /// The path below the root of the file itself, which differs for a link.
        let target: String
        let size: Int
    }

    private static let depthLimit = 64

    /// The root, with links resolved.
    let path: String
    private let root: DiskDirectory
    private let vault: [UInt]?

    /// Opens the tree at `path`, which will not include the directory `vault`.
    package init(path: String, vault: String?) throws {
        if let vault, Path.isInside(path, vault) {
            throw VaultError(.usage, "this is the vault's own directory", remedy: "check the path")
        }
        self.path = Path.resolved(path)
        root = try DiskDirectory(path: path)
        self.vault = vault.flatMap { FileStatus(path: $0)?.identity }
    }

    /// Visits the files in order of name.
    func forEachFile(noting notes: ImportNotices, _ each: (FileInfo) throws -> Void) throws {
        try walk(root, at: "", depth: 0, noting: notes, each)
    }

    /// Opens one path segment at a time, so that a symbolic link created since the walk is not followed.
    func open(_ file: FileInfo) throws -> any ByteSource {
        let names = file.target.bytes.split(separator: .slash).map(\.string)
        let directory = try names.dropLast().reduce(root) { try $0.subdirectory($1) }
        return FileCursor(try directory.open(names[names.count - 1], .read))
    }

    private func walk(
        _ directory: DiskDirectory, at stem: String, depth: Int, noting notes: ImportNotices,
        _ each: (FileInfo) throws -> Void
    ) throws {
        guard depth <= Self.depthLimit else {
            throw VaultError.malformed(
                .file(stem), "directories nest more than \(Self.depthLimit) deep", remedy: "import that part by itself")
        }
        // The size of a directory is about that of the names in it, which take several times as much as strings.
        try Memory.require(8 * (directory.status(of: ".")?.size ?? 0))
        var entries = try directory.entries()
        entries.sort { $0.precedes($1) }
        for entry in entries {
            let name = stem + entry
            let skip = { notes.skipped.add(.file(name), $0 as String) }
            guard let status = try directory.status(of: entry) else {
                skip("its name is not UTF-8, or it was removed")
                continue
            }
            switch status.kind {
            case .file: try each(FileInfo(name: name, target: name, size: status.size))
            case .directory where entry == ".git": skip("it is git's own directory")
            case .directory where status.identity == vault: skip("it is the vault")
            case .directory:
                try walk(directory.subdirectory(entry), at: name + "/", depth: depth + 1, noting: notes, each)
            case .other: skip("it is a pipe, a socket or a device")
            case .link:
                let target = Path.resolved(Path.join(path, name))
                guard let status = FileStatus(path: target), Path.isInside(target, path) else {
                    skip("it is a link that leads nowhere, or out of the tree")
                    continue
                }
                guard status.kind == .file else {
                    skip("it is a link to something other than a file")
                    continue
                }
                try each(FileInfo(name: name, target: target.utf8.dropFirst(path.utf8.count).string, size: status.size))
            }
        }
    }
}
