import VaultBasics

/// An element of an XML document. libexpat does the parsing.
package struct XML: Equatable {
    /// Why a document was refused. It names the line and never quotes it, as the line may hold a secret.
    package struct SyntaxError: Error {
        package let line: Int
        package let problem: String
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

    package func first(_ name: String) -> XML? { children.first { $0.name == name } }
    package func all(_ name: String) -> [XML] { children.filter { $0.name == name } }
    package func attribute(_ name: String) -> String? { attributes.first { $0.name == name }?.value }

    package static func escape(_ text: String) -> String {
        text.unicodeScalars.map { $0 == "&" ? "&amp;" : $0 == "<" ? "&lt;" : $0 == ">" ? "&gt;" : String($0) }.joined()
    }
}

extension XML {
    /// Parses one whole document in UTF-8. A document type is refused, so no entity can be defined.
    package init(parsing bytes: Bytes, depthLimit: Int, elementLimit: Int) throws(SyntaxError) {
        guard let expat = Expat.shared else { throw SyntaxError(line: 1, problem: "libexpat could not be loaded") }
        // XML allows nothing before its declaration, but a server may send white space to keep the connection open,
        // and an editor may leave a blank line.
        let blanks = bytes.prefix { $0 <= .space }
        self = try expat.parse(
            bytes[blanks.endIndex...], linesAbove: blanks.count { $0 == .lineFeed }, depthLimit: depthLimit,
            elementLimit: elementLimit)
    }

    /// Returns nil unless `bytes` are one whole document, within the limits on a server's reply.
    package init?(parsing bytes: Bytes) {
        try? self.init(parsing: bytes, depthLimit: Self.depthLimit, elementLimit: Self.elementLimit)
    }
}
