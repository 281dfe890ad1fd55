/// Why a test cannot go on: a deadline passed, a transcript differed, or the harness was misused.
package struct HarnessError: Error, CustomStringConvertible {
    package let description: String

    package init(_ description: String) { self.description = description }
}
