import VaultAge
import VaultBasics
import VaultCrypto
import VaultSystem

/// Encrypts what is written to it. Until `finish`, what it has put out does not open.
protocol Sealer: ByteSink { func finish() throws }
extension AgeWriter: Sealer {}

/// Identity files that only `age` can use.
package struct ForeignKeys {
    package var files: [Box<Secret>] = []
    /// Whether `age` may ask on the terminal for a key's passphrase or PIN.
    package var mayPrompt = false

    package init() {}
}

/// The installed `age`, for SSH keys, plugins and post-quantum keys. Plaintext and keys reach it through no disk.
package enum AgeProgram {
    static func seal(to sink: any ByteSink, for recipients: [String], armored: Bool) throws -> any Sealer {
        Encryption(
            try start(["--encrypt"] + (armored ? ["--armor"] : []) + recipients.flatMap { ["--recipient", $0] }),
            to: sink)
    }

    /// Throws unless a backup could be sealed to `recipients` now.
    package static func check(_ recipients: [String]) throws {
        guard recipients.contains(where: { (try? X25519Recipient(parsing: $0)) == nil }) else { return }
        try seal(to: DiscardingSink(), for: recipients, armored: false).finish()
    }

    /// Opens an age file with one of `identities`, or else has `age` try `keys`.
    static func open(_ source: any ByteSource, with keys: ForeignKeys, after identities: [any AgeIdentity]) throws
        -> any ByteSource
    {
        let recorded = Recording(source)
        defer { recorded.bytes = nil }
        do { return try AgeReader(from: recorded, identities: identities) } catch let error as VaultError
            where error.kind == .wrongCredential
        {}
        let files = try keys.files.map {
            try MemoryFile(reading: MemorySource(Bytes($0.value.bytes.withoutByteOrderMark)))
        }
        let filter = try start(
            ["--decrypt"] + files.indices.flatMap { ["--identity", Filter.path(ofFile: $0)] }, files: files,
            mayPrompt: keys.mayPrompt)
        return Decryption(filter, from: MemorySource(recorded.bytes ?? [], then: source))
    }

    private static func start(_ arguments: [String], files: [MemoryFile] = [], mayPrompt: Bool = true) throws -> Filter
    {
        do {
            return try Filter(
                ["age"] + arguments, files: files, environment: Process.environment(without: "VAULTCTL_"),
                mayPrompt: mayPrompt)
        } catch let error as VaultError
            where error.isAbsence
        {
            throw VaultError(
                .unsupported, "SSH, plugin and post-quantum keys need the program `age`, which is not on the PATH",
                remedy: "install the package age; post-quantum keys need version 1.3")
        }
    }

    /// `age` exits 1 for everything, so only its words tell the failures apart.
    fileprivate static func error(_ failure: Filter.Failure, otherwise kind: VaultError.Kind) -> VaultError {
        let line = failure.message.split(separator: "\n").first { $0.hasPrefix("age: error: ") }?.dropFirst(12)
        guard let line else { return VaultError(.failed, "`age` failed", remedy: "run it alone to see why") }
        let says = { (words: String) in Bytes(line.utf8).holds(words.bytes) }
        if says("no identity matched") { return AgeFailure.noMatch }
        let problem = "`age` says: \(String(line.prefix(300)).printable)"
        if ["plugin", "unknown recipient type", "unknown identity type", "age1pq1"].contains(where: says) {
            return VaultError(
                .unsupported, problem, remedy: "install the plugin, or for a post-quantum key age 1.3 or later")
        }
        if says("passphrase") {
            return VaultError(.wrongCredential, problem, remedy: "run it on a terminal, and type the key's passphrase")
        }
        let isUsage = kind == .usage || says("/dev/fd/")
        return VaultError(
            isUsage ? .usage : kind, problem, remedy: isUsage ? "check the key" : "use another copy of the backup")
    }
}

private final class Encryption: Sealer {
    private let filter: Filter
    private let sink: any ByteSink
    /// A tar has many small parts, and each write to a pipe wakes the other process.
    private var pending = Bytes()

    init(_ filter: Filter, to sink: any ByteSink) { (self.filter, self.sink) = (filter, sink) }

    func write(_ bytes: ArraySlice<UInt8>) throws {
        pending += bytes
        if pending.count >= 64 << 10 { try flush() }
    }

    func finish() throws {
        try flush()
        filter.endInput()
        var nothing: ArraySlice<UInt8> = []
        while try step(&nothing) {}
    }

    private func flush() throws {
        var rest = pending[...]
        while !rest.isEmpty {
            guard try step(&rest) else {
                throw VaultError(
                    .failed, "`age` ended before its input did", remedy: "check which `age` is on the PATH")
            }
        }
        pending = []
    }

    private func step(_ input: inout ArraySlice<UInt8>) throws -> Bool {
        do { return try filter.exchange(&input).map(sink.write) != nil } catch let failure as Filter.Failure {
            throw AgeProgram.error(failure, otherwise: .usage)
        }
    }
}

private final class Decryption: ByteSource {
    private let filter: Filter
    private let source: any ByteSource
    private var (input, output) = (ArraySlice<UInt8>(), ArraySlice<UInt8>())

    init(_ filter: Filter, from source: any ByteSource) { (self.filter, self.source) = (filter, source) }

    func read(into buffer: inout Bytes, _ range: Range<Int>) throws -> Int {
        while output.isEmpty {
            output = []
            if input.isEmpty, filter.takesInput {
                input = try source.read(upTo: 64 << 10)[...]
                if input.isEmpty { filter.endInput() }
            }
            do {
                guard let more = try filter.exchange(&input) else { return 0 }
                output = more
            } catch let failure as Filter.Failure {
                throw AgeProgram.error(failure, otherwise: .damaged)
            }
        }
        let part = output.prefix(range.count)
        buffer.overwrite(at: range.lowerBound, with: part)
        output = output.dropFirst(part.count)
        return part.count
    }
}

/// Keeps what has been read, so that another reader can start again.
private final class Recording: ByteSource {
    private let source: any ByteSource
    var bytes: Bytes? = []

    init(_ source: any ByteSource) { self.source = source }

    func read(into buffer: inout Bytes, _ range: Range<Int>) throws -> Int {
        let count = try source.read(into: &buffer, range)
        bytes? += buffer[range.prefix(count)]
        return count
    }
}
