import Glibc

/// A way for a simulated disk to fail, from some operation on.
package enum DiskFault: Hashable, Sendable {
    package enum Cause: Hashable, Sendable {
        case io
        case noSpace

        var code: Int32 { self == .io ? EIO : ENOSPC }
    }

    /// That operation fails and changes nothing.
    case once(Cause)
    /// As `once`, except that a write stores its first half.
    case partialWrite(Cause)
    /// That operation fails, and so does each later one that would change or sync anything. Reading goes on.
    case fromThenOn(Cause)
    /// From that operation on, nothing can be created or made longer. Overwriting and removing go on.
    case full
    /// The process dies: that operation and all later ones fail and change nothing. The next process runs on a `copy`.
    case kill

    /// Every kind that leaves the process alive to handle the error.
    package static let survivable: [Self] = [
        .once(.io), .once(.noSpace), .partialWrite(.noSpace), .fromThenOn(.io), .fromThenOn(.noSpace), .full,
    ]

    /// The `errno` for an operation at or after the fault's place, or nil if it is spared.
    func code(for kind: SimulatedDisk.Operation.Kind, isFirst: Bool, grows: Bool) -> Int32? {
        switch self {
        case .once(let cause), .partialWrite(let cause): isFirst ? cause.code : nil
        case .fromThenOn(let cause): isFirst || kind.changesDisk ? cause.code : nil
        case .full: grows ? ENOSPC : nil
        case .kill: EIO
        }
    }
}

extension SimulatedDisk {
    /// One call of a `File` or `Directory` method. Unlocking and closing cannot fail, and are not counted.
    package struct Operation: Hashable, Sendable, CustomStringConvertible {
        package enum Kind: Sendable {
            case open, openDirectory, examine, list, read, size, lock, testLock
            case create, makeDirectory, makeScratchFile, write, truncate, rename, remove, removeDirectory
            case syncFile, syncDirectory

            package var isSync: Bool { self == .syncFile || self == .syncDirectory }

            /// Whether a crash just after it can leave anything other than a crash just before it.
            package var changesDisk: Bool {
                switch self {
                case .open, .openDirectory, .examine, .list, .read, .size, .lock, .testLock: false
                default: true
                }
            }
        }

        package let kind: Kind
        /// The path from the root, which is `.`. A file keeps the path it was opened by, and a rename gives the new one.
        package let path: String

        package var description: String { "\(kind) \(path)" }
    }
}
