/// An error as the bus carries it.
package struct BusError: Error, Equatable {
    package let name: String
    package let message: String

    package init(name: String, message: String) { (self.name, self.message) = (name, message) }

    package static func failed(_ message: String) -> Self { standard("Failed", message) }
    package static func accessDenied(_ message: String) -> Self { standard("AccessDenied", message) }
    package static func invalidArguments(_ message: String) -> Self { standard("InvalidArgs", message) }
    package static func limitsExceeded(_ message: String) -> Self { standard("LimitsExceeded", message) }
    package static func notSupported(_ message: String) -> Self { standard("NotSupported", message) }
    package static let unknownObject = standard("UnknownObject", "there is no such object")
    package static let unknownMethod = standard("UnknownMethod", "the object has no such method")
    package static let unknownInterface = standard("UnknownInterface", "the object has no such interface")
    package static let unknownProperty = standard("UnknownProperty", "the object has no such property")
    package static let readOnlyProperty = standard("PropertyReadOnly", "the property cannot be set")

    private static func standard(_ name: String, _ message: String) -> Self {
        Self(name: "org.freedesktop.DBus.Error." + name, message: message)
    }
}
