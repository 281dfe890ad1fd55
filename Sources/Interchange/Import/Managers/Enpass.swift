import VaultBasics
import VaultCrypto
import VaultSystem

/// Enpass's JSON, which holds its attachments too, and the rows of its CSV.
enum Enpass: ManagerJSON {
    private typealias Folders = [String: (title: String, parent: String)]

    static func recognizes(_ document: JSONNode) throws -> Bool {
        try document["items"]?.list?.contains { _, item in
            try item["template_type"] != nil && item["category"] != nil && item["title"] != nil
        } ?? false
    }

    static func read(_ document: inout UnreadNodes, into output: EntryOutput) throws {
        var (folders, retained) = (Folders(), RetainedText())
        try document.list("folders")?.forEach { _, node in
            var folder = UnreadMembers(try node.parsed())
            guard let id = folder.text("uuid"), !id.isEmpty else { return }
            try ImportPlan.checkRoom(after: folders.count, "folders")
            try Memory.require(forElementOf: 48, count: folders.count, capacity: folders.capacity)
            folders[id] = (folder.text("title") ?? "", folder.text("parent_uuid") ?? "")
            try retained.add(id, folders[id]?.title, folders[id]?.parent)
        }
        document.drop("custom_icons")
        try output.write(document.list("items")) { item, entry in
            guard !item.isSet("trashed") else { return false }
            let ids = item.list("folders").prefix(Record.fieldLimit + 2).compactMap(\.text)
            entry.folders = ids.first.map { path(to: $0, in: folders) } ?? []
            for id in ids.dropFirst() { entry.note("folder", ManagerEntry.path(path(to: id, in: folders))) }
            try read(&item, into: &entry, noting: output.notes)
            return true
        }
    }

    /// The limit on depth also ends a circle of parents.
    private static func path(to id: String, in folders: Folders) -> [String] {
        sequence(first: folders[id]) { $0.flatMap { folders[$0.parent] } }.prefix(JSON.depthLimit)
            .compactMap { $0?.title }.reversed()
    }

    private static func read(_ item: inout UnreadMembers, into entry: inout ManagerEntry, noting notes: ImportNotices)
        throws
    {
        entry.title = item.text("title") ?? ""
        entry.add(.notes, item.text("note"))
        for var field in item.objects("fields") {
            let (key, text) = (field.text("label") ?? "", field.take("value")?.text)
            guard !field.isSet("deleted") else {
                if text?.isEmpty == false { notes.skipped.add(entry.place, "the deleted field \(key.quoted)") }
                continue
            }
            let type = field.text("type")
            switch type {
            case "section": entry.section = key
            case "password": entry.addPassword(text, or: key)
            case "username": entry.add(.username, text)
            case "url": entry.add(.url, text)
            case "totp": entry.add(.totp, text)
            case "email" where entry.email?.isEmpty ?? true: entry.email = text
            default: entry.add(key.isEmpty ? type ?? "" : key, text)
            }
            entry.note((type == "password" ? "password" : key) + "History", field.take("history")?.text)
        }
        for var file in item.objects("attachments") {
            let bytes = try file.text("data").map { try Base64.attachment($0, at: entry.place) }
            entry.attachments.append((file.text("name") ?? "", bytes))
        }
        entry.note("type", item.text("category"))
        for flag in ["favorite", "archived"] { entry.note(flag, item.isSet(flag) ? "true" : nil) }
        entry.note("created", time: item.text("createdAt"))
        entry.note("modified", time: item.text("updated_at"))
        item.drop("uuid", "icon", "subtitle", "template_type", "auto_submit")
    }

    /// Under the header of version 5, a row has a title, pairs of label and value, and a note.
    static func record(pairs cells: [String], at place: InputLocation) throws -> Record {
        var record = Record(place, title: cells[0].trimmed)
        var rest = cells.dropFirst()
        while rest.last?.isEmpty == true { rest.removeLast() }
        while let key = rest.popFirst() {
            guard let value = rest.popFirst() else {
                // A name whose value is empty would also be left over here, but then two empty cells follow it.
                let isEmptyField = cells.count - rest.startIndex >= 2 && ColumnRole(heading: key) != nil
                if !isEmptyField { try record.add(ColumnRole.notes.rawValue, key) }
                break
            }
            if ColumnRole(heading: key) == .password, record.size == 0 {
                record.content = .bytes(value.bytes)
            } else if !value.isEmpty || ColumnRole(heading: key) == nil && !key.isEmpty {
                try record.add(ColumnRole.fieldKey(for: key), value)
            }
        }
        return record
    }

    /// Version 6 may leave out the note, and puts `*` before the label of a hidden value.
    static func read(row cells: [String], into entry: inout ManagerEntry) {
        entry.title = cells[0]
        let end = cells.lastIndex { !$0.isEmpty } ?? 0
        for index in stride(from: 1, through: end, by: 2) {
            let label = isHidden(cells[index]) ? cells[index].utf8.dropFirst().string : cells[index]
            let role = ColumnRole.simplified(label) == "onetimecode" ? .totp : ColumnRole(heading: label)
            if index == end {
                // This is the note, unless it is a label whose value is empty.
                if end + 1 == cells.count || role == nil { entry.add(.notes, cells[index]) }
            } else if role == .password {
                entry.addPassword(cells[index + 1], or: label)
            } else if let role, ColumnRole.fields.contains(role) {
                entry.add(role, cells[index + 1])
            } else if ColumnRole.simplified(label) == "email", entry.email?.isEmpty ?? true {
                entry.email = cells[index + 1]
            } else {
                entry.add(label, cells[index + 1])
            }
        }
    }

    /// Whether these rows are Enpass's. One login alone could be a header, unless every entry has a hidden value.
    static func recognizes(rows: [[String]], mayHaveHeader: Bool) -> Bool {
        // Where Enpass has values, a header has more headings.
        let isHeader = { (row: [String]) in
            stride(from: 2, to: row.count, by: 2).contains { ColumnRole(heading: row[$0]) != nil }
                && !labels(of: row).contains(where: isHidden)
        }
        let titles = rows.filter { isLogin($0) && !(mayHaveHeader && isHeader($0)) }.map { $0[0].bytes }
        let isMarked = { (row: [String]) in row.count { !$0.isEmpty } <= 2 || labels(of: row).contains(where: isHidden)
        }
        return Set(titles).count > 1 || !titles.isEmpty && rows.allSatisfy(isMarked)
    }

    /// Whether the row has the label `Password` and another of a login's, each before a value.
    static func isLogin(_ row: [String]) -> Bool {
        let labels = labels(of: row)
        return labels.contains { ["Password".bytes, "*Password".bytes].contains($0.bytes) }
            && ColumnRole(heading: row[0]) == nil
            && labels.count { ColumnRole(heading: $0) != nil || ColumnRole.simplified($0) == "email" } >= 2
    }

    private static func labels(of row: [String]) -> [String] {
        stride(from: 1, to: row.count - 1, by: 2).map { row[$0] }
    }

    private static func isHidden(_ label: String) -> Bool { label.utf8.first == UInt8(ascii: "*") }
}
