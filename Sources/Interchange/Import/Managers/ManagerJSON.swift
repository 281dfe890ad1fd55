import VaultBasics

/// The reader of one password manager's JSON.
protocol ManagerJSON {
    /// How to get an attachment that the export only names.
    static var attachmentRemedy: String { get }

    /// Whether `document` has marks that only this manager writes.
    static func recognizes(_ document: JSONNode) throws -> Bool

    /// Writes each entry, and takes from `document` whatever it has dealt with.
    static func read(_ document: inout UnreadNodes, into output: EntryOutput) throws
}

extension ManagerJSON {
    static var attachmentRemedy: String { "save each from the manager, and store it with `vaultctl put`" }
}

/// A JSON document with the reader that it needs.
struct ManagerJSONSource: RecordSource {
    let reader: any ManagerJSON.Type
    let document: JSONNode

    func forEach(noting notes: ImportNotices, _ each: (Record) throws -> Void) throws {
        try lending(each) { each in
            let output = EntryOutput(noting: notes, each)
            var members = try UnreadNodes(document)
            try reader.read(&members, into: output)
            try output.skipRest(of: members)
            output.finish(attachments: reader.attachmentRemedy)
        }
    }
}
