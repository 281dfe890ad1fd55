import VaultBasics

/// A command line that fits its command's usage.
struct Arguments {
    var operands: [String] = []
    /// The words after `--`, for a command that runs another. They need not be UTF-8.
    var command: [Bytes] = []
    var values: [String: [String]] = [:]
    /// Each option that has a value, in the order of the command line.
    var sequence: [(option: Option, value: String)] = []

    func has(_ option: Option) -> Bool { values[option.name] != nil }
    subscript(option: Option) -> String? { values[option.name]?.last }
    func all(_ option: Option) -> [String] { values[option.name] ?? [] }

    func integer(_ option: Option, in range: ClosedRange<Int>) throws -> Int? {
        try self[option].map { text in
            guard let number = Int(text), range.contains(number) else {
                let limit = range.upperBound == .max ? "or more" : "to \(range.upperBound)"
                throw Self.invalid(text, for: option, remedy: "give a whole number, \(range.lowerBound) \(limit)")
            }
            return number
        }
    }

    func period(_ option: Option) throws -> Period? {
        try self[option].map { text in
            guard let period = Period(text) else { throw Self.invalid(text, for: option, remedy: Period.advice) }
            return period
        }
    }

    /// The one of `choices` that the option names.
    func choice<Choice>(_ option: Option, of choices: [Choice], name: (Choice) -> String) throws -> Choice? {
        try self[option].map { text in
            guard let choice = choices.first(where: { name($0) == text }) else {
                throw Self.invalid(
                    text, for: option, remedy: "use one of: \(choices.map(name).joined(separator: ", "))")
            }
            return choice
        }
    }

    /// The values of an option that is written `KEY=VALUE`.
    func pairs(_ option: Option) throws -> [(key: String, value: String)] {
        try all(option).map { try Self.pair($0, for: option) }
    }

    /// Splits one such value. An error does not repeat it, as it may be a secret.
    static func pair(_ text: String, for option: Option) throws -> (key: String, value: String) {
        let parts = text.utf8.split(separator: UInt8(ascii: "="), maxSplits: 1, omittingEmptySubsequences: false)
        guard parts.count == 2 else {
            throw VaultError(.usage, "\(option.flag) needs an equals sign", remedy: "write \(option.synopsis)")
        }
        return (String(decoding: parts[0], as: UTF8.self), String(decoding: parts[1], as: UTF8.self))
    }

    /// Throws if `option` was given without `needed`.
    func require(_ needed: Option, for option: Option) throws {
        guard has(option), !has(needed) else { return }
        throw VaultError(
            .usage, "\(option.flag) needs \(needed.flag)", remedy: "add \(needed.synopsis), or leave out \(option.flag)"
        )
    }

    static func invalid(_ text: String, for option: Option, remedy: String) -> VaultError {
        VaultError(.usage, "\(text.quoted) is not valid for \(option.flag)", remedy: remedy)
    }
}
