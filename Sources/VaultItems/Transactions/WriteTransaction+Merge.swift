import VaultBasics
import VaultModel

extension WriteTransaction {
    /// Adds to an item's graph whatever it lacks of `versions`, and returns the ids of those.
    ///
    /// `adopt` yields the blob of a large value.
    func merge(_ versions: [SharedVersion], into name: ItemName, adopt: (SharedVersion) throws -> BlobID) throws
        -> Set<ID<Version>>
    {
        var added: Set<ID<Version>> = []
        var lineage = try Lineage(of: name, in: tables)
        let (isNew, replaced) = (lineage.last.number == 0, lineage.replaced)
        var number = lineage.last.number
        for shared in versions {
            let known = lineage.nodes[shared.id]
            let content = lineage.lacksValue(of: shared.id, replaced: replaced) ? shared.content : nil
            if let known, content == nil {
                // A device that joins with items of its own need not send back what it is sent.
                if shared.fate == known.fate || known.fate == .superseded {
                    try tables.queue.remove(known.queued(in: name))
                }
                continue
            }
            if let known, let past = try tables.past(known.number, of: name) { try tables.delete(past) }
            guard number < Version.numberLimit else { throw VaultError.outOfNumbers(name) }
            number += 1
            added.insert(shared.id)
            var version = Version(
                name: name, number: number, id: shared.id, parents: shared.parents, created: shared.created)
            let fate = shared.fate == .value && content == nil ? .superseded : shared.fate
            lineage.nodes[shared.id] = Lineage.Node(number: number, parents: shared.parents, fate: fate)
            if let content {
                try fill(&version, with: content, blob: content.blobSize == nil ? nil : adopt(shared))
                try tables.insert(version)
                try noteIfExpired(version)
            } else {
                try tables.insert(PastVersion(version, as: fate))
            }
        }
        guard !added.isEmpty else { return [] }
        if !isNew || versions.count > 1 {
            try updateHeads(of: name)
            try prune(name)
        }
        if lineage.last.deviceOnly != nil {
            tables.effects.warnings.append(
                "\(name.quoted) is for this device only here, so what others store under that name is only in its history"
            )
        }
        tables.effects.note(try tables.numbers(of: name).isEmpty ? .remove : .write, name)
        return added
    }

    /// Queues an item's whole graph but for what is disputed, as if all of it had been made here.
    func offer(_ name: ItemName) throws {
        // A restored account knows nothing yet of its branches.
        if try tables.numbers(of: name).count > 1 { try updateHeads(of: name) }
        let disputed = try tables.provenance.disputed(in: name)
        for (id, node) in try Lineage(of: name, in: tables).nodes where !disputed.contains(id) {
            try tables.queue.add(node.queued(in: name))
        }
    }

    /// Queues an item again. What was sent before with no record must not pass for being sent for the first time.
    func offerAgain(_ name: ItemName) throws {
        for (id, node) in try Lineage(of: name, in: tables).nodes
        where try tables.provenance.origin(of: id, in: name) == nil && !tables.queue.contains(node.queued(in: name)) {
            try tables.provenance.setOrigin([], of: id, in: name)
        }
        try offer(name)
    }

    func fill(_ version: inout Version, with content: SharedVersion.Content, blob: BlobID?) throws {
        (version.expires, version.size, version.sealedBody) = (content.expires, content.size, content.body)
        (version.blob, version.generation) = (blob, tables.cipher.generation)
        try tables.cipher.wrap(content.key.value, into: &version)
        guard try damage(in: { _ = try tables.cipher.open(version) }) == nil else {
            throw VaultError.damaged("a version of \(version.name.quoted) does not open")
        }
    }
}
