import VaultBasics
import VaultSystem

/// The functions of libexpat, which is loaded at first use. They need no constant from its header.
struct Expat: @unchecked Sendable {
    typealias Pointer = UnsafeMutableRawPointer
    typealias Text = UnsafePointer<CChar>
    typealias OnStart = @convention(c) (Pointer, Text, UnsafePointer<Text?>) -> Void
    typealias OnEnd = @convention(c) (Pointer, Text) -> Void
    typealias OnText = @convention(c) (Pointer, Pointer?, Int32) -> Void
    typealias OnDoctype = @convention(c) (Pointer, Text?, Text?, Text?, Int32) -> Void

    /// Nil on a machine that lacks the library.
    static let shared = try? Expat()
    private static let blockSize = 32 << 10

    private let create: @convention(c) (Text) -> Pointer?
    private let free: @convention(c) (Pointer) -> Void
    private let setContext: @convention(c) (Pointer, Pointer) -> Void
    private let onElement: @convention(c) (Pointer, OnStart, OnEnd) -> Void
    private let onText: @convention(c) (Pointer, OnText) -> Void
    private let onDoctype: @convention(c) (Pointer, OnDoctype) -> Void
    private let feed: @convention(c) (Pointer, UnsafeRawPointer?, Int32, Int32) -> Int32
    private let stop: @convention(c) (Pointer, UInt8) -> Int32
    private let currentLine: @convention(c) (Pointer) -> Int
    private let errorCode: @convention(c) (Pointer) -> Int32
    private let describe: @convention(c) (Int32) -> Text?

    private init() throws {
        struct Missing: Error {}
        guard let library = SharedLibrary("libexpat.so.1") else { throw Missing() }
        create = try library.function("XML_ParserCreate", or: Missing())
        free = try library.function("XML_ParserFree", or: Missing())
        setContext = try library.function("XML_SetUserData", or: Missing())
        onElement = try library.function("XML_SetElementHandler", or: Missing())
        onText = try library.function("XML_SetCharacterDataHandler", or: Missing())
        onDoctype = try library.function("XML_SetStartDoctypeDeclHandler", or: Missing())
        feed = try library.function("XML_Parse", or: Missing())
        stop = try library.function("XML_StopParser", or: Missing())
        currentLine = try library.function("XML_GetCurrentLineNumber", or: Missing())
        errorCode = try library.function("XML_GetErrorCode", or: Missing())
        describe = try library.function("XML_ErrorString", or: Missing())
    }

    func parse(_ source: any ByteSource, into tree: TreeBuilder) throws -> XML {
        // The encoding that is named here overrides the one that the document declares.
        guard let parser = create("UTF-8") else {
            throw XML.SyntaxError(line: 1, problem: "the document does not fit in memory")
        }
        defer { free(parser) }
        var (block, linesAbove) = try Self.skipBlanks(in: source)
        (tree.line, tree.stop) = ({ [linesAbove] in linesAbove + currentLine(parser) }, { _ = stop(parser, 0) })
        setContext(parser, Unmanaged.passUnretained(tree).toOpaque())
        onElement(parser, { TreeBuilder.at($0).open($1, attributes: $2) }, { tree, _ in TreeBuilder.at(tree).close() })
        onText(parser) { TreeBuilder.at($0).add(UnsafeRawBufferPointer(start: $1, count: Int($2))) }
        onDoctype(parser) { tree, _, _, _, _ in TreeBuilder.at(tree).refuse("a DOCTYPE is not allowed") }
        while true {
            try tree.prepare(for: block.count)
            guard block.withUnsafeBytes({ feed(parser, $0.baseAddress, Int32($0.count), $0.isEmpty ? 1 : 0) }) == 1
            else { break }
            if block.isEmpty { return tree.root }
            // libexpat starts a tag or a comment afresh with each block, so blocks grow to keep a long one linear.
            block = try source.read(upTo: max(Self.blockSize, min(tree.undigested, 16 << 20)))[...]
        }
        // libexpat's messages are fixed texts, which hold nothing of the document.
        let reason = describe(errorCode(parser)).map(String.init(cString:)) ?? "unknown error"
        throw tree.failure ?? XML.SyntaxError(line: tree.line(), problem: "the XML is malformed: \(reason)")
    }

    /// XML allows nothing before its declaration, but a server may send white space to keep the connection open, and an
    /// editor may leave a blank line.
    private static func skipBlanks(in source: any ByteSource) throws -> (rest: ArraySlice<UInt8>, lines: Int) {
        var lines = 0
        while true {
            let block = try source.read(upTo: blockSize)
            let blanks = block.prefix { $0 <= .space }
            lines += blanks.count { $0 == .lineFeed }
            if block.isEmpty || blanks.count < block.count { return (block[blanks.endIndex...], lines) }
        }
    }
}
