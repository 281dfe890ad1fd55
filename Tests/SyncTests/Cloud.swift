import Membership
import Store
import TestSupport
import VaultBasics

/// A store in memory, which a test can tamper with, and which each machine may see late or in part.
final class Cloud {
    /// The format that an account starts in.
    let format: Int
    var objects: [String: Bytes] = [:]
    /// The names in the order of their puts, which unlike their hashes is the same in each run of a seed.
    fileprivate(set) var order: [String] = []
    /// Segments whose put failed, and which may yet arrive.
    fileprivate(set) var inFlight: [(name: String, bytes: Bytes)] = []

    /// Each segment and part of a checkpoint, with its epoch and the entries that its writer had read or put by then.
    fileprivate(set) var sealed: [(name: String, epoch: Head, known: Set<String>)] = []

    private var chains: [Set<String>: Chain] = [:]

    init(format: Int = 2) { self.format = format }

    /// One machine's way to the store.
    final class View: ObjectStore {
        let cloud: Cloud
        /// Objects that have not arrived: nil for none of it, or else how many of its bytes have.
        var late: [String: Int?] = [:]
        /// A part of the names of objects that never show.
        var hidden: String?
        /// How many more requests succeed. The one after may still take effect.
        var allowance = Int.max
        /// Whether the put of a segment fails without taking effect.
        var dropsSegments = false
        /// Runs before each put, as another machine might.
        var beforePut: ((String) throws -> Void)?
        private(set) var requests: [String] = []
        private(set) var written: Set<String> = []

        private var entries: Set<String> = []

        init(_ cloud: Cloud) { self.cloud = cloud }

        func put(_ name: String, _ content: ObjectContent) throws {
            try beforePut?(name)
            let bytes = try content.read(0..<content.size)
            let isDamaged = cloud.objects[name].map {
                !name.hasSuffix("\(Digest(of: $0[...]))") && name.hasSuffix("\(Digest(of: bytes[...]))")
            }
            guard cloud.objects[name] ?? bytes == bytes || isDamaged == true else {
                throw HarnessError("\(name) was overwritten")
            }
            let isSegment = name.contains("/devices/")
            if isSegment || name.contains("/checkpoints/"), cloud.objects[name] == nil {
                var header = BinaryReader(bytes[(isSegment ? 66 : 0)...], of: "an object")
                cloud.sealed.append((name, try header.head(), entries))
            }
            if isSegment, dropsSegments { allowance = -1 }
            // Half of the failures lose only the reply.
            if allowance > 0 || allowance == 0 && bytes.count.isMultiple(of: 2) {
                if cloud.objects.updateValue(bytes, forKey: name) == nil { cloud.order.append(name) }
                written.insert(name)
                late[name] = nil
                if name.contains("/members/") { entries.insert(name) }
            } else if isSegment {
                cloud.inFlight.append((name, bytes))
            }
            try count("put \(name)")
        }

        func get(_ name: String, limit: Int, receive: (ArraySlice<UInt8>, Int) throws -> Void) throws -> Int? {
            try count("get \(name)")
            guard let bytes = visible(name) else { return nil }
            guard bytes.count <= limit else { throw VaultError.damaged("too large") }
            if name.contains("/members/"), bytes.count == cloud.objects[name]?.count { entries.insert(name) }
            try receive(bytes, 0)
            return bytes.count
        }

        func list(_ folder: String, after start: String, limit: Int) throws -> [String] {
            try count("list \(folder)")
            let prefix = folder + "/"
            let names = cloud.objects.keys.filter { $0.utf8.starts(with: prefix.utf8) && visible($0) != nil }
            return Array(
                names.map { String($0.utf8.dropFirst(prefix.utf8.count))! }.filter { $0 > start }.sorted().prefix(limit)
            )
        }

        func delete(_ name: String) throws {
            try count("delete \(name)")
            cloud.objects[name] = nil
        }

        private func visible(_ name: String) -> ArraySlice<UInt8>? {
            if let hidden, name.contains(hidden) { return nil }
            guard let arrived = late[name] else { return cloud.objects[name]?[...] }
            return arrived.flatMap { cloud.objects[name]?.prefix($0) }
        }

        private func count(_ request: String) throws {
            requests.append(request)
            allowance -= 1
            guard allowance >= 0 else { throw VaultError(.busy, "the store is out of reach", remedy: "wait") }
        }
    }

    /// Lets every failed put of a segment take effect after all. Returns how many met another with their number.
    @discardableResult func landLatePuts() -> Int {
        defer { inFlight = [] }
        return inFlight.count { name, bytes in
            guard objects.updateValue(bytes, forKey: name) == nil else { return false }
            order.append(name)
            return names(holding: String(name.dropLast(64))).count > 1
        }
    }

    /// The chain that some of the entries make, or all.
    func chain(of some: Set<String>? = nil) -> Chain {
        let names = some ?? Set(objects.keys.filter { $0.utf8.dropFirst(32).starts(with: "/members/".utf8) })
        if let known = chains[names] { return known }
        var graph = EntryGraph()
        for name in names.sorted() { _ = try? graph.add(objects[name] ?? []) }
        chains[names] = Chain(graph)
        return Chain(graph)
    }

    var size: Int { objects.values.reduce(0) { $0 + $1.count } }

    func names(holding part: String) -> [String] {
        var seen: Set<String> = []
        return order.filter { $0.contains(part) && objects[$0] != nil && seen.insert($0).inserted }
    }
}
