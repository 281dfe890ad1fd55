/// New files that are synced a few dozen at a time. The disk then does much of the work once, and not for each.
package final class SyncBatch {
    /// They stay open, since only an open file is sure to hear that its write failed.
    private static let countLimit = 32

    private var files: [any File] = []
    /// A second sync of a file reports success although the first lost its data, so a failure stands for good.
    private var failure: (any Error)?

    package init() {}

    /// Takes a file that is whole. It is durable once `finish` has returned.
    package func add(_ file: any File) throws {
        (file as? DiskFile)?.startWriteback()
        files.append(file)
        if files.count == Self.countLimit { try finish() }
    }

    package func finish() throws {
        defer { files = [] }
        if failure == nil {
            do { for file in files { try file.sync() } } catch { failure = error }
        }
        if let failure { throw failure }
    }
}
