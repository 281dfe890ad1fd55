import VaultBasics

/// A message to the user about one location in an input. It never holds a value.
package struct Notice: Equatable, Sendable, CustomStringConvertible {
    package let place: InputLocation
    package let text: String

    package init(_ place: InputLocation, _ text: String) {
        self.place = place
        self.text = text
    }

    package var description: String { place == .whole ? text : "\(place): \(text)" }
}

/// Where something is in an input.
package enum InputLocation: Equatable, Sendable, CustomStringConvertible {
    case whole
    case line(Int)
    /// One of a JSON document's entries, counted from 1.
    case entry(Int)
    /// A path below the directory that is read.
    case file(String)

    package var description: String {
        switch self {
        case .whole: "the file"
        case .line(let number): "line \(number)"
        case .entry(let number): "entry \(number)"
        case .file(let path): path.quoted
        }
    }
}

extension VaultError {
    package static func malformed(_ place: InputLocation, _ problem: String, remedy: String) -> Self {
        Self(.usage, Notice(place, problem).description, remedy: remedy)
    }
}
