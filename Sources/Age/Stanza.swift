import Basics

/// One recipient's entry in an age header.
package struct Stanza: Equatable, Sendable {
    /// The type, then its arguments.
    package let arguments: [String]
    package let body: Bytes
}
