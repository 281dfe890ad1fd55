import Basics
import System

/// Takes a command line to an exit status. Nothing else maps errors to statuses.
enum Program {
    static let version = "0.1.0"

    /// Every command, in the order of the help.
    static let commands: [any Command] = [
        Init(), Put(), Get(), List(), Remove(), Move(), History(),
        AccountAdd(), AccountSet(), AccountList(), AccountUse(),
        Passcode(), SlotAdd(), SlotList(), SlotRemove(), Rotate(), WipeCommand(),
        Export(), RestoreCommand(), Verify(), Status(), Help(),
    ]

    static func run(_ words: [Bytes]) -> Int32 {
        let words = Array(words.dropFirst())
        let console = Console(isJSON: words.prefix { $0 != "--".bytes }.contains("--json".bytes))
        do {
            defer { console.clearProgress() }
            try dispatch(Parser.parse(words), console: console)
            return 0
        } catch let interruption as Interruption {
            interruption.exit()
        } catch let error as VaultError {
            if error.isBrokenPipe { Interruption.brokenPipe.exit() }
            console.report(error)
            return error.kind.rawValue
        } catch {
            console.report(VaultError(.failed, "unexpected failure: \(type(of: error))", remedy: "report this"))
            return VaultError.Kind.failed.rawValue
        }
    }

    private static func dispatch(_ request: Parser.Request, console: Console) throws {
        switch request {
        case .version:
            try console.result(["version": JSON(version)]) { ["vaultctl \(version)"] }
        case .help(let topic):
            try Channel.standardOutput.write(HelpText.page(for: topic))
        case .run(let command, let arguments):
            console.isQuiet = arguments.has(.quiet)
            try command.run(arguments, in: Context(arguments, console: console))
        }
    }
}
