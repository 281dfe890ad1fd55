import Interchange
import VaultBasics
import VaultSystem

/// What `run` hands to its command.
struct CommandSecrets {
    var variables: [(name: String, value: Bytes)] = []
    var files: [(name: String, file: MemoryFile)] = []
    /// Every value that came from the vault, if they are to be masked.
    var values: [(reference: ItemReference, bytes: Bytes)] = []
    /// What the largest variable was made of.
    var largest: (size: Int, source: String)?

    var tooLargeTogether: VaultError {
        VaultError(
            .usage,
            "the variables and arguments are together more than a command can be given"
                + (largest.map { "; the largest is \($0.source)" } ?? ""),
            remedy: "pass large values with --file, or raise `ulimit -s`")
    }

    /// Names the values that are so short that ordinary output is likely to hold them.
    var maskingWarning: String? {
        let short = values.filter { MaskedSecrets.garblesOutput($0.bytes) }
        guard !short.isEmpty else { return nil }
        let named = short.prefix(5).map(\.reference.description).joined(separator: ", ")
        let rest = short.count > 5 ? " and \(short.count - 5) more" : ""
        return "\(named)\(rest) \(short.count == 1 ? "is" : "are") so short that --mask may hide ordinary output too; "
            + "put a value that is no secret in an --env-file"
    }
}

/// Gathers the values of `run`'s variables, an account at a time. It refuses whatever no command could be given.
struct SecretsCollector {
    /// Linux never takes more than 6 MiB of variables, whatever the limits of the process.
    private static let variablesLimit = 6 << 20
    private static let filesLimit = 1 << 30

    /// What must be read, in the order of the variables.
    let references: [ItemReference]
    private let variables: [(name: String, source: VariableSource)]
    private let isMasking: Bool
    /// For each reference, the position of its variable and the value once it is read.
    private let owners: [Int]
    private var values: [Bytes]
    /// For each variable, how many more bytes it can take.
    private var rooms: [Int]
    /// The opened files, by the positions of their variables.
    private var contents: [Int: any ByteSource] = [:]
    private var filesSize = 0
    private var reader: ReferenceReader

    init(_ table: VariableTable, isMasking: Bool) {
        (variables, self.isMasking) = (table.variables, isMasking)
        references = variables.flatMap(\.source.references)
        owners = variables.enumerated().flatMap { repeatElement($0, count: $1.source.references.count) }
        values = Array(repeating: [], count: references.count)
        rooms = variables.map { Invocation.variableLimit - $0.name.utf8.count - 1 }
        reader = ReferenceReader(limit: isMasking ? MaskedSecrets.sizeLimit : Self.variablesLimit)
    }

    /// Reads one of `references`. A file is only opened, unless it is to be masked.
    mutating func read(_ entry: AccountReader.Entry, in source: any ValueSource) throws {
        let (reference, owner) = (entry.reference, owners[entry.index])
        if case .file = variables[owner].source { return contents[owner] = try open(reference, in: source) }
        let (variable, room) = (variables[owner].name, rooms[owner])
        let bytes = try reader.read(reference, in: source) {
            if $0 > room { throw Self.tooLarge("\(reference)", variable) }
        }
        guard !bytes.contains(0) else { throw Self.holdsNul("\(reference)") }
        rooms[owner] -= bytes.count
        values[entry.index] = bytes
    }

    /// Fills the variables and copies the files. Call it once every reference is read, and no lock is held.
    func finish() throws -> CommandSecrets {
        var secrets = CommandSecrets(values: isMasking ? reader.values : [])
        var (rest, size) = (values[...], 0)
        for (position, (variable, source)) in variables.enumerated() {
            let own = Array(rest.prefix(source.references.count))
            rest = rest.dropFirst(own.count)
            if let content = contents[position] {
                secrets.files.append((variable, try MemoryFile(reading: content)))
                continue
            }
            let value = try Self.value(of: source, from: own)
            guard !value.contains(0) else { throw Self.holdsNul(source.description) }
            guard variable.utf8.count + 1 + value.count <= Invocation.variableLimit else {
                throw Self.tooLarge(source.description, variable)
            }
            secrets.variables.append((variable, value))
            if value.count > secrets.largest?.size ?? 0 { secrets.largest = (value.count, source.description) }
            size += value.count
            guard size <= Self.variablesLimit else { throw secrets.tooLargeTogether }
        }
        return secrets
    }

    private static func value(of source: VariableSource, from values: [Bytes]) throws -> Bytes {
        guard case .template(let template, _, _) = source else { return values[0] }
        let sink = MemorySink()
        try template.fill(with: values, to: sink)
        return sink.bytes
    }

    private mutating func open(_ reference: ItemReference, in source: any ValueSource) throws -> any ByteSource {
        if isMasking { return MemorySource(try reader.read(reference, in: source)) }
        let (size, content) = try reference.open(in: source)
        guard size <= Self.filesLimit - filesSize else {
            throw VaultError(
                .usage, "with \(reference), the files add up to more than the 1 GiB that is held in memory",
                remedy: "pipe it to the command from `vaultctl get`")
        }
        filesSize += size
        return content
    }

    private static func holdsNul(_ subject: String) -> VaultError {
        VaultError(.usage, "\(subject) holds a NUL byte, which no variable can", remedy: "pass it with --file VAR=NAME")
    }

    private static func tooLarge(_ subject: String, _ variable: String) -> VaultError {
        VaultError(
            .usage, "\(subject) is too large for the variable \(variable.quoted), which holds 128 KiB with its name",
            remedy: "pass it with --file VAR=NAME")
    }
}
