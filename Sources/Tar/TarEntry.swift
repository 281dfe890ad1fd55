/// A regular file in an archive.
package struct TarEntry: Equatable, Sendable {
    package let path: String
    package let size: Int
}
