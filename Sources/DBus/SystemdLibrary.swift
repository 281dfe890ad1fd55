import VaultBasics
import VaultSystem

/// The functions of sd-bus that are used, loaded from libsystemd. Each returns a negative `errno` if it fails.
final class SystemdLibrary: Sendable {
    typealias Handle = OpaquePointer?
    typealias NewHandle = UnsafeMutablePointer<OpaquePointer?>
    typealias Text = UnsafePointer<CChar>?
    typealias Action = @convention(c) (Handle) -> Int32
    typealias Setter = @convention(c) (Handle, Int32) -> Int32
    typealias Getter = @convention(c) (Handle) -> Text
    typealias Release = @convention(c) (Handle) -> Handle
    typealias Opener = @convention(c) (Handle, CChar, Text) -> Int32

    static let shared = Result { try SystemdLibrary() }

    let newBus: @convention(c) (NewHandle) -> Int32
    let setDescriptors: @convention(c) (Handle, Int32, Int32) -> Int32
    let setIsClient: Setter
    let acceptDescriptors: Setter
    let start: Action
    let close: Release
    let process: @convention(c) (Handle, NewHandle) -> Int32
    let wait: @convention(c) (Handle, UInt64) -> Int32
    let send: @convention(c) (Handle, Handle, UnsafeMutablePointer<UInt64>?) -> Int32
    let flush: Action
    let call: @convention(c) (Handle, Handle, UInt64, UnsafeMutableRawPointer, NewHandle) -> Int32
    let freeError: @convention(c) (UnsafeMutableRawPointer) -> Void

    let newCall: @convention(c) (Handle, NewHandle, Text, Text, Text, Text) -> Int32
    let newSignal: @convention(c) (Handle, NewHandle, Text, Text, Text) -> Int32
    let newReply: @convention(c) (Handle, NewHandle) -> Int32
    let newError: @convention(c) (Handle, NewHandle, UnsafeRawPointer) -> Int32
    let release: Release
    let setDestination: @convention(c) (Handle, Text) -> Int32
    /// Has a message zeroed when it is freed. It came with systemd 245.
    let markSensitive: Action?
    let kind: @convention(c) (Handle, UnsafeMutablePointer<UInt8>) -> Int32
    let expectsReply: Action
    let sender: Getter
    let path: Getter
    let interface: Getter
    let member: Getter
    let signature: @convention(c) (Handle, Int32) -> Text

    let appendBasic: @convention(c) (Handle, CChar, UnsafeRawPointer?) -> Int32
    let appendArray: @convention(c) (Handle, CChar, UnsafeRawPointer?, Int) -> Int32
    let openContainer: Opener
    let closeContainer: Action
    let peek: @convention(c) (Handle, UnsafeMutablePointer<CChar>, UnsafeMutablePointer<Text>) -> Int32
    let readBasic: @convention(c) (Handle, CChar, UnsafeMutableRawPointer?) -> Int32
    let readArray:
        @convention(c) (Handle, CChar, UnsafeMutablePointer<UnsafeRawPointer?>, UnsafeMutablePointer<Int>) -> Int32
    let enterContainer: Opener
    let exitContainer: Action

    private init() throws {
        let missing = VaultError(.unsupported, "D-Bus needs libsystemd", remedy: "install the package libsystemd0")
        guard let library = SharedLibrary("libsystemd.so.0") else { throw missing }
        func load<Function>(_ name: String) throws -> Function { try library.function("sd_bus_" + name, or: missing) }
        newBus = try load("new")
        setDescriptors = try load("set_fd")
        setIsClient = try load("set_bus_client")
        acceptDescriptors = try load("negotiate_fds")
        start = try load("start")
        close = try load("close_unref")
        process = try load("process")
        wait = try load("wait")
        send = try load("send")
        flush = try load("flush")
        call = try load("call")
        freeError = try load("error_free")
        newCall = try load("message_new_method_call")
        newSignal = try load("message_new_signal")
        newReply = try load("message_new_method_return")
        newError = try load("message_new_method_error")
        release = try load("message_unref")
        setDestination = try load("message_set_destination")
        markSensitive = try? load("message_sensitive") as Action
        kind = try load("message_get_type")
        expectsReply = try load("message_get_expect_reply")
        sender = try load("message_get_sender")
        path = try load("message_get_path")
        interface = try load("message_get_interface")
        member = try load("message_get_member")
        signature = try load("message_get_signature")
        appendBasic = try load("message_append_basic")
        appendArray = try load("message_append_array")
        openContainer = try load("message_open_container")
        closeContainer = try load("message_close_container")
        peek = try load("message_peek_type")
        readBasic = try load("message_read_basic")
        readArray = try load("message_read_array")
        enterContainer = try load("message_enter_container")
        exitContainer = try load("message_exit_container")
    }
}

/// Has the layout of `sd_bus_error`.
struct RawError {
    var name: UnsafePointer<CChar>?
    var message: UnsafePointer<CChar>?
    var isAllocated: Int32 = 0
}

/// The result of a function of sd-bus, unless that is a failure.
@discardableResult func checked(_ result: Int32, _ action: String) throws -> Int32 {
    guard result < 0 else { return result }
    try Interruption.check()
    throw VaultError.system(-result, action)
}
