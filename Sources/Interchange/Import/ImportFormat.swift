import VaultBasics
import VaultSystem

package enum ImportFormat: String, CaseIterable, Sendable, CustomStringConvertible {
    case dotenv
    case csv
    case json
    case bitwarden
    case keePassXML = "keepass-xml"
    case onePassword = "1password"
    case protonPass = "protonpass"
    case dashlane
    case enpass
    case keeper
    case roboForm = "roboform"
    case directory
    case pass

    package var description: String { rawValue }

    /// The reader of a manager's JSON. Each of these managers writes CSV too.
    private var jsonReader: (any ManagerJSON.Type)? {
        switch self {
        case .onePassword: OnePassword.self
        case .protonPass: ProtonPass.self
        case .dashlane: Dashlane.self
        case .enpass: Enpass.self
        case .keeper: Keeper.self
        default: nil
        }
    }

    /// `spool` is empty, and is for whatever the reader must come back to.
    static func read(
        _ open: @escaping () throws -> any ByteSource, fileName: String, as format: Self?, encoding: String?,
        spool: Spool
    ) throws -> (Self, any RecordSource) {
        let start = try open().read(upTo: Encryption.searchLimit)
        // Telling the format splits this much text into lines and cells.
        try Memory.require(64 * start.count)
        if let encryption = Encryption.starting(start) { throw encryption.error }
        try OtherFile.refuse(start, named: fileName)
        var head = start
        do {
            let input = try encoding.map { try TextInput(open: open, encoding: $0) } ?? TextInput(open: open)
            head = try input.read().read(upTo: CSVHeader.searchLimit)
            if let encryption = Encryption.starting(head) { throw encryption.error }
            return try read(input, head: head, fileName: fileName, as: format, spool: spool)
        } catch let error as VaultError where error.kind == .usage {
            // Encryption explains a file that cannot be parsed, such as YAML or INI from sops, better than a line does.
            guard CSVHeader(in: head) == nil, !isXML(head),
                let encryption = Encryption.ofFile(head, named: fileName)
            else { throw error }
            throw encryption.isConclusive
                ? encryption.error : error.advising("\(error.remedy); or else \(encryption.explanation)")
        }
    }

    private static func read(_ input: TextInput, head: Bytes, fileName: String, as asked: Self?, spool: Spool) throws
        -> (Self, any RecordSource)
    {
        let (found, source): (Self, any RecordSource)
        var suspected = Encryption.suggested(by: fileName)
        var format = try asked ?? detect(head, fileName: fileName.lowercased())
        if format.jsonReader != nil { format = head.trimmed.first == UInt8(ascii: "{") ? .json : .csv }
        if format != .keePassXML, isXML(head) {
            throw VaultError(.usage, "this is XML, not \(asked ?? format)", remedy: "leave out --format")
        }
        switch format {
        case .dotenv: (found, source) = (.dotenv, try DotenvSource(input, spool: spool))
        case .keePassXML: (found, source) = (.keePassXML, KeePassSource(try KeePassFile(input, spool: spool)))
        case .csv, .roboForm, .onePassword, .protonPass, .dashlane, .enpass, .keeper:
            let header = CSVHeader(in: head)
            if let table = HeaderlessCSV(in: head, header: header, asked: asked) {
                (found, source) = (table.format, table.source(input, isGuess: asked != table.format))
            } else {
                (found, source) = (asked ?? .csv, try CSVSource(input, header: header, asked: asked))
            }
        case .json, .bitwarden:
            try input.read().copy(to: spool)
            let document = try JSONNode.document(in: spool)
            if let known = try readManager(document, as: asked) {
                (found, source) = known
                break
            }
            suspected = try Encryption.ofJSON(head) ?? (document["encrypted"]?.bool == true ? .unknown : suspected)
            if let suspected, suspected.isConclusive { throw suspected.error }
            (found, source) = (.json, try JSONSource(document))
        case .directory, .pass:
            throw VaultError(.usage, "this is not a directory", remedy: "name one, or leave out --format")
        }
        return (found, AnnotatedSource(source: source, notice: input.notice, suspected: suspected))
    }

    /// Returns nil for JSON that is to be read by path.
    private static func readManager(_ document: JSONNode, as asked: Self?) throws -> (Self, any RecordSource)? {
        if try asked == .bitwarden || asked == nil && BitwardenSource.recognizes(document) {
            return (.bitwarden, try BitwardenSource(document))
        }
        let format = try asked ?? allCases.first { try $0.jsonReader?.recognizes(document) == true }
        guard let format, let reader = format.jsonReader else { return nil }
        // sops keeps the keys of a document, so an export that it has encrypted is still recognized.
        if try document["sops"]?["mac"] != nil { throw Encryption.sops.error }
        return (format, ManagerJSONSource(reader: reader, document: document))
    }

    private static func isXML(_ head: Bytes) -> Bool {
        ["<?xml", "<KeePassFile", "<!DOCTYPE KeePassFile"].contains { head.trimmed.starts(with: $0.utf8) }
            || head.trimmed.starts(with: "<!--".utf8) && head.holds("<KeePassFile")
    }

    private static func detect(_ head: Bytes, fileName: String) throws -> Self {
        if isXML(head) { return .keePassXML }
        let lines = head.split { $0 == .lineFeed || $0 == .carriageReturn }.map(\.trimmed)
            .filter { !$0.isEmpty && $0.first != .hash }
        let isNamedCSV = fileName.hasSuffix(".csv") || fileName.hasSuffix(".tsv")
        guard let first = lines.first else { return .dotenv }
        if !isNamedCSV, "{[".utf8.contains(first[first.startIndex]) { return .json }
        if !isNamedCSV, Dotenv.startsAssignment(first), !CSVHeader.namesSeparator(first) { return .dotenv }
        if CSVHeader(in: head) != nil || HeaderlessCSV(in: head, header: nil, asked: nil) != nil { return .csv }
        // No format fits. Choose the likeliest, since its parser gives the most useful error.
        if Dotenv.startsAssignment(first) { return .dotenv }
        if isNamedCSV { return "{".utf8.contains(first[first.startIndex]) ? .json : .csv }
        if fileName.hasSuffix(".json") { return .json }
        if fileName.hasSuffix(".env") || lines.contains(where: Dotenv.startsAssignment) { return .dotenv }
        if first.contains(where: CSVHeader.separators.contains) { return .csv }
        throw VaultError(
            .usage, "this is not dotenv, JSON, or CSV with a header",
            remedy: "name the format with --format to see the line at fault; `vaultctl put` stores any file whole")
    }
}

/// Adds the warnings about the file as a whole: its encoding, and signs that it may be encrypted.
private struct AnnotatedSource: RecordSource {
    let source: any RecordSource
    let notice: Notice?
    let suspected: Encryption?

    func forEach(noting notes: ImportNotices, _ each: (Record) throws -> Void) throws {
        if let notice { notes.warnings.add(notice.place, notice.text) }
        if let suspected {
            notes.holdsCiphertext = true
            notes.warnings.add(.whole, "imported as it is, though " + suspected.explanation)
        }
        try source.forEach(noting: notes, each)
    }
}
