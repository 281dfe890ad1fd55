import VaultBasics
import VaultCrypto

/// One node of the membership chain, which starts an epoch. Only `EntryGraph` can say whether it is valid.
package struct Entry: Sendable {
    package static let sizeLimit = 256 << 10
    static let formatOneSizeLimit = 64 << 10
    /// The most parents, boxes, older keys, cuts or closed invitations that one entry may list.
    package static let listLimit = 512

    package let format: Int
    /// In order. Format 1 has one at most.
    package let parents: [Head]
    package let time: Timestamp
    /// A device, an invitation or a paper key.
    package let author: ID<Device>
    /// The entries that gave the author its keys and its role. Format 1 leaves them to be looked up.
    package var key = Head.none
    package var appointment = Head.none
    package var change: Change
    /// Invitations that have expired or are withdrawn.
    package var closed: [ID<Device>] = []
    /// A hash of the devices and invitations that `boxes` are for.
    var audience = Digest.zero
    /// The entry of the paper key that has a box too.
    var recovery = Head.none
    /// The epoch's seed, or in format 1 its key, for each recipient.
    var boxes: [Bytes] = []
    /// A hash of the epoch's key, so that the author cannot give two devices different keys.
    var check = Bytes(zeros: 16)
    /// The keys of earlier epochs, sealed under this one.
    var olderKeys: [(epoch: Head, sealed: Bytes)] = []
    var sealedLabel = Bytes()

    package init(format: Int, parents: [Head], time: Timestamp, author: ID<Device>, change: Change) {
        (self.format, self.parents, self.time, self.author, self.change) = (format, parents, time, author, change)
    }

    package var number: Int { (parents.last?.number ?? 0) + 1 }

    /// Ties what is sealed in the entry to its place in the chain.
    var context: Bytes {
        associatedData(.epoch) {
            $0.i64(number)
            $0.raw(format == 1 ? previous.digest.bytes : Digest(of: parents.flatMap(\.digest.bytes)[...]).bytes)
        }
    }

    private var previous: Head { parents.first ?? .none }

    var encoded: Bytes {
        BinaryWriter.encode { writer in
            writer.raw(Signed.Kind.membership.header(format: format))
            writer.i64(number)
            if format == 1 { writer.raw(previous.digest.bytes) } else { writer.list(parents) { $0.head($1) } }
            writer.time(time)
            writer.raw(author.bytes)
            if format > 1 { [key, appointment].forEach { writer.head($0) } }
            change.encode(to: &writer, format: format)
            writer.list(closed) { $0.raw($1.bytes) }
            if format > 1 {
                writer.raw(audience.bytes)
                writer.head(recovery)
            }
            writer.list(boxes) { $0.counted($1) }
            writer.raw(check)
            if format == 1 {
                writer.counted(olderKeys.first?.sealed ?? [])
            } else {
                writer.list(olderKeys) {
                    $0.head($1.epoch)
                    $0.counted($1.sealed)
                }
            }
            writer.counted(sealedLabel)
        }
    }

    package init(_ signed: Signed) throws {
        var reader = signed.reader
        let number = try reader.i64()
        format = signed.format
        guard signed.bytes.count <= (format == 1 ? Self.formatOneSizeLimit : Self.sizeLimit),
            (1...EntryGraph.countLimit).contains(number)
        else { throw reader.malformed }
        if format == 1 {
            parents = [Head(number: number - 1, digest: try reader.digest())].filter { $0 != .none }
        } else {
            parents = try reader.list(limit: Self.listLimit) { try $0.head() }
        }
        (time, author) = try (reader.time(), reader.id())
        if format > 1 { (key, appointment) = try (reader.head(), reader.head()) }
        change = try Change(from: &reader, format: format)
        closed = try reader.list(limit: format == 1 ? Chain.invitationLimit : Self.listLimit) { try $0.id() }
        if format > 1 { (audience, recovery) = try (reader.digest(), reader.head()) }
        (boxes, check) = try (reader.list(limit: Self.listLimit) { try $0.counted() }, reader.raw(16))
        if format == 1 {
            olderKeys = [(previous, try reader.counted())].filter { !$1.isEmpty }
        } else {
            olderKeys = try reader.list(limit: Self.listLimit) { try ($0.head(), $0.counted()) }
        }
        sealedLabel = try reader.counted()
        guard reader.isAtEnd, number == self.number, zip(parents, parents.dropFirst()).allSatisfy(<) else {
            throw reader.malformed
        }
    }
}
