import Interchange
import TestSupport
import Testing
import VaultBasics

@Suite struct KeePassTests {
    private static func entry(_ strings: KeyValuePairs<String, String>, _ rest: String = "") -> String {
        "<Entry>" + strings.map { "<String><Key>\($0)</Key><Value>\($1)</Value></String>" }.joined() + rest + "</Entry>"
    }

    private static func file(_ content: String, meta: String = "") -> String {
        "<KeePassFile><Meta>\(meta)</Meta><Root><Group><UUID>cm9vdHJvb3Ryb290cm9vdA==</UUID><Name>Top</Name>\(content)"
            + "</Group></Root></KeePassFile>"
    }

    /// `keepassxc-cli` cannot set a custom field, so the database starts from XML, and is then edited.
    @Test func importsEveryFieldOfADatabaseThatKeePassXCMade() throws {
        let sandbox = try Sandbox.withVault()
        let password = #" a"b<&>\,;'$x "# + "\u{e9}\u{1f511}"
        (sandbox.environment["QT_QPA_PLATFORM"], sandbox.environment["P"]) = ("offscreen", password)
        let custom = Self.entry(
            [
                "Title": "bank", "Password": "first", "PIN": "0042", "empty": "", "notes": "custom",
                "TOTP Seed": "JBSWY3DPEHPK3PXP", "TOTP Settings": "60;8",
            ], "<UUID>YmFua2JhbmtiYW5rYmFuaw==</UUID><Tags>money</Tags>")
        try sandbox.write("start.xml", Self.file(custom))
        try sandbox.shell(
            #"""
            set -e
            k() { keepassxc-cli "$1" -q --no-password -k key old.kdbx "${@:2}"; }
            head -c 64 /dev/urandom >key
            keepassxc-cli import -q -t 100 --set-key-file key start.xml old.kdbx
            k mkdir Work; k mkdir Work/EU
            printf '%s\n' "$P" | k edit bank -p -u jo --url https://bank.example --notes $'one,\n"two"'
            k mv bank Work/EU; k attachment-import Work/EU/bank scan.pdf key
            k add gone -g; k rm gone
            k export >old.xml
            """#
        ).succeeded()
        let report = try sandbox.run(["import", "old.xml"]).succeeded().stderr
        #expect(try sandbox.value(of: "Work/EU/bank") == password.bytes)
        var fields = try sandbox.fields(of: "Work/EU/bank")
        for key in ["created", "modified"] { #expect(fields.removeValue(forKey: key).flatMap(Timestamp.init) != nil) }
        #expect(
            fields == [
                "username": "jo", "url": "https://bank.example", "notes": "one,\n\"two\"", "notes-2": "custom",
                "PIN": "0042", "empty": "", "tags": "money", "passwordHistory": #"["first"]"#,
                "TOTP Seed": "JBSWY3DPEHPK3PXP", "TOTP Settings": "60;8",
                "totp": "otpauth://totp/KeePass?secret=JBSWY3DPEHPK3PXP&period=60&digits=8&algorithm=SHA1",
            ])
        #expect(report.contains("not imported: 1 item in the trash") && !report.contains("first"))
        // Whether KeePassXC writes an attachment's bytes depends on its version.
        if report.contains("not imported: the attachment 'scan.pdf' of 'Work/EU/bank'") {
            #expect(try sandbox.run(["list"]).stdout == "Work/EU/bank\n")
        } else {
            try sandbox.shell("vaultctl get Work/EU/bank/scan.pdf | cmp - key").succeeded()
        }
    }

    /// The secret is that of RFC 4648's examples: `foobar` is `MZXW6YTBOI` in Base32.
    @Test func keepsTheSettingsOfEachKindOfSeed() throws {
        let cases: [(KeyValuePairs<String, String>, String)] = [
            (["TimeOtp-Secret": "foobar"], "period=30&digits=6&algorithm=SHA1"),
            (["TimeOtp-Secret-Hex": "66 6F 6F 62 61 72", "TimeOtp-Period": "45"], "period=45&digits=6&algorithm=SHA1"),
            (["TimeOtp-Secret-Base64": "Zm9vYmFy", "TimeOtp-Length": "8"], "period=30&digits=8&algorithm=SHA1"),
            (
                ["TimeOtp-Secret-Base32": "mzxw 6ytb oi======", "TimeOtp-Algorithm": "HMAC-SHA-512"],
                "period=30&digits=6&algorithm=SHA512"
            ),
            (["TOTP Seed": "MZXW6YTBOI", "TOTP Settings": "30;S"], "period=30&digits=5&algorithm=SHA1&encoder=steam"),
            (
                ["otp": "key=MZXW6YTBOI%3d%3d&amp;size=7&amp;step=20&amp;otpHashMode=Sha256"],
                "period=20&digits=7&algorithm=SHA256"
            ),
        ]
        for (strings, settings) in cases {
            let seed = try Imported(Self.file(Self.entry(strings))).fields["untitled"]?["totp"]
            #expect(seed == "otpauth://totp/KeePass?secret=MZXW6YTBOI&" + settings)
        }
        let uri = try Imported(Self.file(Self.entry(["otp": "otpauth://totp/a?secret=ME&amp;digits=8"])))
        #expect(uri.fields["untitled"] == ["totp": "otpauth://totp/a?secret=ME&digits=8"])
        let bad = try Imported(Self.file(Self.entry(["TOTP Seed": "ME", "TOTP Settings": "soon;6"])))
        #expect(bad.fields["untitled"] == ["TOTP Seed": "ME", "TOTP Settings": "soon;6"])
        #expect(bad.warnings == ["line 1: its one-time seed could not be read, so it has no `totp`"])
    }

    @Test func storesTheAttachmentsThatAreThere() throws {
        let pool = #"<Binaries><Binary ID="0" Compressed="True">H4sIAAAAAAAAA8vIBACsKpPYAgAAAA==</Binary></Binaries>"#
        let files = [
            ("packed", #"<Value Ref="0"/>"#), ("inline", "<Value>AP8\n=</Value>"), ("lost", #"<Value Ref="1"/>"#),
        ]
        .map { "<Binary><Key>\($0)</Key>\($1)</Binary>" }.joined()
        let imported = try Imported(Self.file(Self.entry(["Title": "https://jo:pw@a.example"], files), meta: pool))
        #expect(imported.values == ["a.example": [], "a.example/packed": "hi".bytes, "a.example/inline": [0, 255]])
        #expect(imported.skipped.first == "line 1: the attachment 'lost' of 'a.example'")
        #expect(imported.skipped.last?.hasPrefix("1 attachment in all") == true)
        let damaged = Self.file(Self.entry([:], files), meta: pool.replacing("KpPY", with: "AAAA"))
        #expect(refusal(damaged.bytes) == "line 1: an attachment is damaged")
    }

    @Test func leavesOutAllOfTheRecycleBinAndNothingElse() throws {
        let group = { (id: String, content: String) in "<Group><UUID>\(id)</UUID><Name>Bin</Name>\(content)</Group>" }
        let (kept, gone) = (Self.entry(["Title": "kept"]), Self.entry(["Title": "gone"]))
        let imported = try Imported(
            Self.file(
                group("x", gone + group("y", gone)) + group("z", "<Notes>n</Notes>" + kept),
                meta: "<RecycleBinUUID>x</RecycleBinUUID>"))
        #expect(imported.names == ["Bin/kept"])
        #expect(imported.skipped == ["line 1: the notes of the group 'Bin'", "2 items in the trash"])
    }

    @Test func readsTimesInBase64() throws {
        let times = "<Times><Expires>True</Expires><ExpiryTime>APeRdw4AAAA=</ExpiryTime></Times>"
        #expect(
            try Imported(Self.file(Self.entry([:], times))).fields["untitled"] == ["expires": "1970-01-01T00:00:00Z"])
    }

    @Test func refusesWhatIsUnsafeOrNotAnExport() {
        let groups = String(repeating: "<Group>", count: 62) + String(repeating: "</Group>", count: 62)
        let cases = [
            (#"<!DOCTYPE KeePassFile [<!ENTITY e "x">]>"# + Self.file(Self.entry(["Title": "&e;"])), "a DOCTYPE"),
            (Self.file(groups), "nest more than 64 deep"),
            (Self.file(Self.entry(["Title": "a" + String(repeating: "\u{301}", count: 1001)])), "combining marks"),
            (Self.file(#"<Entry><String><Value Protected="True">QQ==</Value></String></Entry>"#), "still encrypted"),
            ("\n\n" + Self.file(Self.entry(["Password": "a&b"])), "line 3: the XML is malformed"),
        ]
        for (text, problem) in cases { #expect(refusal(text.bytes)?.contains(problem) == true, "\(problem)") }
    }
}
