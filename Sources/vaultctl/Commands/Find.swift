import VaultBasics
import VaultCore

struct Find: Command {
    let name = "find"

    var usage: Usage {
        Usage(
            summary: "Find items by name, user name or URL",
            operands: ["TEXT..."],
            details: """
                It prints the name of each item that has every TEXT, in any case, in its name or in the first 4 KiB of
                its `username` or `url`. It never searches a value, or a field that `show` hides.
                """,
            examples: ["vaultctl find github", "vaultctl find example.com admin"],
            exits: [.notFound: "nothing matches, or no such account", .denied: "denied by policy"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let search = try Search(arguments.operands)
        let names = try context.openAccount().items.find(search)
        guard !names.isEmpty else {
            throw VaultError(
                .notFound, "no name, user name or URL matches",
                remedy: "try fewer or shorter words; values and other fields are never searched")
        }
        let output = Listing(isJSON: context.console.isJSON)
        for name in names { try output.add(["name": JSON(name.description)]) { output.shown(name) } }
        try output.finish()
    }
}
