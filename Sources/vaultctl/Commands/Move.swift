struct Move: Command {
    let name = "mv"

    var usage: Usage {
        Usage(
            summary: "Rename items, or move them to another account",
            operands: ["OLD", "NEW"],
            options: Transfer.options,
            details: """
                An item's kept versions and their fields go with it. \(Transfer.details)

                Between accounts, the policy of each applies. The items are stored in the new account before they are
                removed from the old, so a crash leaves them in one or in both. The move adds nothing to the trash,
                except on other devices.
                """,
            examples: [
                "vaultctl mv mail personal/mail", "vaultctl mv --recursive shop/staging shop/test",
                "vaultctl mv db/password db/password --to-account team",
            ],
            exits: Transfer.exits)
    }

    func run(_ arguments: Arguments, in context: Context) throws { try Transfer.move.run(arguments, in: context) }
}
