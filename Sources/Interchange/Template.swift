import VaultBasics

/// Bytes with references in them: `{{ vault:NAME }}` or `{{ vault:NAME#FIELD }}`, where the name is an `ItemPath`.
///
/// All else passes through as it is, other programs' `{{ ... }}` included.
package struct Template {
    package struct Reference: Equatable, Sendable {
        package let name: String
        package let field: String?
        package let line: Int
        /// Where it is in the template, with its braces.
        package let range: Range<Int>
    }

    package static let sizeLimit = 64 << 20
    package static let referenceLimit = 100_000
    /// Room for the longest name and field, in any normalization.
    private static let spellingLimit = 8192
    private static let scheme = "vault:".bytes

    package let references: [Reference]
    private let bytes: Bytes

    /// Finds the references in `bytes`, whose first line has the number `line`. An error does not name the file.
    package init(_ bytes: Bytes, line: Int = 1) throws {
        guard bytes.count <= Self.sizeLimit else {
            throw VaultError(.usage, "a template can have at most 64 MiB", remedy: "check the path")
        }
        var references: [Reference] = []
        var line = line
        var position = 0
        while position < bytes.count {
            if bytes[position] == .lineFeed { line += 1 }
            guard bytes[position] == .openingBrace,
                let reference = try Self.reference(in: bytes[position...], line: line)
            else {
                position += 1
                continue
            }
            guard references.count < Self.referenceLimit else {
                throw VaultError.malformed(
                    .line(line), "a template can have at most 100,000 references", remedy: "split it")
            }
            references.append(reference)
            position = reference.range.upperBound
        }
        // Such a file would otherwise come out unfilled, as if all were well.
        if references.isEmpty, bytes.contains(0), bytes.holds("v\0a\0u\0l\0t\0:") {
            throw VaultError(.usage, "the template is in UTF-16", remedy: "save it as UTF-8")
        }
        self.bytes = bytes
        self.references = references
    }

    /// Writes the template with `values[i]` for `references[i]`. Values are not searched for references.
    package func fill(with values: [Bytes], to sink: any ByteSink) throws {
        precondition(values.count == references.count)
        var position = 0
        for (reference, value) in zip(references, values) {
            try sink.write(bytes[position..<reference.range.lowerBound])
            try sink.write(value)
            position = reference.range.upperBound
        }
        try sink.write(bytes[position...])
    }

    /// Splits `NAME#FIELD` at its last `#`, or returns nil if the field has gone missing.
    ///
    /// A final `#` is how a name that holds one asks for its value. After any other name, it is a mistake.
    package static func split(_ spelling: String) -> (name: String, field: String?)? {
        let bytes = spelling.bytes
        guard let hash = bytes.lastIndex(of: .hash) else { return (spelling, nil) }
        let (name, field) = (bytes[..<hash], bytes[(hash + 1)...])
        guard !field.isEmpty else { return name.contains(.hash) ? (name.string, nil) : nil }
        return (name.string, field.string)
    }

    /// The reference that `text` starts with, if it starts as one.
    private static func reference(in text: ArraySlice<UInt8>, line: Int) throws -> Reference? {
        guard text.dropFirst().first == .openingBrace else { return nil }
        // The two bytes of a no-break space count too, or a reference copied from a web page would stay unfilled.
        let inside = text.dropFirst(2).drop { $0 == .space || $0 == .tab || $0 == 0xc2 || $0 == 0xa0 }
        guard inside.starts(with: scheme) else { return nil }
        func malformed(_ flaw: String, remedy: String = "write {{ vault:NAME }} or {{ vault:NAME#FIELD }}")
            -> VaultError
        {
            .malformed(.line(line), "a reference \(flaw)", remedy: remedy)
        }

        let rest = inside.dropFirst(scheme.count).prefix(spellingLimit)
        let end = rest.indices.dropLast().first {
            rest[$0] == .lineFeed || rest[$0] == .openingBrace && rest[$0 + 1] == .openingBrace
                || rest[$0] == .closingBrace && rest[$0 + 1] == .closingBrace
        }
        guard let end, rest[end] == .closingBrace else { throw malformed("is not closed with }}") }
        let spelling = rest[..<end].trimmed
        guard String(utf8: spelling) != nil else { throw malformed("is not UTF-8 text", remedy: "save it as UTF-8") }

        guard let (name, field) = split(spelling.string) else {
            guard spelling.count > 1 else { throw malformed("has no name") }
            throw malformed(
                "has no field after its #", remedy: "name a field; if the # is part of the name, add another after it")
        }
        guard !name.isEmpty else { throw malformed("has no name") }
        return Reference(name: name, field: field, line: line, range: text.startIndex..<end + 2)
    }
}

extension UInt8 {
    fileprivate static let openingBrace = UInt8(ascii: "{")
    fileprivate static let closingBrace = UInt8(ascii: "}")
}
