import Glibc

/// Parts of glibc that Swift's module hides, because they need `_GNU_SOURCE`.
enum GNU {
    typealias Actions = UnsafeMutablePointer<posix_spawn_file_actions_t>

    static let spawnSetSID: Int32 = 0x80
    static let addChdir: @convention(c) (Actions, UnsafePointer<CChar>) -> Int32 =
        find("posix_spawn_file_actions_addchdir_np")
    static let addCloseFrom: @convention(c) (Actions, Int32) -> Int32 = find("posix_spawn_file_actions_addclosefrom_np")
    static let pipe2: @convention(c) (UnsafeMutablePointer<Int32>, Int32) -> Int32 = find("pipe2")
    static let unlockpt: @convention(c) (Int32) -> Int32 = find("unlockpt")
    static let ptsname: @convention(c) (Int32, UnsafeMutableRawPointer, Int) -> Int32 = find("ptsname_r")
    static let memmem: @convention(c) (UnsafeRawPointer?, Int, UnsafeRawPointer?, Int) -> UnsafeRawPointer? =
        find("memmem")

    private static func find<Function>(_ name: String) -> Function {
        guard let address = dlsym(nil, name) else { fatalError("the tests need \(name), from glibc 2.34 or later") }
        return unsafeBitCast(address, to: Function.self)
    }
}

/// Throws if a system call reported failure as -1.
@discardableResult func checked(_ result: Int32, _ action: @autoclosure () -> String) throws -> Int32 {
    let code = errno
    guard result == -1 else { return result }
    throw HarnessError("could not \(action()): \(String(cString: strerror(code)))")
}
