import VaultBasics
import VaultSystem

/// Builds the elements from libexpat's events.
final class TreeBuilder {
    /// How many elements, and how many bytes of names, attributes and text.
    private typealias Amount = (elements: Int, bytes: Int)

    var line: () -> Int = { 1 }
    var stop: () -> Void = {}
    private(set) var failure: (any Error)?
    /// How many bytes libexpat has been given since its last event. It may be holding them all.
    private(set) var undigested = 0
    /// The open elements, after one that stands for the document.
    private var stack = [XML(name: "", line: 0, attributes: [])]
    private var held: Amount = (0, 0)
    /// What was held when each open element began.
    private var heldBefore: [Amount] = []
    private let depthLimit: Int
    private let limit: Amount
    private let take: XML.Taker

    init(depthLimit: Int, elementLimit: Int, sizeLimit: Int, take: @escaping XML.Taker) {
        (self.depthLimit, limit, self.take) = (depthLimit, (elementLimit, sizeLimit), take)
    }

    static func at(_ pointer: Expat.Pointer) -> TreeBuilder { Unmanaged.fromOpaque(pointer).takeUnretainedValue() }

    /// The outermost element, once libexpat has accepted the whole document.
    var root: XML { stack[0].children[0] }

    /// Throws unless there is room for what `size` more bytes of the document may bring.
    func prepare(for size: Int) throws {
        guard max(held.bytes, undigested) <= limit.bytes else {
            throw XML.SyntaxError(
                line: line(), problem: "over \(limit.bytes.asSize) would be in memory at once", isTooLarge: true)
        }
        undigested += size
        // Four bytes can be an element. Any list or text may double, and whoever takes an element may copy it.
        try Memory.require(32 * undigested + 128 * held.elements + 4 * held.bytes)
    }

    /// Makes the parse fail.
    func refuse(_ problem: String) { fail(XML.SyntaxError(line: line(), problem: problem)) }

    /// `list` has each attribute's name and then its value, and ends with null.
    func open(_ name: Expat.Text, attributes list: UnsafePointer<Expat.Text?>) {
        var attributes: [XML.Attribute] = []
        while let name = list[2 * attributes.count], let value = list[2 * attributes.count + 1] {
            attributes.append(XML.Attribute(name: String(cString: name), value: String(cString: value)))
        }
        let element = XML(name: String(cString: name), line: line(), attributes: attributes)
        heldBefore.append(held)
        held.elements += 1
        held.bytes += attributes.reduce(element.name.utf8.count) { $0 + $1.name.utf8.count + $1.value.utf8.count }
        undigested = 0
        if stack.count > depthLimit { refuse("elements nest more than \(depthLimit) deep") }
        if held.elements > limit.elements { refuse("there are more than \(limit.elements) elements") }
        stack.append(element)
    }

    func add(_ text: UnsafeRawBufferPointer) {
        held.bytes += text.count
        undigested = 0
        stack[stack.count - 1].text += String(decoding: text, as: UTF8.self)
    }

    func close() {
        let (element, before) = (stack.removeLast(), heldBefore.removeLast())
        let parent = stack.count - 1
        do {
            guard failure == nil, parent > 0, try take(element, stack.dropFirst()) else {
                return stack[parent].children.append(element)
            }
            held = (before.elements, before.bytes - stack[parent].text.utf8.count)
            stack[parent].text = ""
        } catch { fail(error) }
    }

    private func fail(_ error: any Error) {
        failure = failure ?? error
        stop()
    }
}
