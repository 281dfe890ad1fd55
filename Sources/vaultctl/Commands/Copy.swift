struct Copy: Command {
    let name = "cp"

    var usage: Usage {
        Usage(
            summary: "Copy items, within an account or to another",
            operands: ["OLD", "NEW"],
            options: Transfer.options,
            details: "A copy has the current value, fields and lifetime, and no earlier version. \(Transfer.details)",
            examples: [
                "vaultctl cp --recursive shop/staging shop/production", "vaultctl cp wifi office/ --to-account team",
            ],
            exits: Transfer.exits)
    }

    func run(_ arguments: Arguments, in context: Context) throws { try Transfer.copy.run(arguments, in: context) }
}
