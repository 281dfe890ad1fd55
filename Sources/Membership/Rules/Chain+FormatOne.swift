import VaultBasics
import VaultCrypto

/// A chain of format 1 is one line. These rules are the first release's, so that both see the same line.
extension Chain {
    /// Throws unless `link` could come next.
    func checkLine(continuedBy link: Link, in longer: Chain) throws {
        guard format == 1, link.entry.parents == tips, longer.counts(link) else {
            throw EntryGraph.invalid("does not follow the one before, or its author may not make it")
        }
        guard link.change.drops.allSatisfy({ member($0.device)?.isIn == true }) else {
            throw EntryGraph.invalid("revokes no other device that is in")
        }
        try longer.checkLimits()
        guard link.entry.boxes.count == longer.recipients.count else {
            throw EntryGraph.invalid("is not sealed to every device")
        }
    }

    /// Whether `bytes`, which are not in this chain, show that it has forked, in the eyes of device `viewer`.
    ///
    /// What a revoked device or a used invitation signs is ignored, or it could stop the others. The exception is its
    /// revocation of a device that is in: only the device that revoked it knows which of the two is the thief.
    package func isForked(by bytes: Bytes, for viewer: ID<Device>) -> Bool {
        guard let signed = try? Signed(.membership, reading: bytes), let entry = try? Entry(signed),
            self[Head(number: entry.number, of: bytes)] == nil
        else { return false }
        guard let author = member(entry.author) else {
            return entry.change.isJoin
                && invitations.map(\.invitation).contains {
                    $0.id == entry.author && entry.time < $0.expires && signed.isSigned(by: $0.signingKey)
                }
        }
        guard signed.isSigned(by: author.device.membershipKey) else { return false }
        guard let revocation = author.drops.first else { return true }
        return entry.change.drops.contains { member($0.device)?.isIn == true } && revocation.entry.author != viewer
    }

    /// Whether an entry after `epoch` revokes a device or closes an invitation, either of which may hold its key.
    package func hasExclusion(after epoch: Int) -> Bool {
        links.dropFirst(epoch).contains { $0.change.isRevocation || !$0.entry.closed.isEmpty }
    }
}
