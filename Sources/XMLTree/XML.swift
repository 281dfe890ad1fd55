import VaultBasics

/// An element of an XML document. libexpat does the parsing.
package struct XML: Equatable {
    /// Why a document was refused. It names the line and never quotes it, as the line may hold a secret.
    package struct SyntaxError: Error {
        package let line: Int
        package let problem: String
        /// Whether the document may be sound, and only has too much in it.
        package var isTooLarge = false
    }

    package struct Attribute: Equatable {
        package let name: String
        package let value: String
    }

    /// The limits on a server's reply. A page of 1,000 objects from S3 has about 10,000 elements.
    package static let depthLimit = 16
    package static let elementLimit = 50_000

    package let name: String
    /// The line on which the element starts.
    package let line: Int
    package let attributes: [Attribute]
    package internal(set) var text = ""
    package internal(set) var children: [XML] = []

    /// Loads libexpat, or says which package is missing for reading `subject`. Without it no document parses.
    package static func loadParser(toRead subject: String) throws {
        guard Expat.shared == nil else { return }
        throw VaultError(
            .unsupported, "libexpat is needed to read \(subject), and could not be loaded",
            remedy: "install the package libexpat1")
    }

    /// The text of the first child called `name`.
    package subscript(name: String) -> String? { first(name)?.text }

    /// Compares sizes first, as `==` takes minutes over a name with a million combining marks.
    package func isCalled(_ other: String) -> Bool { name.utf8.count == other.utf8.count && name == other }

    package func first(_ name: String) -> XML? { children.first { $0.name == name } }
    package func all(_ name: String) -> [XML] { children.filter { $0.name == name } }
    package func attribute(_ name: String) -> String? { attributes.first { $0.name == name }?.value }

    package static func escape(_ text: String) -> String {
        text.unicodeScalars.map { $0 == "&" ? "&amp;" : $0 == "<" ? "&lt;" : $0 == ">" ? "&gt;" : String($0) }.joined()
    }
}

extension XML {
    /// Is offered each element but the root as it ends, with those that it is inside, outermost first. It returns true to keep the
    /// element out of the tree, along with the text before it.
    package typealias Taker = (XML, _ parents: ArraySlice<XML>) throws -> Bool

    /// Parses one whole document in UTF-8. A document type is refused, so no entity can be defined.
    ///
    /// The limits on elements and bytes count only what has not been taken. Bad XML throws a `SyntaxError`.
    package init(
        reading source: any ByteSource, depthLimit: Int, elementLimit: Int, sizeLimit: Int, taking take: @escaping Taker
    ) throws {
        guard let expat = Expat.shared else { throw SyntaxError(line: 1, problem: "libexpat could not be loaded") }
        let tree = TreeBuilder(depthLimit: depthLimit, elementLimit: elementLimit, sizeLimit: sizeLimit, take: take)
        self = try expat.parse(source, into: tree)
    }

    /// Returns nil unless `bytes` are one whole document, within the limits on a server's reply.
    package init?(parsing bytes: Bytes) {
        try? self.init(
            reading: MemorySource(bytes), depthLimit: Self.depthLimit, elementLimit: Self.elementLimit,
            sizeLimit: bytes.count, taking: { _, _ in false })
    }

    /// Writes the element in a form that is quicker to read back than XML. It is for scratch files, and may change.
    package func encode(to writer: inout BinaryWriter) {
        writer.text(name)
        writer.i64(line)
        writer.list(attributes) {
            $0.text($1.name)
            $0.text($1.value)
        }
        writer.text(text)
        writer.list(children) { $1.encode(to: &$0) }
    }

    package init(from reader: inout BinaryReader) throws {
        (name, line) = try (reader.text(), reader.i64())
        attributes = try reader.list(limit: .max) { try Attribute(name: $0.text(), value: $0.text()) }
        text = try reader.text()
        children = try reader.list(limit: .max, XML.init(from:))
    }
}
