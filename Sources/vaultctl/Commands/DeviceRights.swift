import Membership
import Sync
import VaultBasics

struct DeviceRole: Command {
    let name = "device role"

    var usage: Usage {
        Usage(
            summary: "Make another device an admin, a writer or a reader",
            operands: ["DEVICE", "ROLE"],
            details: """
                A reader reads the whole account, a writer also changes items, and an admin also changes who is in and
                looks after the store. Every device enforces that on what it receives.

                Before a device becomes a reader, this takes in what it has sent. No device changes its own role, so the
                last admin stays one. This takes an admin and a credential.
                """,
            examples: ["vaultctl device role ci reader"],
            exits: [
                .notFound: "no such device, account or remote", .conflict: "the device is not in, or sync has stopped",
                .denied: "not an admin, or denied by policy or the store", .unsupported: "the remote has format 1",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        guard let role = Role.allCases.first(where: { $0.description == arguments.operands[1] }) else {
            throw VaultError(
                .usage, "\(arguments.operands[1].quoted) is no role", remedy: "give admin, writer or reader")
        }
        let (device, problems) = try context.shared(context.openAccount(authenticating: true))
            .setRole(of: arguments.operands[0], to: role)
        for problem in problems { context.console.warn(problem.problem) }
        context.console.note("\(device.title) is \(device.role.withArticle)")
        try context.console.result(["device": device.json, "warnings": JSON(context.console.warnings)])
    }
}

struct DeviceRevoke: Command {
    let name = "device revoke"

    private let wipe = Option("wipe", "order it to destroy the account at its next contact")
    private let discard = Option("discard", "refuse what it has sent since this device last synced")
    private let withInvited = Option("with-invited", "do the same to every device that came in through it")

    var usage: Usage {
        Usage(
            summary: "Shut a device out, and list what it could have read",
            operands: ["ID"],
            options: [wipe, discard, withInvited],
            details: """
                ID is from `vaultctl device list`, or is the device's name. The others get a new key, so it reads
                nothing written from then on, and nothing more is accepted from it. Open invitations end too. It may
                have kept every item that is printed: change those secrets where they are used, until `vaultctl device
                exposure` lists none.

                It first takes in what the device has sent, and stops if it cannot; `--discard` skips that. `--wipe`
                also works on a device that is revoked already, and reaches one that is locked. `vaultctl device list`
                shows when its receipt has come. A thief can avoid the wipe by not syncing. Given an invitation's ID,
                this withdraws it. It takes an admin and a credential.
                """,
            examples: ["vaultctl device revoke 3f9a1c2e --wipe --with-invited", "vaultctl device revoke old-laptop"],
            exits: [
                .notFound: "no such device, account or remote", .conflict: "sync has stopped",
                .denied: "not an admin, revoked, or denied by policy or the store",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let terms = RevocationTerms(
            wipes: arguments.has(wipe), discards: arguments.has(discard), includesInvited: arguments.has(withInvited))
        let report = try context.shared(context.openAccount(authenticating: true)).revoke(
            arguments.operands[0], on: terms)
        let (console, device) = (context.console, report.device)
        for problem in report.problems { console.warn(problem.problem) }
        if device.expires != nil {
            console.note("withdrew invitation \(device.id.short)")
        } else {
            let order = terms.wipes ? ", and ordered it to wipe" : ""
            console.note("revoked device \(device.id.short)\(order)")
            for other in report.invited { console.note("revoked \(other.title), which came in through it\(order)") }
            for other in report.spared { console.note("\(other.title) came in through it, and is still in") }
        }
        try console.result(
            exposing: device.expires == nil ? report.exposed : nil,
            adding: ["device": device.json, "invited": .array(report.invited.map(\.json))])
    }
}

struct DeviceExposure: Command {
    let name = "device exposure"

    var usage: Usage {
        Usage(
            summary: "List the values that revoked devices could read, and that are unchanged",
            operands: ["[DEVICE]"],
            details: """
                An item leaves the list when it gets another value, or is removed. Renaming it, or storing a value that
                it had before, does not count. This needs no network, and goes by what the last sync knew.
                """,
            examples: ["vaultctl device exposure", "vaultctl device exposure old-laptop"],
            exits: [
                .notFound: "no such device, account or remote", .conflict: "some values are still exposed",
                .unsupported: "the remote has format 1",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let (devices, items) = try context.shared(context.openAccount()).exposure(of: arguments.operands.first)
        try context.console.result(["devices": .array(devices.map(\.json)), "exposed": JSON(items.map(\.description))])
        {
            items.map(\.description)
        }
        guard !items.isEmpty else {
            return context.console.note(devices.isEmpty ? "no device is revoked" : "every value has changed since")
        }
        throw VaultError(
            .conflict,
            "\(devices.count == 1 ? devices[0].title : "revoked devices") could read \(items.count.counting("current value"))",
            remedy: "change each secret where it is used, and store the new one with `vaultctl put`", reason: "exposed")
    }
}
