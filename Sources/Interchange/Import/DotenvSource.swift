import VaultBasics
import VaultSystem

/// The assignments of a dotenv file. Where a key repeats, the last value counts, in the place of the first.
struct DotenvSource: RecordSource {
    private let assignments: Spool
    /// Where the last assignment to each key is, in the order in which the keys first occur.
    private var offsets: [Int] = []
    private var warnings = ImportNotices.List()

    init(_ input: TextInput, spool: Spool) throws {
        assignments = spool
        // Each key's place in `offsets`, by its hash. A key whose hash is taken by another has the next free number.
        var places: [Int: Int] = [:]
        try Dotenv.forEach(in: input) { assignment, warning in
            if let warning { warnings.add(.line(assignment.line), warning) }
            var hash = assignment.key.hashValue
            while let place = places[hash], try self[place].key != assignment.key { hash &+= 1 }
            if let place = places[hash] {
                let earlier = try self[place]
                warnings.add(.line(assignment.line), assignment.warning(replacing: earlier))
                offsets[place] = spool.count
            } else {
                try ImportPlan.checkRoom(after: offsets.count)
                try Memory.require(forElementOf: 16, count: places.count, capacity: places.capacity)
                try Memory.require(forElementOf: 8, count: offsets.count, capacity: offsets.capacity)
                places[hash] = offsets.count
                offsets.append(spool.count)
            }
            try spool.add {
                $0.text(assignment.key)
                $0.text(assignment.value)
                $0.i64(assignment.line)
            }
        }
        for place in offsets.indices {
            let assignment = try self[place]
            try Encryption.refuse(value: assignment.value.bytes)
            if assignment.key.hasPrefix("DOTENV_VAULT_"), assignment.value.utf8.count >= 40 {
                throw Encryption.dotenvVault.error
            }
        }
    }

    func forEach(noting notes: ImportNotices, _ each: (Record) throws -> Void) throws {
        notes.warnings.add(contentsOf: warnings)
        for place in offsets.indices {
            let assignment = try self[place]
            try each(Record(.line(assignment.line), title: assignment.key, value: assignment.value.bytes))
        }
    }

    private subscript(place: Int) -> Dotenv.Assignment {
        get throws {
            var offset = offsets[place]
            var reader = try assignments.reader(at: &offset)
            return try Dotenv.Assignment(key: reader.text(), value: reader.text(), line: reader.i64())
        }
    }
}
