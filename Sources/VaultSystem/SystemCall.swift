import Glibc
import VaultBasics

/// Makes a system call that reports failure as -1, repeating it after `EINTR`.
///
/// - Parameter action: What the call is for, to follow "could not".
@discardableResult
func call<Result: BinaryInteger>(_ action: @autoclosure () -> String, _ body: () throws -> Result) throws -> Result {
    while true {
        let result = try body()
        let code = errno
        if result != -1 { return result }
        if code != EINTR { throw VaultError.system(code, action()) }
    }
}

/// Makes a system call that may wait for ever, and gives up when the process is asked to stop.
@discardableResult
func blockingCall<Result: BinaryInteger>(_ action: @autoclosure () -> String, _ body: () -> Result) throws -> Result {
    try call(action()) {
        try Interruption.check()
        return body()
    }
}

extension VaultError {
    /// The failure of a system call with the `errno` value `code`.
    package static func system(_ code: Int32, _ action: String) -> Self {
        let reason = String(cString: strerror(code))
        let remedy =
            switch code {
            case ENOSPC, EDQUOT: "free some disk space and try again"
            case EACCES, EPERM: "check its owner and permissions"
            case EROFS: "mount the file system for writing, or work on a copy"
            case ENOENT, ENOTDIR, EISDIR, ENAMETOOLONG, ELOOP: "check the path"
            case EMFILE, EFBIG, ENOMEM, EAGAIN: "raise the limit that `ulimit -a` shows, and try again"
            case EIO: "check the disk and the kernel log, then try again"
            default: "remove the cause and try again"
            }
        let problem = "could not \(action): \(reason.prefix(1).lowercased())\(reason.dropFirst())"
        return Self(.failed, problem, remedy: remedy, systemCode: code)
    }

    /// Whether a system call failed because there is no such file.
    package var isAbsence: Bool { systemCode == ENOENT }
    /// Whether a system call failed because the file is there already.
    package var isCollision: Bool { systemCode == EEXIST }
    /// Whether a system call failed for lack of permission, or on a read-only file system.
    package var isRefusal: Bool { systemCode == EROFS || systemCode == EACCES || systemCode == EPERM }
    /// Whether a system call found a link, or another kind of file than it needed.
    package var isWrongKind: Bool { [ELOOP, ENOTDIR, EISDIR, ENXIO].contains(systemCode ?? 0) }
    /// Whether the file system has no such operation, as some network ones cannot sync a directory.
    package var isUnsupportedCall: Bool { systemCode == EINVAL || systemCode == ENOTSUP }
    /// Whether the disk failed a read or a write.
    package var isUnreadableMedium: Bool { systemCode == EIO }
    /// Whether the disk, or the user's quota, is full.
    package var isDiskFull: Bool { systemCode == ENOSPC || systemCode == EDQUOT }
    /// Whether the other end of a socket went away.
    package var isReset: Bool { systemCode == ECONNRESET }
    /// Whether a socket was used after its connection had ended.
    package var isDisconnection: Bool { systemCode == ENOTCONN }
    /// Whether the reader of a pipe went away.
    package var isBrokenPipe: Bool { systemCode == EPIPE }

    /// This error as a usage error (exit 2), if its cause is a missing, overlong or wrong kind of path.
    var asUsageIfBadPath: Self {
        guard isAbsence || isWrongKind || systemCode == ENAMETOOLONG else { return self }
        return Self(.usage, problem, remedy: remedy, systemCode: systemCode)
    }
}

/// The result of `body`, or nil if it failed because there is no such file.
@discardableResult package func ifPresent<Value>(_ body: () throws -> Value) throws -> Value? {
    do { return try body() } catch let error as VaultError where error.isAbsence { return nil }
}
