import VaultBasics
import VaultSystem

/// libfido2, which is loaded at first use. Its objects are all opaque, so building needs no header.
struct Library: @unchecked Sendable {
    typealias Object = OpaquePointer
    typealias Text = UnsafePointer<CChar>
    typealias Buffer = UnsafePointer<UInt8>
    /// The shapes that many of its functions share. Those that return a number return a `Status`.
    typealias Action = @convention(c) (Object) -> Int32
    typealias SetNumber = @convention(c) (Object, Int32) -> Int32
    typealias SetText = @convention(c) (Object, Text) -> Int32
    typealias SetBytes = @convention(c) (Object, Buffer, Int) -> Int32
    typealias Request = @convention(c) (Object, Object, Text?) -> Int32

    static let shared = Result { try Library() }
    private static let missing = VaultError(
        .unsupported, "libfido2 1.9 or later is needed to reach a security key, and could not be loaded",
        remedy: "install the package libfido2-1", reason: "fido2-library")
    /// `FIDO_DISABLE_U2F_FALLBACK`: a key that speaks only U2F has no secret to give.
    private static let withoutU2F: Int32 = 2

    private let library: SharedLibrary

    private init() throws {
        guard let library = SharedLibrary("libfido2.so.1") else { throw Self.missing }
        self.library = library
        try (function("init") as @convention(c) (Int32) -> Void)(Self.withoutU2F)
    }

    /// The function whose name is `fido_` and then `name`.
    func function<Function>(_ name: String) throws -> Function {
        try library.function("fido_" + name, or: Self.missing)
    }

    /// The paths of the security keys that are plugged in.
    func discover() throws -> [String] {
        let limit = 16
        guard var list = try (function("dev_info_new") as @convention(c) (Int) -> Object?)(limit) else {
            throw Status.outOfMemory
        }
        let free: @convention(c) (UnsafeMutablePointer<Object>, Int) -> Void = try function("dev_info_free")
        defer { free(&list, limit) }
        var count = 0
        let fill: @convention(c) (Object, Int, UnsafeMutablePointer<Int>) -> Int32 = try function("dev_info_manifest")
        try Status(fill(list, limit, &count)).check()
        let entry: @convention(c) (Object, Int) -> Object = try function("dev_info_ptr")
        let path: @convention(c) (Object) -> Text? = try function("dev_info_path")
        return (0..<count).compactMap { path(entry(list, $0)).map(String.init(cString:)) }
    }
}

/// One of libfido2's objects, which it zeroes and frees when this goes. Functions are named without their prefix.
final class LibraryObject {
    let pointer: Library.Object
    private let library: Library
    private let kind: String
    private let free: @convention(c) (UnsafeMutablePointer<Library.Object>) -> Void

    /// Makes a `dev`, a `cred` or an `assert`.
    init(_ kind: String) throws {
        (self.kind, library) = try (kind, Library.shared.get())
        free = try library.function(kind + "_free")
        guard let made = try (library.function(kind + "_new") as @convention(c) () -> Library.Object?)() else {
            throw Status.outOfMemory
        }
        pointer = made
    }

    deinit {
        var pointer = pointer
        free(&pointer)
    }

    func function<Function>(_ name: String) throws -> Function { try library.function("\(kind)_\(name)") }

    func call(_ name: String) throws -> Status { try Status((function(name) as Library.Action)(pointer)) }

    func call(_ name: String, _ number: Int32) throws {
        try Status((function(name) as Library.SetNumber)(pointer, number)).check()
    }

    func call(_ name: String, _ bytes: Bytes) throws {
        try Status((function(name) as Library.SetBytes)(pointer, bytes, bytes.count)).check()
    }

    func call(_ name: String, _ text: String) throws -> Status {
        try Status((function(name) as Library.SetText)(pointer, text))
    }

    func test(_ name: String) throws -> Bool {
        try (function(name) as @convention(c) (Library.Object) -> Bool)(pointer)
    }
}
