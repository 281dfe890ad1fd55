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

    func parse(_ bytes: ArraySlice<UInt8>, linesAbove: Int, depthLimit: Int, elementLimit: Int) throws(XML.SyntaxError)
        -> XML
    {
        // The encoding that is named here overrides the one that the document declares.
        guard let size = Int32(exactly: bytes.count), let parser = create("UTF-8") else {
            throw XML.SyntaxError(line: 1, problem: "the document does not fit in memory")
        }
        defer { free(parser) }
        let tree = TreeBuilder(
            depthLimit: depthLimit, elementLimit: elementLimit, line: { linesAbove + currentLine(parser) },
            stop: { _ = stop(parser, 0) })
        setContext(parser, Unmanaged.passUnretained(tree).toOpaque())
        onElement(parser, { TreeBuilder.at($0).open($1, attributes: $2) }, { tree, _ in TreeBuilder.at(tree).close() })
        onText(parser) { TreeBuilder.at($0).add(UnsafeRawBufferPointer(start: $1, count: Int($2))) }
        onDoctype(parser) { tree, _, _, _, _ in TreeBuilder.at(tree).refuse("a DOCTYPE is not allowed") }
        let isWhole = bytes.withUnsafeBytes { feed(parser, $0.baseAddress, size, 1) } == 1
        if isWhole, let root = tree.stack[0].children.first { return root }
        // libexpat's messages are fixed texts, which hold nothing of the document.
        let reason = describe(errorCode(parser)).map(String.init(cString:)) ?? "unknown error"
        throw tree.refusal ?? XML.SyntaxError(line: tree.line(), problem: "the XML is malformed: \(reason)")
    }
}

/// Builds the elements from libexpat's events.
private final class TreeBuilder {
    /// The open elements, after one that stands for the document.
    private(set) var stack = [XML(name: "", line: 0, attributes: [])]
    private(set) var refusal: XML.SyntaxError?
    let line: () -> Int
    private let stop: () -> Void
    private let depthLimit: Int
    private let elementLimit: Int
    private var count = 0

    init(depthLimit: Int, elementLimit: Int, line: @escaping () -> Int, stop: @escaping () -> Void) {
        (self.depthLimit, self.elementLimit, self.line, self.stop) = (depthLimit, elementLimit, line, stop)
    }

    static func at(_ pointer: Expat.Pointer) -> TreeBuilder { Unmanaged.fromOpaque(pointer).takeUnretainedValue() }

    /// Makes the parse fail.
    func refuse(_ problem: String) {
        refusal = refusal ?? XML.SyntaxError(line: line(), problem: problem)
        stop()
    }

    /// `list` has each attribute's name and then its value, and ends with null.
    func open(_ name: Expat.Text, attributes list: UnsafePointer<Expat.Text?>) {
        var attributes: [XML.Attribute] = []
        while let name = list[2 * attributes.count], let value = list[2 * attributes.count + 1] {
            attributes.append(XML.Attribute(name: String(cString: name), value: String(cString: value)))
        }
        count += 1
        if stack.count > depthLimit { refuse("elements nest more than \(depthLimit) deep") }
        if count > elementLimit { refuse("there are more than \(elementLimit) elements") }
        stack.append(XML(name: String(cString: name), line: line(), attributes: attributes))
    }

    func add(_ text: UnsafeRawBufferPointer) { stack[stack.count - 1].text += String(decoding: text, as: UTF8.self) }

    func close() {
        let element = stack.removeLast()
        stack[stack.count - 1].children.append(element)
    }
}
