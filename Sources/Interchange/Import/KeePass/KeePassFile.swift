import VaultBasics
import VaultSystem
import XMLTree

/// KeePass's XML, parsed once. Its groups and `Meta` are in memory, and its entries in a spool, since a group's name and
/// the recycle bin's id may come after them.
final class KeePassFile {
    struct Group {
        var name = ""
        var id: String?
        var line = 0
        var hasNotes = false
        /// Where its entries are in the spool. Those that follow each other share a range.
        fileprivate var entries: [Range<Int>] = []
        var groups: [Group] = []
    }

    /// The limits on what is in memory at once, which is one entry and `Meta`. An entry has about 50 elements, and as
    /// many again for each version in its history.
    private static let elementLimit = 5_000_000
    private static let sizeLimit = 128 << 20

    private(set) var meta: XML?
    private let entries: Spool
    /// The groups that have not ended yet, after one that stands for `Root`. Each is added once it has something in it.
    private var open = [Group()]
    private var groupCount = 0
    private var retained = RetainedText()

    var groups: [Group] { open[0].groups }

    init(_ input: TextInput, spool: Spool) throws {
        entries = spool
        try XML.loadParser(toRead: "KeePass's XML")
        let file: XML
        do {
            file = try XML(
                reading: input.read(), depthLimit: JSON.depthLimit, elementLimit: Self.elementLimit,
                sizeLimit: Self.sizeLimit, taking: take)
        } catch let error as XML.SyntaxError {
            throw VaultError.malformed(
                .line(error.line), error.problem,
                remedy: error.isTooLarge
                    ? "take out the large attachments, or split the database"
                    : "export it again, as in `keepassxc-cli export FILE`")
        }
        guard file.isCalled("KeePassFile") else {
            throw VaultError(
                .usage, "this is XML, but not the export of KeePass 2 or KeePassXC",
                remedy: "export it as CSV; for a KeePass 1 or KeePassX database, open it in KeePassXC first")
        }
        try Self.check(file)
        meta = file.first("Meta")
    }

    func forEachEntry(of group: Group, _ each: (XML) throws -> Void) throws {
        for range in group.entries {
            var offset = range.lowerBound
            while offset < range.upperBound {
                var reader = try entries.reader(at: &offset)
                try each(XML(from: &reader))
            }
        }
    }

    /// Takes an entry or a group out of the tree, as well as what there may be many of and is not imported.
    private func take(_ element: XML, below parents: ArraySlice<XML>) throws -> Bool {
        guard parents.first?.isCalled("KeePassFile") == true else { return true }
        let isUnused = parents.last?.isCalled("DeletedObjects") == true || parents.last?.isCalled("CustomIcons") == true
        if isUnused, parents.count == 3 {
            try Self.check(element)
            return true
        }
        let depth = parents.count - 2
        guard element.isCalled("Group") || element.isCalled("Entry") && depth > 0,
            parents.dropFirst().first?.isCalled("Root") == true,
            parents.dropFirst(2).allSatisfy({ $0.isCalled("Group") })
        else { return false }
        try Self.check(element)
        while open.count <= depth { open.append(Group()) }
        if element.isCalled("Group") { try addGroup(element, at: depth) } else { try addEntry(element, at: depth) }
        return true
    }

    private func addGroup(_ element: XML, at depth: Int) throws {
        try ImportPlan.checkRoom(after: groupCount, "groups")
        groupCount += 1
        var group = open.count > depth + 1 ? open.removeLast() : Group()
        (group.name, group.id, group.line) = (element["Name"] ?? "", element["UUID"]?.trimmed, element.line)
        try retained.add(group.name, group.id)
        group.hasNotes = element["Notes"]?.isEmpty == false
        try Memory.require(forElementOf: 64, count: open[depth].groups.count, capacity: open[depth].groups.capacity)
        open[depth].groups.append(group)
    }

    private func addEntry(_ element: XML, at depth: Int) throws {
        var start = entries.count
        try entries.add(element.encode)
        if open[depth].entries.last?.upperBound == start { start = open[depth].entries.removeLast().lowerBound }
        try Memory.require(forElementOf: 16, count: open[depth].entries.count, capacity: open[depth].entries.capacity)
        open[depth].entries.append(start..<entries.count)
    }

    /// Refuses too many combining marks, and values that are still encrypted as they are inside a database.
    private static func check(_ element: XML) throws {
        let place = InputLocation.line(element.line)
        try element.name.checkCombiningMarks(at: place)
        try element.text.checkCombiningMarks(at: place)
        for attribute in element.attributes {
            try attribute.name.checkCombiningMarks(at: place)
            try attribute.value.checkCombiningMarks(at: place)
        }
        guard !KeePassSource.isTrue(element.attribute("Protected")) || element.text.isEmpty else {
            throw VaultError.malformed(
                place, "a value is still encrypted, so this is the inside of a database and not an export",
                remedy: "export it, as in `keepassxc-cli export FILE | vaultctl import -`")
        }
        for child in element.children { try check(child) }
    }
}
