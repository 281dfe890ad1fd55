import Interchange
import VaultBasics

/// The templates of `inject` and `run --env-file`.
struct TemplateTarget: FuzzTarget {
    func seeds() -> [Bytes] {
        [
            "a={{ vault:db/url }}\n{{vault:C# x#}}{{{\tvault:é#user }}} {{ .Other }}\r\n", "{{ vault",
            "{{ vault:./db#user }}{{vault:.}}{{ vault:./../x }}",
            "{{ vault://work/db#user }}{{vault://C#/x#}}{{vault:///}}",
        ].map(\.bytes)
    }

    func run(_ input: Bytes) throws {
        let template = try Template(input)
        let sink = MemorySink()
        try template.fill(with: template.references.map { Bytes(input[$0.range]) }, to: sink)
        require(sink.bytes == input, "all but the references is copied")
        for reference in template.references {
            let alone = must("a reference is one on its own") { try Template(Bytes(input[reference.range])) }
            require(alone.references.map(\.name) == [reference.name], "a reference does not depend on its place")
            require(reference.line == 1 + input[..<reference.range.lowerBound].count { $0 == 10 }, "its line is right")
            let spellings =
                switch ItemPath(reference.name) {
                case .plain(let name): [name]
                case .relative(let name): ["./" + name] + (name.isEmpty ? ["."] : [])
                case .inAccount(let account, let name):
                    ["//\(account)/\(name)"] + (name.isEmpty ? ["//" + account] : [])
                }
            require(spellings.map(\.bytes).contains(reference.name.bytes), "no part of a name is lost")
        }
    }
}
