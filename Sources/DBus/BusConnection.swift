import VaultBasics
import VaultSystem

/// A connection to a bus that this user runs. It is for one thread at a time.
package final class BusConnection {
    /// The name, and the interface, of the bus itself.
    package static let busName = "org.freedesktop.DBus"

    private let library: SystemdLibrary
    private let socket: FilteredSocket
    private var handle: OpaquePointer?

    /// Throws unless this machine has the library that a connection needs.
    package static func requireLibrary() throws { _ = try SystemdLibrary.shared.get() }

    /// Connects. A message whose body has more than `bodyLimit` bytes will arrive with arguments that cannot be read.
    package init(to address: BusAddress, bodyLimit: Int) throws {
        library = try SystemdLibrary.shared.get()
        do { socket = try FilteredSocket(to: address.socket, name: "the session bus") } catch let error as VaultError {
            throw error.advising(BusAddress.howToStart)
        }
        // A bus lets root in, so `sudo -E` would otherwise offer root's secrets to another user.
        guard socket.peerUser == Process.userID else {
            throw VaultError(
                .usage, "the session bus belongs to another user", remedy: "run this in a login of your own")
        }
        try checked(library.newBus(&handle), Self.using)
        let (input, output) = try socket.start(filter: SizeFilter(bodyLimit: bodyLimit).copy)
        try checked(library.setDescriptors(handle, input, output), Self.using)
        try checked(library.setIsClient(handle, 1), Self.using)
        try checked(library.acceptDescriptors(handle, 0), Self.using)
        try checked(library.start(handle), Self.using)
    }

    deinit { _ = library.close(handle) }

    /// The next message, or nil if none came before `timeout` or a signal. For nil it waits without end.
    package func receive(timeout: Duration?) throws -> BusMessage? {
        if let message = try next() { return message }
        try Interruption.check()
        let microseconds = timeout.map { UInt64(max(0, min($0, .seconds(3600)) / .microseconds(1))) } ?? .max
        // A broken connection shows in what follows.
        _ = library.wait(handle, microseconds)
        try Interruption.check()
        return try next()
    }

    /// Calls a method and waits for its results. Whatever else arrives meanwhile waits in memory for `receive`.
    package func call(
        _ member: String, of interface: String, at path: String, on destination: String, _ arguments: [BusValue] = [],
        timeout: Int = 25
    ) throws -> [BusValue] {
        let call = try BusMessage(library, arguments) {
            library.newCall(handle, $0, destination, path, interface, member)
        }
        var (failure, reply): (RawError, OpaquePointer?) = (RawError(), nil)
        defer { withUnsafeMutablePointer(to: &failure) { library.freeError($0) } }
        let result = withUnsafeMutablePointer(to: &failure) {
            library.call(handle, call.handle, UInt64(timeout) * 1_000_000, $0, &reply)
        }
        extendLifetime(call)
        if result < 0, let name = failure.name {
            try Interruption.check()
            throw BusError(name: String(cString: name), message: failure.message.map { String(cString: $0) } ?? "")
        }
        try checked(result, Self.using)
        return try BusMessage(owning: reply, library: library).arguments(limit: .max)
    }

    /// Calls a method of the bus itself.
    @discardableResult package func ask(_ member: String, _ arguments: BusValue...) throws -> [BusValue] {
        try call(member, of: Self.busName, at: "/org/freedesktop/DBus", on: Self.busName, arguments)
    }

    /// Takes a name and returns true, or returns false if another connection has it. It never displaces or queues.
    package func claim(_ name: String) throws -> Bool {
        let (doNotQueue, isOwner): (UInt32, UInt32) = (4, 1)
        return try ask("RequestName", .string(name), .uint32(doNotQueue)) == [.uint32(isOwner)]
    }

    package func reply(to call: BusMessage, _ results: [BusValue]) throws {
        guard library.expectsReply(call.handle) > 0 else { return }
        try send(BusMessage(library, results) { library.newReply(call.handle, $0) })
    }

    package func reply(to call: BusMessage, error: BusError) throws {
        guard library.expectsReply(call.handle) > 0 else { return }
        try error.name.withCString { name in
            try error.message.sendable.withCString { message in
                try withUnsafePointer(to: RawError(name: name, message: message)) { raw in
                    try send(BusMessage(library, []) { library.newError(call.handle, $0, raw) })
                }
            }
        }
    }

    /// Sends a signal to one connection, or else to all that have asked for it.
    package func emit(
        _ member: String, of interface: String, at path: String, to destination: String? = nil, _ arguments: [BusValue]
    ) throws {
        let signal = try BusMessage(library, arguments) { library.newSignal(handle, $0, path, interface, member) }
        if let destination { try checked(library.setDestination(signal.handle, destination), Self.using) }
        try send(signal)
    }

    /// Sends at once, so that replies never pile up in this process.
    private func send(_ message: BusMessage) throws {
        defer { extendLifetime(message) }
        try checked(library.send(handle, message.handle, nil), Self.using)
        try checked(library.flush(handle), Self.using)
    }

    private func next() throws -> BusMessage? {
        var received: OpaquePointer?
        // sd-bus deals with some messages itself, such as pings. A flood of those must not keep the caller here.
        for _ in 0..<256 {
            guard try checked(library.process(handle, &received), Self.using) > 0 else { break }
            guard received != nil else { continue }
            return BusMessage(owning: received, library: library)
        }
        return nil
    }

    private static let using = "use the session bus"
}
