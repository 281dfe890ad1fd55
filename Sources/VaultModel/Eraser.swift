import VaultBasics
import VaultSystem

/// Deletes vaultctl's own files, follows no link, and goes on past whatever it cannot or must not delete.
package struct Eraser {
    /// Deletes nothing, and reports what it would.
    private let isDryRun: Bool
    private var hasFailed = false
    package private(set) var removedFiles = 0
    /// The path of each thing left, and why.
    package private(set) var left: [(path: String, reason: String)] = []

    package init(isDryRun: Bool = false) { self.isDryRun = isDryRun }

    /// Deletes everything of a vault but `last`, which goes only after the rest is durably gone.
    ///
    /// That file is what shows a later wipe or `init` that these remains are a vault's.
    package mutating func eraseVault(
        in directory: any Directory, last: String, keepingLast: Bool = false, sparing: String? = nil
    ) {
        empty(directory, skipping: [last, sparing]) { eraser, name, kind in
            guard name == Layout.accounts, kind == .directory else {
                return kind == .file && Layout.topFiles.contains(name)
            }
            eraser.eraseDirectory(name, in: directory) { eraser, accounts, name, kind in
                guard kind == .directory, Layout.isID(name) else { return false }
                eraser.eraseAccount(name, in: accounts)
                return true
            }
            return true
        }
        guard !keepingLast, let kind = attempt(last, in: directory, { try directory.kind(of: last) }) ?? nil else {
            return
        }
        guard kind == .file else { return leave(last, in: directory, "it is not a regular file") }
        guard !hasFailed else { return leave(last, in: directory, "it marks what is left as the remains of a vault") }
        if !isDryRun { attempt("", in: directory, directory.sync) }
        removeFile(last, in: directory)
        if !isDryRun { attempt("", in: directory, directory.sync) }
    }

    /// Deletes an account's directory. Its `DiscardMark` goes last, so that a later write can finish the work.
    package mutating func eraseAccount(_ name: String, in accounts: any Directory) {
        eraseDirectory(name, in: accounts, last: Layout.discardMark) { eraser, home, name, kind in
            guard name == Layout.blobs || name == Layout.inbox, kind == .directory else {
                let isOurs =
                    Layout.generation(of: name) != nil || Layout.isMarker(name) || Layout.isDamaged(name)
                    || [Layout.policy, Layout.policyDraft, Layout.watch, Layout.watchDraft, Layout.plansMark].contains(
                        name)
                return kind == .file && isOurs
            }
            eraser.eraseDirectory(name, in: home) { _, _, name, kind in
                kind == .file
                    && (Layout.isID(name) || Layout.isDownload(name) || name == Layout.inboxDraft
                        || InboxTicket(name) != nil || Layout.isDamaged(name))
            }
            return true
        }
    }

    /// `claim` says whether an entry is ours, and has dealt with it already if it is a directory.
    private mutating func eraseDirectory(
        _ name: String, in parent: any Directory, last: String? = nil,
        claim: (inout Self, any Directory, String, FileKind) -> Bool
    ) {
        guard let directory = attempt(name, in: parent, { try parent.openDirectory(name) }) else { return }
        let before = left.count
        empty(directory, skipping: [last]) { claim(&$0, directory, $1, $2) }
        guard !isDryRun, left.count == before else { return }
        if let last, (try? directory.kind(of: last)) != nil {
            guard attempt("", in: directory, directory.sync) != nil else { return }
            attempt(last, in: directory) { try directory.remove(last) }
        }
        attempt(name, in: parent) { try parent.removeDirectory(name) }
    }

    private mutating func empty(
        _ directory: any Directory, skipping skipped: [String?] = [], claim: (inout Self, String, FileKind) -> Bool
    ) {
        for name in attempt("", in: directory, directory.entries)?.sorted() ?? [] where !skipped.contains(name) {
            guard let kind = attempt(name, in: directory, { try directory.kind(of: name) }) ?? nil else { continue }
            if !claim(&self, name, kind) {
                leave(name, in: directory, kind == .link ? "it is a link" : "it is not one of vaultctl's files")
            } else if kind == .file {
                removeFile(name, in: directory)
            }
        }
    }

    private mutating func removeFile(_ name: String, in directory: any Directory) {
        if isDryRun || attempt(name, in: directory, { try directory.remove(name) }) != nil { removedFiles += 1 }
    }

    /// Something that has gone meanwhile is no failure.
    @discardableResult
    private mutating func attempt<Value>(_ name: String, in directory: any Directory, _ body: () throws -> Value)
        -> Value?
    {
        do {
            return try ifPresent(body)
        } catch {
            hasFailed = true
            leave(name, in: directory, (error as? VaultError)?.problem ?? "it could not be removed")
            return nil
        }
    }

    private mutating func leave(_ name: String, in directory: any Directory, _ reason: String) {
        left.append((name.isEmpty ? directory.path : Path.join(directory.path, name), reason))
    }
}
