import VaultBasics
import VaultSystem

/// Where a bus listens. Only Unix sockets count, as any other transport would carry secrets in the clear.
package struct BusAddress: Equatable {
    /// A path, or a zero byte and an abstract name.
    let socket: Bytes

    /// The first Unix socket in a list such as `unix:path=/run/user/1000/bus,guid=0123;tcp:port=1`.
    package init?(_ list: String) {
        for address in list.utf8.split(separator: UInt8(ascii: ";")) where address.starts(with: "unix:".utf8) {
            for pair in address.dropFirst(5).split(separator: UInt8(ascii: ",")) {
                for (key, start) in [("path=", Bytes()), ("abstract=", [0])] where pair.starts(with: key.utf8) {
                    guard let value = Bytes(percentEscaped: Bytes(pair.dropFirst(key.utf8.count))) else { return nil }
                    socket = start + value
                    return
                }
            }
        }
        return nil
    }

    private init(path: String) { socket = path.bytes }

    /// The bus of this login.
    package static func session() throws -> BusAddress {
        if let list = Process.variable("DBUS_SESSION_BUS_ADDRESS") {
            guard let address = BusAddress(list) else {
                throw VaultError(.usage, "DBUS_SESSION_BUS_ADDRESS names no Unix socket", remedy: howToStart)
            }
            return address
        }
        guard let runtime = Process.variable("XDG_RUNTIME_DIR"), Path.isAbsolute(runtime),
            FileStatus(path: Path.join(runtime, "bus")) != nil
        else { throw VaultError(.failed, "there is no session bus", remedy: howToStart) }
        return BusAddress(path: Path.join(runtime, "bus"))
    }

    static let howToStart = "start one with `dbus-run-session -- $SHELL`, from the package dbus, and run this there"
}

extension Bytes {
    /// Reads text in which `%XX` stands for a byte, or returns nil if a `%` is followed by anything else.
    package init?(percentEscaped text: Bytes) {
        self.init()
        var rest = text[...]
        while let byte = rest.popFirst() {
            guard byte == UInt8(ascii: "%") else {
                append(byte)
                continue
            }
            let digits = String(decoding: rest.prefix(2), as: UTF8.self).lowercased()
            guard digits.utf8.count == 2, let escaped = Bytes(hex: digits) else { return nil }
            append(contentsOf: escaped)
            rest = rest.dropFirst(2)
        }
    }
}
