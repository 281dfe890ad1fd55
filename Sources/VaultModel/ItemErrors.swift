import VaultBasics

extension VaultError {
    package static func noItem(_ name: ItemName) -> Self {
        Self(.notFound, "there is no item \(name.quoted)", remedy: .advice(.listItems), cause: .noItem(name.bytes))
    }

    package static func noItems(_ prefix: Prefix) -> Self {
        Self(.notFound, "there is no item at or below \(prefix.description.quoted)", remedy: .advice(.listItems))
    }

    package static func nameTaken(_ name: ItemName) -> Self {
        Self(.conflict, "\(name.quoted) exists already", remedy: "choose another name, or remove that item first")
    }

    package static func noVersion(_ number: Int, of name: ItemName) -> Self {
        Self(.notFound, "\(name.quoted) has no version \(number)", remedy: .advice(.listKeptVersions))
    }

    package static func nothingInTrash(_ prefix: Prefix) -> Self {
        let problem = prefix.stem == nil ? "the trash is empty" : "\(prefix.description.quoted) is not in the trash"
        return Self(.notFound, problem, remedy: .advice(.listTrash))
    }

    package static func unexpectedVersion(_ number: Int?, of name: ItemName, expected: Int) -> Self {
        let found = number.map { "is at version \($0)" } ?? "does not exist"
        return Self(
            .conflict, "\(name.quoted) \(found), and version \(expected) was expected",
            remedy: "read it again, then repeat the change")
    }

    package static func partlyShared(_ name: ItemName) -> Self {
        Self(
            .conflict, "\(name.quoted) is for this device only, but other devices have versions of it too",
            remedy: .advice(.putUnderNewName))
    }

    package static var readerRole: Self {
        Self(
            .denied, "this device is a reader, so it cannot change shared items", remedy: .advice(.askForRole),
            reason: "reader")
    }

    package static func emptyInput(for name: ItemName) -> Self {
        Self(
            .conflict, "the input was empty, so \(name.quoted) was not replaced", remedy: .advice(.allowEmpty),
            cause: .emptyInput)
    }

    package static func outOfNumbers(_ name: ItemName) -> Self {
        Self(.usage, "\(name.quoted) has run out of version numbers", remedy: "use another name")
    }
}
