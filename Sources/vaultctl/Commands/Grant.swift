import Grants
import Membership
import Sync
import VaultBasics
import VaultCrypto
import VaultModel
import VaultSystem

struct GrantAdd: Command {
    let name = "grant add"

    private let prefix = Option("prefix", value: "P", repeats: true, "let it read the items at or below P")
    private let output = Option("output", letter: "o", value: "PATH", "write it to a new file; - is standard output")
    private let expires = Option("expires", value: "DURATION", "how long it lasts (default: until it is removed)")

    var usage: Usage {
        Usage(
            summary: "Let a job with no vault read some items",
            operands: ["LABEL"],
            options: [prefix, output, expires, .force],
            details: """
                This writes one line, to paste into a CI secret. With it in `VAULTCTL_GRANT`, `get`, `list`, `run` and
                `inject` read the current values below the prefixes from the account's store, and nothing else. Every
                `sync` of a writer keeps those up to date.

                It ends with `vaultctl grant remove`, with a `remote move`, or when this device is no longer an admin.
                This takes an admin and a credential, and policy must allow `export`.
                """,
            examples: ["vaultctl grant add deploy --prefix shop/live --expires 90d -o deploy.grant"],
            exits: [
                .notFound: "no such account, or it has no remote",
                .conflict: "the label or the file exists, or sync has stopped",
                .denied: "not an admin, or denied by policy or the store", .unsupported: "the remote has format 1",
            ])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let (label, lifetime) = try (Label(arguments.operands[0], as: "grant label"), arguments.period(expires))
        let prefixes = try arguments.all(prefix).map(Prefix.init)
        // An empty one would cover everything, and is more likely a variable that was not set.
        guard (1...GrantTerms.prefixLimit).contains(prefixes.count), prefixes.allSatisfy({ $0.stem != nil }) else {
            throw VaultError(
                .usage, "a grant needs 1 to \(GrantTerms.prefixLimit) prefixes, none of them empty",
                remedy: "add --prefix P")
        }
        guard let path = arguments[output], path != "-" || !context.console.isJSON else {
            throw VaultError(
                .usage, "the grant needs somewhere to go",
                remedy: "add -o PATH" + (context.console.isJSON ? "" : ", or -o - to print it"))
        }
        let shared = try context.shared(context.openAccount(authenticating: true))
        let file = try context.output(
            path, replacing: arguments.has(.force),
            inputs: [try shared.address()?.trust.authorityFile].compactMap(\.self))
        let (grant, count) = try Grantor(shared).add(label, prefixes: prefixes, for: lifetime) { key in
            context.console.clearProgress()
            try key.text().withUnsafeBytes { try file.channel.write($0) }
            try file.channel.write("\n")
            try file.commit()
            if let path = key.address.trust.authorityFile, key.authorities == nil {
                context.console.warn(
                    "the grant cannot carry the certificates of \(path.quoted), so the job needs that file")
            }
        }
        context.console.note(
            "grant \(label) reads \(count.counting("item"))\(grant.expires.map { ", until \($0)" } ?? "")")
        try context.console.result(grant.json.adding(["path": JSON(path), "items": JSON(count)]))
    }
}

struct GrantList: Command {
    let name = "grant list"

    var usage: Usage {
        Usage(
            summary: "List an account's grants", details: "This needs no network, and goes by what the last sync knew.",
            examples: ["vaultctl grant list"], exits: [.notFound: "no such account, or it has no remote"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let grants = try Grantor(context.shared(context.openAccount())).list()
        try context.console.result(["grants": .array(grants.map(\.json))]) {
            columns(
                grants.map { grant in
                    [
                        grant.label.description, grant.prefixes.map(\.description.printable).joined(separator: ", "),
                        "by \(grant.author?.name?.printable ?? "-")",
                        grant.expires.map { "\($0 <= Clock.now() ? "expired at" : "until") \($0)" } ?? "",
                    ]
                })
        }
    }
}

struct GrantRemove: Command {
    let name = "grant remove"

    var usage: Usage {
        Usage(
            summary: "End a grant, and list what it could have read",
            operands: ["LABEL"],
            details: """
                It reads nothing that is written from then on. If it has leaked, change each secret that is printed, where
                it is used. This takes an admin and a credential.
                """,
            examples: ["vaultctl grant remove deploy"],
            exits: [.notFound: "no such grant, account or remote", .denied: "not an admin, or denied by the store"])
    }

    func run(_ arguments: Arguments, in context: Context) throws {
        let label = try Label(arguments.operands[0], as: "grant label")
        let exposed = try Grantor(context.shared(context.openAccount(authenticating: true))).remove(label)
        context.console.note("removed grant \(label)")
        try context.console.result(exposing: exposed, adding: ["label": JSON(label.description)])
    }
}

extension GrantSummary {
    fileprivate var json: JSON {
        [
            "id": JSON(id.description), "label": JSON(label.description), "prefixes": JSON(prefixes.map(\.description)),
            "added": JSON(added), "added_by": JSON(author?.id.description), "expires": JSON(expires),
        ]
    }
}
