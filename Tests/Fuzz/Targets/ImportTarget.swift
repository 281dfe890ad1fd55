import Interchange
import VaultBasics
import VaultModel

/// Format detection, CSV and both kinds of JSON, as far as the names and fields that they yield.
struct ImportTarget: FuzzTarget {
    func seeds() -> [Bytes] {
        [
            "sep=;\nMy title\n\nname;password;url;user\r\na;\"p\"\"\r\n\";https://u@h/?q;me\r\na;q;;me\r\n;;x;\r\n../;r",
            #""Account","Login Name","Password","Web Site"\#n"a","b","c\"d\\",""\#n"e","","f\","g""#,
            "Group\tTitle\tUsername\tPassword\tURL\tNotes\rRoot/a\thttps://b/c\tc\td\te\tf\r",
            "url,username,password,extra,name,grouping\nhttp://sn,,m&amp;n,x,n,a\\b\n",
            "collections, name, fields, login_password\n\"a,b\", n, \"k: v\nw\", p\n",
            #"{"a":{"b":[1,null,"c"],"":"d"},"a/b":true}"#, #"[{"name":"a","password":"b","x":{}}]"#,
            #"{"encrypted":false,"folders":[{"id":"f","name":"F"}],"items":[{"type":1,"name":"a","folderId":"f","#
                + #""login":{"password":"p","uris":[{"uri":"u"}]},"fields":[{"name":"k","value":"v"}]},{"type":9}]}"#,
            "A=1\n.=2\n",
        ].map(\.bytes)
    }

    func run(_ input: Bytes) throws {
        let whole = try? JSON(parsing: input[...])
        let inParts = try? JSONNode.document(in: Spool(MemorySource(input), in: "/tmp", limit: .max)).parsed()
        require(
            inParts == whole || (try? whole?.checkCombiningMarks()) == nil && inParts == nil,
            "JSON reads alike in parts")
        try Self.check(ImportPlan(open: { MemorySource(input) }))
    }

    /// What must be true of every format's entries.
    static func check(_ plan: ImportPlan) throws {
        var names: Set<ItemName> = []
        try plan.forEach { name, record in
            require(names.insert(must("each name is legal") { try ItemName(name) }).inserted, "no two share a name")
            var fields = Fields()
            must("each field is legal") { for (key, value) in record.fields { try fields.set(key, to: value) } }
            require(fields.sorted.count == record.fields.count, "no field displaces another")
        }
        require(names.count == plan.count, "no entry is dropped")
    }
}
