import VaultBasics
import VaultCrypto

/// The valid entries of one account. An entry's validity depends on its own past alone, so it never changes.
package struct EntryGraph: Sendable {
    package static let countLimit = 2 * Chain.lengthLimit
    private static let sizeLimit = 128 << 20

    /// Each comes after its parents.
    package private(set) var links: [Link] = []
    /// The heads of the links that no other follows.
    private(set) var tips: Set<Head> = []
    /// The highest format of any entry.
    private(set) var format = 1
    private var byHead: [Head: Link] = [:]
    /// The links that bring in a device or an invitation, by its id.
    private var introductions: [ID<Device>: [Link]] = [:]
    private var formatTwo = LinkSet()
    private var size = 0

    package init() {}

    /// Whether the room that is left should be kept for admins, so that they can still revoke.
    package var isCrowded: Bool {
        links.count > Self.countLimit * 3 / 4 || size > Self.sizeLimit * 3 / 4 || tips.count > Entry.listLimit / 2
    }

    package subscript(head: Head) -> Link? { byHead[head] }

    /// Adds `bytes` if they are a valid entry whose parents are here. Otherwise it throws, and nothing changes.
    ///
    /// A reader that needs to know only who is in can do without `keepingBytes`.
    @discardableResult package mutating func add(_ bytes: Bytes, keepingBytes: Bool = true) throws -> Link {
        let signed = try Signed(.membership, reading: bytes)
        var entry = try Entry(signed)
        let head = Head(number: entry.number, of: bytes)
        if let known = byHead[head] { return known }
        let boxCount = entry.boxes.count
        if !keepingBytes { (entry.boxes, entry.olderKeys) = (Array(repeating: [], count: boxCount), []) }
        let (link, signer) = try place(entry, head: head, bytes: keepingBytes ? bytes : [])
        guard signed.isSigned(by: signer) else { throw Self.unauthorised }
        guard links.count < Self.countLimit, size + bytes.count <= Self.sizeLimit else { throw Chain.full }
        size += bytes.count
        insert(link)
        return link
    }

    /// The graph as it would be with `draft`, which is not yet sealed or signed.
    func previewing(_ draft: Entry) throws -> Self {
        var graph = self
        graph.insert(try place(draft, head: Head(number: draft.number, of: draft.encoded), bytes: []).link)
        return graph
    }

    private mutating func insert(_ link: Link) {
        links.append(link)
        byHead[link.head] = link
        tips.subtract(link.entry.parents)
        tips.insert(link.head)
        format = max(format, link.entry.format)
        if link.entry.format > 1 { formatTwo.insert(link) }
        if let id = link.change.device?.id ?? link.change.invitation?.id { introductions[id, default: []].append(link) }
    }

    /// Checks all of an entry but its signature, and returns the key that must have made that.
    private func place(_ entry: Entry, head: Head, bytes: Bytes) throws -> (link: Link, signer: VerifyingKey) {
        var past = LinkSet()
        for parent in entry.parents {
            guard let link = byHead[parent] else { throw Self.invalid("does not follow the one before") }
            past.formUnion(link.reach)
        }
        var (key, appointment) = (byHead[entry.key], byHead[entry.appointment])
        if entry.format == 1 {
            guard !past.intersects(formatTwo) else { throw Self.invalid("goes back to format 1") }
            key = introductions[entry.author]?.first(where: past.contains)
            appointment = entry.change.need == nil ? nil : key
            if let id = entry.change.device?.id ?? entry.change.invitation?.id,
                introductions[id]?.contains(where: past.contains) == true
            {
                throw Self.invalid("uses an id twice")
            }
        } else {
            guard links.isEmpty || entry.change == .upgrade || past.intersects(formatTwo),
                entry.closed.isEmpty || entry.change.need == .admin && appointment != nil,
                key?.head ?? .none == entry.key, appointment?.head ?? .none == entry.appointment,
                [key, appointment].allSatisfy({ $0.map(past.contains) ?? true })
            else { throw Self.unauthorised }
        }
        guard entry.parents.isEmpty == links.isEmpty, let signer = signer(of: entry, key: key, appointment: appointment)
        else {
            throw Self.unauthorised
        }
        return (
            Link(entry, head: head, bytes: bytes, index: links.count, past: past, key: key, appointment: appointment),
            signer
        )
    }

    private func signer(of entry: Entry, key: Link?, appointment: Link?) -> VerifyingKey? {
        let (change, author) = (entry.change, entry.author)
        guard let key else {
            guard links.isEmpty, case .found(let device) = change, device.id == author else { return nil }
            return device.membershipKey
        }
        if let invitation = key.change.invitation {
            guard case .join(let device) = change, invitation.id == author, appointment == nil,
                entry.time < invitation.expires, key.entry.format == entry.format,
                entry.format == 1 || device.id == device.id(under: key.head.digest.bytes)
            else { return nil }
            return invitation.signingKey
        }
        if let recovery = key.change.recoveryKey {
            guard recovery.id == author, appointment == nil else { return nil }
            guard let settlement = change.settlement else {
                return change.recoveryKey == nil ? nil : recovery.signingKey
            }
            let isNamed = settlement.newDevice.map { $0.id == $0.id(under: author.bytes) } ?? true
            return isNamed && !change.targets.contains(settlement.admin) ? recovery.signingKey : nil
        }
        guard let device = key.change.device, device.id == author, !change.targets.contains(author) else { return nil }
        if case .rekey(let new, _) = change {
            return new.id == author && appointment == nil ? device.membershipKey : nil
        }
        guard let need = change.need, let appointed = appointment?.appointed, appointed.device == author,
            appointed.role >= need
        else { return nil }
        // A merge grants nothing, so it takes no credential.
        return change == .merge ? device.signingKey : device.membershipKey
    }

    private static let unauthorised = invalid("is not signed by someone who may make it")
    static func invalid(_ flaw: String) -> VaultError { .damaged("a membership entry \(flaw)") }
}
