import VaultBasics
import VaultSystem

extension Context {
    /// Prepares a file for the user, at a path where it destroys neither the vault nor a file that the command reads.
    ///
    /// - Parameters:
    ///   - path: Where to write; `-` is standard output.
    ///   - replacing: Whether `--force` was given.
    ///   - inputs: The paths that the command reads, apart from its credential.
    func output(_ path: String, replacing: Bool, inputs: [String] = []) throws -> OutputFile {
        let vault = try? vaultPath()
        let isFile = path != "-" && Channel.inheritedDescriptor(path) == nil
        let old = isFile && replacing ? FileStatus(path: path).flatMap { $0.kind == .file ? $0 : nil } : nil
        let refusal = { (role: String) in
            VaultError(.usage, "\(path.quoted) is \(role)", remedy: "choose another path; nothing was changed")
        }
        let isSame = { (other: String) in old != nil && FileStatus(input: other)?.identity == old?.identity }

        // A file that took the place of a device secret that is yet to be made would pass for a damaged one.
        if isFile, let secret = environment.deviceSecret.path,
            isSame(secret) || Path.resolved(secret) == Path.resolved(path)
        {
            throw refusal("this machine's device secret")
        }
        if credentials.files.contains(where: isSame) { throw refusal("the file with the passcode or key") }
        if inputs.contains(where: isSame) { throw refusal("a file that this command reads") }
        let file =
            try usesGrant
            ? OutputFile(path: path, replacing: replacing)
            : .outside(vault: vaultPath(), at: path, replacing: replacing)
        if let old, old.links > 1 {
            if let vault, try (try? DiskDirectory(path: vault))?.holds(old, depth: 4) == true {
                throw refusal("a hard link to a file of the vault")
            }
            console.alert("\(path.quoted) has other hard links, which keep its old contents")
        }
        return file
    }
}

extension DiskDirectory {
    /// Whether `file` has a name in this directory, or in one of those up to `depth` levels below it.
    fileprivate func holds(_ file: FileStatus, depth: Int) throws -> Bool {
        try entries().contains { name in
            guard let status = try status(of: name) else { return false }
            guard status.kind == .directory else { return status.identity == file.identity }
            return try depth > 0 && (try? subdirectory(name))?.holds(file, depth: depth - 1) == true
        }
    }
}
