import OneTimeCodes
import VaultBasics
import VaultCore
import VaultModel
import VaultSystem

struct OneTimeCode: Command {
    let name = "otp"

    var usage: Usage {
        Usage(
            summary: "Print an item's one-time code",
            operands: ["NAME"],
            options: [.clip],
            details: """
                The seed is the field `totp`, or else the value: an `otpauth://totp/` URI, or Base32 in either case,
                with any blanks. A URI can ask for SHA-1, SHA-256 or SHA-512, for 1 to 10 digits and for any period up
                to a year. The code is right only if this machine's clock is.
                """,
            examples: ["vaultctl set mail --field-file totp=-", "vaultctl otp mail --clip"],
            exits: [
                .usage: "bad usage, or the item holds no seed", .notFound: "no such item or account",
                .conflict: "the item is in conflict", .denied: "denied by policy",
                .unsupported: "another scheme, such as HOTP; or no libcrypto or clipboard",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let name = try ItemName(arguments.operands[0])
        let clip = try Clip(arguments, in: context)
        let item = try context.withAccount { try $0.items.get(name) }
        let field = item.fields["totp"]
        let seed = try field?.bytes ?? item.content.read(upTo: CodeGenerator.sizeLimit + 1)
        let subject =
            field == nil
            ? "\(name.quoted) has no field 'totp', so its value was read" : "field 'totp' of \(name.quoted)"
        let generator = try concerning(subject) { try CodeGenerator(reading: seed, mayBePassword: field == nil) }
        let now = Clock.now()
        let (code, end) = try generator.code(at: now)

        let facts: JSON = ["name": JSON(name.description), "expires": JSON(end), "seconds_left": JSON(end - now)]
        if let copied = try clip?.copy(MemorySource(code.bytes), as: "the code") {
            try context.console.result(facts.adding(copied))
        } else {
            try context.console.result(facts.adding(["code": JSON(code)])) { [code] }
        }
        if Channel.standardError.isTerminal {
            context.console.note("the code changes in \((end - now).counting("second"))")
        }
    }
}
