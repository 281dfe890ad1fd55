import CVaultSystem
import Glibc
import VaultBasics

/// A stream over a Unix socket, for a C library to use, whose input first passes through a filter on another thread.
package final class FilteredSocket {
    private let socket: Channel
    private var thread: WorkerThread?
    /// The user who listens at the other end.
    package let peerUser: UInt32

    /// Connects to a path or, if `address` starts with a zero byte, to an abstract name. Errors call it `name`.
    package init(to address: Bytes, name: String) throws {
        guard address.count <= LocalSocket.pathLimit else { throw VaultError.system(ENAMETOOLONG, "reach \(name)") }
        let kind = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)
        let descriptor = try call("make a socket") { Glibc.socket(AF_UNIX, kind, 0) }
        socket = Channel(descriptor, name: name)

        var place = sockaddr_un()
        place.sun_family = sa_family_t(AF_UNIX)
        withUnsafeMutableBytes(of: &place.sun_path) { $0.copyBytes(from: address) }
        let size = socklen_t(MemoryLayout<sa_family_t>.size + address.count)
        try blockingCall("reach \(name)") {
            withUnsafePointer(to: &place) {
                $0.withMemoryRebound(to: sockaddr.self, capacity: 1) { connect(descriptor, $0, size) }
            }
        }
        var (user, process) = (uid_t(), pid_t())
        try call("reach \(name)") { shim_socket_peer(descriptor, &user, &process) }
        peerUser = user
    }

    /// The descriptors from `start` must be closed by now, or the filter could wait for its reader for ever.
    deinit {
        shutdown(socket.descriptor, Int32(SHUT_RDWR))
        thread?.join()
    }

    /// Starts `filter`, which copies what it accepts. When it returns or throws, the input ends.
    ///
    /// - Returns: Descriptors to read from and to write to, which the caller must close.
    package func start(filter: @escaping @Sendable (any ByteSource, any ByteSink) throws -> Void) throws -> (
        input: Int32, output: Int32
    ) {
        var ends: [Int32] = [0, 0]
        let kind = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)
        try call("make a socket") { socketpair(AF_UNIX, kind, 0, &ends) }
        let (input, accepted) = (Channel(ends[0], name: socket.name), Channel(ends[1], name: socket.name))
        defer { extendLifetime(input) }
        thread = WorkerThread { [socket] in
            try? filter(socket, accepted)
            shutdown(accepted.descriptor, Int32(SHUT_RDWR))
        }
        guard thread != nil else { throw VaultError.system(EAGAIN, "start a thread") }
        let copies = try [input, socket].map { channel in
            try call("reach \(channel.name)") { fcntl(channel.descriptor, F_DUPFD_CLOEXEC, 3) }
        }
        return (copies[0], copies[1])
    }
}
