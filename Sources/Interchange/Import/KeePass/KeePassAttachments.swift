import VaultBasics
import VaultCrypto
import VaultSystem
import XMLTree

/// The attachments in KeePass's XML. Each stands in its entry, or in a pool that entries refer to by number.
///
/// KeePassXC fills the pool only for some databases, so a reference may lead nowhere.
final class KeePassAttachments {
    /// The limit on all attachments together, once they are unpacked. One that is used twice counts twice.
    private static let sizeLimit = 256 << 20

    private let pool: [String: XML]
    /// What has been unpacked, by its text. An import reads its input several times.
    private var unpacked: [String: Bytes] = [:]
    private var room = sizeLimit

    init(_ binaries: XML?) {
        pool = Dictionary((binaries?.all("Binary") ?? []).map { ($0.attribute("ID") ?? "", $0) }) { first, _ in first }
    }

    func startReading() { room = Self.sizeLimit }

    /// The content of an entry's element `Binary`, or nil if the export lacks it.
    func bytes(of binary: XML) throws -> Bytes? {
        guard let value = binary.first("Value"), let data = value.attribute("Ref").map({ pool[$0] }) ?? value else {
            return nil
        }
        let place = InputLocation.line(data.line)
        try Memory.require(4 * data.text.utf8.count)
        var bytes = try Base64.attachment(data.text, at: place)
        if KeePassSource.isTrue(data.attribute("Compressed")), !bytes.isEmpty {
            bytes = try unpacked[data.text] ?? gunzip(bytes, at: place)
            unpacked[data.text] = bytes
        }
        // Counting the text too bounds the work of decoding it for each entry that refers to it.
        room -= max(bytes.count, data.text.utf8.count)
        guard room >= 0 else {
            throw VaultError.malformed(
                place, "attachments can have at most 256 MiB in all", remedy: "remove the largest, and export it again")
        }
        return bytes
    }

    /// Unpacks through pipes, and stops once there is more than fits.
    private func gunzip(_ packed: Bytes, at place: InputLocation) throws -> Bytes {
        var (pending, bytes) = (packed[...], Bytes())
        do {
            let gzip = try Filter(["gzip", "-d"], files: [], environment: [], mayPrompt: false)
            while bytes.count <= room {
                if pending.isEmpty { gzip.endInput() }
                guard let more = try gzip.exchange(&pending) else { break }
                try Memory.require(2 * (bytes.count + more.count))
                bytes += more
            }
        } catch is Filter.Failure {
            throw VaultError.malformed(place, "an attachment is damaged", remedy: "export it again")
        } catch let error as VaultError where error.isAbsence {
            throw VaultError(.unsupported, "gzip is needed to unpack attachments", remedy: "install the package gzip")
        }
        return bytes
    }
}
