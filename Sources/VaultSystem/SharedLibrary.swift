import Glibc
import VaultBasics

/// A library that is loaded when it is first needed, and stays loaded.
package struct SharedLibrary {
    private let handle: UnsafeMutableRawPointer

    /// Loads a library by its soname, or returns nil if this machine has none that works.
    package init?(_ name: String) {
        guard let handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL) else { return nil }
        self.handle = handle
    }

    package func address(of symbol: String) -> UnsafeMutableRawPointer? { dlsym(handle, symbol) }

    /// The C function called `name`, which must be of the type that the caller expects.
    package func function<Function>(_ name: String, or missing: some Error) throws -> Function {
        guard let address = address(of: name) else { throw missing }
        return unsafeBitCast(address, to: Function.self)
    }
}
