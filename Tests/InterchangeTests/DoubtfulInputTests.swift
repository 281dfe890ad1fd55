import TestSupport
import Testing
import VaultBasics

/// Inputs that have more than one reading are read rightly, warned of, or refused.
@Suite struct DoubtfulInputTests {
    private func importing(_ text: String, into sandbox: Sandbox) throws -> (status: Int, stderr: String) {
        try sandbox.write("input", text)
        let outcome = try sandbox.run(["import", "input"])
        return (Int(outcome.status), outcome.stderr)
    }

    @Test func readsPairsOfFieldAndValue() throws {
        let sandbox = try Sandbox.withVault()
        let text = """
            "Title","Field","Value","Field","Value",.........,"Note"
            "mail","Username","jo","Password","s3cret",""
            "bank","Password","p","Login","al","URL","w","pin","12","two\nlines"
            "memo","text",,,
            "open","Username","jo","Password","",""
            """
        #expect(try importing(text, into: sandbox).status == 0)
        #expect(
            try ["mail", "bank", "memo", "open"].map { try sandbox.value(of: $0).text } == ["s3cret", "p", "", ""])
        #expect(
            try ["mail", "bank", "memo", "open"].map(sandbox.fields) == [
                ["username": "jo"], ["username": "al", "url": "w", "pin": "12", "notes": "two\nlines"],
                ["notes": "text"], ["username": "jo"],
            ])
    }

    @Test func refusesDoubtfulAndMissingHeaders() throws {
        let sandbox = try Sandbox.withVault()
        for (text, problem) in [
            ("Title,Field,Value\nmail,Username,jo\nmail,Password,hunter2\n", "pairs fields with values"),
            ("Name,Label,Value,Label,Value\nmail,Username,jo,Password,hunter2\n", "they differ"),
            ("name,password,password\nmail,old,hunter2\n", "they differ"),
            ("name,user,password\na,jo,p\nname,password,user\nb,hunter2,al\n", "a second header"),
            ("bank,jo,hunter2\nrouter,user,password\nmail,al,hunter2\n", "no header"),
            ("https://a.example,user,password\nhttps://b.example,al,hunter2\n", "no header"),
        ] {
            let (status, stderr) = try importing(text, into: sandbox)
            #expect(status == 2 && stderr.contains(problem) && !stderr.contains("hunter2"), "\(text)")
        }
        #expect(try sandbox.run(["list"]).stdout == "")
    }

    @Test func namesByALabelOrSaysWhichColumnIsUnused() throws {
        let sandbox = try Sandbox.withVault()
        for (text, message) in [
            ("label,username,password\nrouter,jo,p", "1 added"),
            (#"[{"label":"modem","username":"jo","password":"p"}]"#, "1 added"),
            ("Bezeichnung,username,password\nswitch,al,p", "named after the user, and the column 'Bezeichnung'"),
            ("url,password,nickname\na.example,p,mail", "named after the URL, and the column 'nickname'"),
            ("name,value,passphrase\nkey,1,p", "'passphrase' is a field"),
        ] {
            #expect(try importing(text, into: sandbox).stderr.contains(message), "\(text)")
        }
        #expect(try sandbox.run(["list"]).stdout == "a.example\nal\nkey\nmodem\nrouter\n")
    }

    @Test(arguments: [
        "Name,Password,URL (https://...),Email (you@example.com)\nmail,p,,\n", "PWS3_TOKEN=abc\n",
    ])
    func readsAnOrdinaryFileThatResemblesADoubtfulOne(text: String) throws {
        #expect(try importing(text, into: .withVault()).stderr.contains("1 added"))
    }

    @Test func namesAPasswordSafeDatabase() throws {
        let text = "PWS3" + String(repeating: "s", count: 32) + "\0\u{8}\0\0"
        #expect(try importing(text, into: .withVault()).stderr.contains("an encrypted Password Safe database"))
    }

    @Test func warnsOfAnInvisibleCharacterInAName() throws {
        let (status, stderr) = try importing("name,password\nma\u{200b}il,p\n", into: .withVault())
        #expect(status == 0 && stderr.contains(#"'ma\u{200b}il' holds an invisible character"#))
    }

    @Test func findsAHeaderBelowARowOfGroupHeadings() throws {
        let text = "Entry,Login,Login,Other\nTitle,Username,Password,Icon\nmail,jo,p,0\n"
        #expect(try importing(text, into: .withVault()).stderr.contains("1 added"))
    }

    @Test func leavesOutTotalsAndDashes() throws {
        let sandbox = try Sandbox.withVault()
        let text = "Group,Title,Username,Password,URL,Notes,Icon\n,,,,,,-\nRoot/Web,mail,jo,p,,,2\nTotal,,,,,,2\n"
        #expect(try importing(text, into: sandbox).stderr.contains("line 4: not imported"))
        #expect(try sandbox.run(["list"]).stdout == "Web/mail\n")
    }

    @Test func warnsOfReferences() throws {
        let sandbox = try Sandbox.withVault()
        try sandbox.write(
            "a.csv",
            """
            name,username,password
            a,jo,{REF:P@I:46C9B1FFBD4ABC4BBB260C6190BAD20C}
            b,{ref:u@t:a},x{S:pin}
            c,jo,op://work/mail/password
            d,{jo},}{S:x
            """)
        try sandbox.check(
            """
            $ cat a.csv | vaultctl import - -q
            2> vaultctl: warning: line 2: the password holds a KeePass reference, ...
            2> vaultctl: warning: line 3: the password holds a KeePass reference, ...
            2> vaultctl: warning: line 3: the field 'username' holds a KeePass reference, ...
            2> vaultctl: warning: line 4: the value is a reference to a secret that is kept elsewhere, not the secret
            """)
    }

    @Test func warnsOfVariablesThatRunWillRename() throws {
        try Sandbox.withVault().check(
            #"""
            $ printf 'TF_VAR_db_password=x\nPLAIN=y\nhttp_proxy=z\n' | vaultctl import - --prefix app -q
            2> vaultctl: warning: line 1: `run --prefix` will rename 'TF_VAR_db_password' to 'TF_VAR_DB_PASSWORD'; \#
            to keep its spelling, add --keep-case
            2> vaultctl: warning: line 3: `run --prefix` will rename 'http_proxy' to 'HTTP_PROXY'; ...
            $ vaultctl run --env TF_VAR_db_password=app/TF_VAR_db_password -- printenv TF_VAR_db_password
            x
            $ echo '{"TF_VAR_region":"x","mail":"y"}' | vaultctl import - -q
            2> vaultctl: warning: entry 1: `run --prefix` will rename 'TF_VAR_region' ...
            """#)
    }

    @Test func takesOnlyBitwardensOwnItemsForBitwardens() throws {
        let sandbox = try Sandbox.withVault()
        for (text, format) in [
            (#"{"folders":[],"items":[{"title":"a","fields":[{"type":"password","value":"p"}]}]}"#, "json"),
            (#"{"encrypted":false,"items":[{"type":"login","name":"b"}]}"#, "json"),
            (#"{"collections":[],"items":[{"type":1,"secret":"p"}]}"#, "json"),
            (#"{"folders":[],"items":[{"type":"1","name":"c","login":{"password":"p"}}]}"#, "bitwarden"),
        ] {
            try sandbox.write("input", text)
            let report = try sandbox.run(["import", "input", "--overwrite", "--json"]).succeeded().stdout
            #expect(report.hasPrefix(#"{"format":"\#(format)""#), "\(text)")
        }
        #expect(try ["items/0/fields/0/value", "c"].map(sandbox.value) == ["p".bytes, "p".bytes])
    }

    @Test func limitsCombiningMarksBeforeComparingText() throws {
        let sandbox = try Sandbox.withVault()
        let marks = "a" + String(repeating: "\u{301}\u{323}", count: 501)
        let escaped = "a" + String(repeating: #"\u0301"#, count: 1001)
        for text in [
            "name,password\n\(marks),p", "name,password\na,\(marks)", #"{"\#(escaped)":"p"}"#,
            #"{"encrypted":false,"items":[{"type":1,"name":"\#(marks)"}]}"#,
        ] {
            let (status, stderr) = try importing(text, into: sandbox)
            #expect(status == 2 && stderr.contains("at most 1,000 combining marks"))
        }
        #expect(
            try importing("name,password\na" + String(repeating: "\u{301}", count: 1000) + ",p", into: sandbox).0 == 0)
    }

    @Test func readsEachFormOfGopass() throws {
        let sandbox = try Sandbox.withVault()
        defer { _ = try? sandbox.shell("gpgconf --kill all") }
        let yaml = "---\npin: \"0123\"\ncodes: |\n  a\n  b\nnested:\n  k: v"
        let entries = [
            "mime": "GOPASS-SECRET-1.0\nUser: jo\nPassword: s3cret\nHint: long\n text\n\nbody\nPassword: old\n",
            "broken": "GOPASS-SECRET-1.0\nno header\n", "yaml": "p\n\(yaml)\n", "old.b64": "QUJD\nREVG\n",
            "file": "\nContent-Transfer-Encoding: Base64\nQUJD\n", "link": "gopass://mime\n",
            "keyed": "password: p\nuser: jo\n",
        ]
        for (name, text) in entries { try sandbox.write("plain/" + name, text) }
        let warnings = try sandbox.shell(
            """
            set -e
            gpg --batch --passphrase '' --quick-generate-key test@example.com future-default
            mkdir store; echo test@example.com >store/.gpg-id
            for file in plain/*; do gpg -r test@example.com -o "store/${file#*/}.gpg" -e "$file"; done
            vaultctl import store
            """
        ).succeeded().stderr
        #expect(try sandbox.value(of: "mime").text == "s3cret" && sandbox.value(of: "yaml").text == "p")
        #expect(
            try sandbox.fields(of: "mime") == ["username": "jo", "Hint": "long text", "notes": "body\nPassword: old"])
        #expect(try sandbox.fields(of: "yaml") == ["pin": "0123", "notes": yaml])
        #expect(try sandbox.fields(of: "file")["notes"] == "QUJD")
        for name in ["broken", "old.b64"] { #expect(try sandbox.value(of: name).text == entries[name]) }
        for name in ["broken", "old.b64", "file", "link", "keyed"] { #expect(warnings.contains("'\(name).gpg': ")) }
    }
}
